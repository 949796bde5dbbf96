"""Times every question of the Python API on one model, or what plain transformers takes for the same texts.

questions.py ours|plain MODEL TEXT...    prints DONE at the first text's prediction, then each text's seconds as JSON

Each text has "John" in it, which the baseline for patching replaces.
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Questions = dict[str, Callable[[], object]]

PASS, DECODING = "a pass", "the decoder's text"


def plain(name: str) -> Callable[[str], Questions]:
    import torch
    import transformers

    torch.set_grad_enabled(False)
    has_decoder = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind: Any = transformers.AutoModelForSeq2SeqLM if has_decoder else transformers.AutoModelForMaskedLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = kind.from_pretrained(name, attn_implementation="eager")

    def questions(text: str) -> Questions:
        inputs = tokenizer(text, return_tensors="pt")
        if not has_decoder:
            return {PASS: lambda: model(**inputs, output_attentions=True)}
        start = torch.tensor([[model.config.decoder_start_token_id]])
        return {
            PASS: lambda: model(**inputs, decoder_input_ids=start, output_attentions=True),
            DECODING: lambda: model.generate(**inputs, num_beams=1, do_sample=False, max_new_tokens=256),
        }

    return questions


def ours(name: str) -> Callable[[str], Questions]:
    import explorer
    from explorer.analyses.causes.compute.answers import causes
    from explorer.analyses.causes.question import AskCauses
    from explorer.records.inputs import Given, Prompt

    model = explorer.load(name)
    largest = max(model.hf.named_parameters(), key=lambda named: named[1].numel())[0]

    def questions(text: str) -> Questions:
        run: Any = None

        def predict() -> object:
            nonlocal run
            run = model.run(text)
            return run.predict()

        def first_of(method: str, baseline: str | None = None) -> object:
            """A whole sweep of a long text takes minutes, and the app shows it as it fills in."""
            question = AskCauses(run.id, method, baseline=baseline, given=Given(Prompt(text)))
            return next(filter(None, causes(run.recorded, question)))

        def direct() -> None:
            with suppress(explorer.ExplorerError):  # a model that has none takes as long to find that out
                run.causes("direct")

        writing: Questions = {
            DECODING: lambda: run.attention(0, 0, kind="cross"),
            "score": lambda: run.score(),
            "10 new tokens": lambda: run.generate(10),
            "three endings": lambda: run.endings(["John", "Mary", "the shop"]),
        }
        return {
            PASS: predict,
            "tokens": lambda: model.tokens(text),
            "tree": model.tree,
            "the largest tensor": lambda: model.tensor(largest),
            "embedding": lambda: run.embedding(1),
            "attention": lambda: run.attention(0, 0),
            "heads": lambda: run.heads(),
            **(writing if model.hf.config.is_encoder_decoder else {}),
            "another position": lambda: run.predict(position=1),
            "lens": lambda: run.lens(1),
            "lens grid": lambda: run.lens_grid(0, 12),
            "first fault": lambda: run.first_fault(),
            "direct effects": direct,
            "saliency": lambda: run.causes("saliency"),
            "first ablations": lambda: first_of("ablation"),
            "first patches": lambda: first_of("patching", text.replace("John", "Mary", 1)),
        }

    return questions


def seconds_of(question: Callable[[], object]) -> float:
    started = time.perf_counter()
    question()
    return round(time.perf_counter() - started, 4)


def main(tool: str, name: str, *texts: str) -> None:
    questions = {"ours": ours, "plain": plain}[tool](name)
    questions(texts[0])[PASS]()
    print("DONE", flush=True)
    seconds = [{work: seconds_of(question) for work, question in questions(text).items()} for text in texts]
    print(json.dumps(seconds), "END", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
