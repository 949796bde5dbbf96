"""The script that a user of each tool would write. It runs in that tool's environment, and imports nothing of ours.

script.py TOOL MODEL tokens|attention TEXT    prints DONE once it has the result
script.py TOOL MODEL texts TEXT...            prints each later text's seconds, and the memory that they took
script.py plain MODEL large FILE              prints the seconds that tokenizing the file takes
"""

import json
import re
import sys
import time
from pathlib import Path

LAYER, HEAD = 11, 0
NEW_TOKENS = 100
BASELINE = "<|endoftext|>When John and Mary went to the shops, Mary gave the bag to"


def _load(name, **options):
    """The model in float32, and a function from a text to its inputs."""
    import torch
    import transformers

    config, tokenizer = transformers.AutoConfig.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)
    model = getattr(transformers, config.architectures[0]).from_pretrained(name, dtype=torch.float32, **options)
    start = {"decoder_input_ids": torch.tensor([[config.decoder_start_token_id]])} if config.is_encoder_decoder else {}
    return model, lambda text: {**tokenizer(text, return_tensors="pt"), **start}


def plain(name):
    import torch

    model, inputs = _load(name, attn_implementation="eager")
    field = "encoder_attentions" if model.config.is_encoder_decoder else "attentions"
    return torch.no_grad()(lambda text: model(**inputs(text), output_attentions=True)[field][-1][0, HEAD])


def _bridge(name):
    """TransformerLens's model, and a function from a text to its tokens."""
    from transformer_lens.model_bridge import TransformerBridge
    from transformers import AutoTokenizer

    model = TransformerBridge.boot_transformers(name, device="cpu")
    tokenizer = AutoTokenizer.from_pretrained(name)  # its own adds a token
    return model, lambda text: tokenizer(text, return_tensors="pt")["input_ids"]


def transformer_lens(name):
    import torch

    model, tokens = _bridge(name)

    @torch.no_grad()
    def attention(text):
        _, cache = model.run_with_cache(tokens(text), names_filter=lambda hook: hook.endswith("hook_pattern"))
        return [cache[hook] for hook in cache if "decoder" not in hook][-1][0, HEAD]

    return attention


def _without_head(name):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModel.from_pretrained(name, attn_implementation="eager", dtype=torch.float32)
    model = model.get_encoder() if model.config.is_encoder_decoder else model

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
    last = model.info().layers - 1
    return lambda text: model.run(text).attention(last, HEAD).weights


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
    model, inputs = _load(name)

    def generate(text):
        given = inputs(text)
        before = given.get("decoder_input_ids", given["input_ids"]).shape[1]
        new = model.generate(**given, max_new_tokens=NEW_TOKENS, do_sample=False)[0, before:]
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

    (model, inputs), heads = _load(name, attn_implementation="eager"), []
    for path, module in model.named_modules():
        if re.search(r"(attn\.c_proj|attention(\.output)?\.dense|Attention\.o)$", path):
            heads += [
                (module, at) for at in torch.arange(model.config.hidden_size).chunk(model.config.num_attention_heads)
            ]

    @torch.no_grad()
    def ablate(text):
        given, effects = inputs(text), []
        for projection, columns in heads:
            with projection.register_forward_pre_hook(lambda _, args, at=columns: args[0].index_fill(2, at, 0)):
                effects.append(model(**given).logits[0, -1, 0])
        return effects

    return ablate


def lens_ablation(name):
    import torch

    model, tokens = _bridge(name)
    layers = [hook for hook in model.run_with_cache(tokens("John"))[1] if hook.endswith("hook_z")]

    @torch.no_grad()
    def ablate(text):
        given, effects = tokens(text), []
        for layer in layers:
            for head in torch.arange(model.cfg.n_heads).split(1):
                hooks = [(layer, lambda z, hook, at=head: z.index_fill(2, at, 0))]
                effects.append(model.run_with_hooks(given, fwd_hooks=hooks)[0, -1, 0])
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
            assert len(attention(later)) >= 6
            seconds.append(time.perf_counter() - started)
        print(json.dumps({"seconds": seconds, "megabytes": peak_memory() - loaded}))


if __name__ == "__main__":
    main(*sys.argv[1:])
