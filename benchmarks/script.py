"""The script that a user of each tool would write. It runs in that tool's environment, and imports nothing of ours.

script.py TOOL MODEL tokens|attention TEXT    prints DONE once it has the result
script.py TOOL MODEL texts TEXT...            prints each later text's seconds, and the memory that they took
script.py plain MODEL large FILE              prints the seconds that tokenizing the file takes
"""

import json
import sys
import time
from pathlib import Path

LAYER, HEAD = 11, 0
NEW_TOKENS = 100
BASELINE = "<|endoftext|>When John and Mary went to the shops, Mary gave the bag to"


def plain(name):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")

    @torch.no_grad()
    def attention(text):
        return model(**tokenizer(text, return_tensors="pt"), output_attentions=True).attentions[LAYER][0, HEAD]

    return attention


def transformer_lens(name):
    import torch
    from transformer_lens.model_bridge import TransformerBridge

    model = TransformerBridge.boot_transformers(name, device="cpu")

    @torch.no_grad()
    def attention(text):
        tokens = model.to_tokens(text, prepend_bos=False, truncate=False)
        _, cache = model.run_with_cache(tokens, names_filter=lambda hook: hook.endswith("hook_pattern"))
        return cache[f"blocks.{LAYER}.attn.hook_pattern"][0, HEAD]

    return attention


def _without_head(name):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name, attn_implementation="eager")

    @torch.no_grad()
    def attend(text):
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        return ids, tokenizer.convert_ids_to_tokens(ids[0]), model(ids, output_attentions=True).attentions

    return attend


def bertviz(name):
    """Its result is a page of HTML. A browser has yet to draw that."""
    from bertviz import head_view

    attend = _without_head(name)

    def page(text):
        _, tokens, attentions = attend(text)
        return head_view(attentions, tokens, html_action="return").data

    return page


def plain_heads(name):
    """Three of the table's eight scores."""
    import torch

    attend = _without_head(name)

    def scores(text):
        ids, _, attentions = attend(text)
        after_copy = (ids == ids.T).tril(-1).roll(1, dims=1)
        return [
            (
                torch.special.entr(layer).sum(-1).mean(-1),
                layer.diagonal(-1, 2, 3).mean(-1),
                (layer * after_copy).sum((2, 3)),
            )
            for layer in attentions
        ]

    return scores


def our_heads(name):
    import explorer

    model = explorer.load(name)
    return lambda text: model.run(text).heads().heads


def ours(name):
    import explorer

    model = explorer.load(name)
    return lambda text: model.run(text).attention(LAYER, HEAD).weights


def our_edits(name):
    import explorer

    model, run = explorer.load(name), None

    def attention(text):
        nonlocal run
        run = model.run(text, reuse=run)
        return run.attention(LAYER, HEAD).weights

    return attention


def plain_lens(name):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)

    @torch.no_grad()
    def lens(text):
        *states, last = model.transformer(
            **tokenizer(text, return_tensors="pt"), output_hidden_states=True
        ).hidden_states
        return [model.lm_head(state).softmax(-1).max(-1) for state in (*map(model.transformer.ln_f, states), last)]

    return lens


def plain_generation(name):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)

    def generate(text):
        inputs = tokenizer(text, return_tensors="pt")
        new = model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        assert len(new) == NEW_TOKENS
        return new

    return generate


def our_generation(name):
    import explorer

    model = explorer.load(name)

    def generate(text):
        new = model.run(text).generate(NEW_TOKENS).ids
        assert len(new) == NEW_TOKENS
        return new

    return generate


def plain_ablation(name):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager")

    @torch.no_grad()
    def ablate(text):
        inputs, effects = tokenizer(text, return_tensors="pt"), []
        for block in model.transformer.h:
            for columns in torch.arange(768).split(64):
                with block.attn.c_proj.register_forward_pre_hook(
                    lambda _, args, at=columns: args[0].index_fill(2, at, 0)
                ):
                    effects.append(model(**inputs).logits[0, -1, 0])
        return effects

    return ablate


def lens_ablation(name):
    import torch
    from transformer_lens.model_bridge import TransformerBridge

    model = TransformerBridge.boot_transformers(name, device="cpu")

    @torch.no_grad()
    def ablate(text):
        tokens, effects = model.to_tokens(text, prepend_bos=False), []
        for layer in range(12):
            for head in torch.arange(12).split(1):
                hooks = [(f"blocks.{layer}.attn.hook_z", lambda z, hook, at=head: z.index_fill(2, at, 0))]
                effects.append(model.run_with_hooks(tokens, fwd_hooks=hooks)[0, -1, 0])
        return effects

    return ablate


def our_ablation(name):
    import explorer

    model = explorer.load(name)
    return lambda text: model.run(text).causes("ablation").effects


def our_patching(name):
    import explorer

    model = explorer.load(name)
    return lambda text: model.run(text).causes("patching", baseline=BASELINE, parts="heads").effects


def reset_peak_memory(pid="self"):
    """Returns the megabytes in use now."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak_memory(pid)


def peak_memory(pid="self"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main(tool, name, work, text, *later_texts):
    if work == "tokens":
        from transformers import AutoTokenizer

        print(AutoTokenizer.from_pretrained(name).tokenize(text), "DONE", flush=True)
        return
    if work == "large":
        from transformers import AutoTokenizer

        tokenizer, content, started = AutoTokenizer.from_pretrained(name), Path(text).read_text(), time.perf_counter()
        tokens = len(tokenizer(content, verbose=False)["input_ids"])
        print(json.dumps({"seconds": time.perf_counter() - started, "tokens": tokens}))
        return
    tools = {"plain": plain, "TransformerLens": transformer_lens, "BertViz": bertviz, "ours": ours}
    tools |= {"plain heads": plain_heads, "our heads": our_heads, "our edits": our_edits, "plain lens": plain_lens}
    tools |= {"plain generation": plain_generation, "our generation": our_generation}
    tools |= {"plain ablation": plain_ablation, "TransformerLens ablation": lens_ablation}
    tools |= {"our ablation": our_ablation, "our patching": our_patching}
    attention = tools[tool](name)
    print(attention(text)[-1], "DONE", flush=True)
    if work == "texts":
        loaded, seconds = reset_peak_memory(), []
        for later in later_texts:
            started = time.perf_counter()
            assert len(attention(later)) >= 12
            seconds.append(time.perf_counter() - started)
        print(json.dumps({"seconds": seconds, "megabytes": peak_memory() - loaded}))


if __name__ == "__main__":
    main(*sys.argv[1:])
