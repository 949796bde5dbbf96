"""gpt2's headline rows on a decoder, an encoder and an encoder-decoder that nothing was tuned on."""

from benchmarks import all_heads, causes, estimates, held_key, long_text, outputs, served
from benchmarks.workload import SENTENCE, fetch_model

# Each with its longest text, its sentence, and the command that keeps a server busy.
MODELS = {
    "EleutherAI/pythia-70m": (1024, SENTENCE, "generate"),
    "FacebookAI/roberta-base": (512, f"{SENTENCE} <mask>", "heads"),
    "google/flan-t5-base": (512, SENTENCE, "generate"),
}


def rows(folder, peers, repeats):
    for model, (tokens, sentence, long_work) in MODELS.items():
        fetch_model(model)
        yield from long_text.attention_rows(model, tokens, peers, repeats)
        yield from all_heads.table_rows(model, tokens, repeats)
        if long_work == "generate":
            yield from outputs.generation_rows(model, repeats)
        yield from causes.ablation_rows(model, sentence, peers, repeats)
        yield from estimates.rows_of(model, repeats)
        yield from held_key.rows(model)
        yield from served.sharing_rows(model, repeats, long_work)
