"""The headline rows on a Llama of a billion random weights, against plain transformers on the same device."""

import argparse
import os
import subprocess
import sys
import time
from copy import deepcopy
from statistics import median
from tempfile import TemporaryDirectory

import torch
import transformers

import explorer
from benchmarks.report import HEADER, Row
from benchmarks.workload import OFFLINE
from tests.support.tiny import byte_level_tokenizer

BILLION = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, "num_attention_heads": 32}
BILLION |= {"num_key_value_heads": 8, "vocab_size": 65536}
SMALL = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "vocab_size": 400,
}
NEW_TOKENS = 100

_PLAIN_LAUNCH = """
import sys, torch, transformers as t
folder, device, dtype = sys.argv[1:]
hf = t.AutoModelForCausalLM.from_pretrained(
    folder, device_map=device, dtype=dtype, attn_implementation="eager", use_kernels=False
)
with torch.no_grad():
    inputs = t.AutoTokenizer.from_pretrained(folder)("John gave the bag to", return_tensors="pt").to(device)
    print(hf(**inputs, output_attentions=True).attentions[0][0, 0].tolist())
"""


def save(folder, sizes, device):
    config = transformers.LlamaConfig(**sizes, tie_word_embeddings=True, eos_token_id=None)
    with torch.device(device):
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    byte_level_tokenizer().save_pretrained(folder)


def seconds(work, tokens, repeats):
    """The median over new texts, after one that warms up. Each work brings its result to the CPU."""
    times = []
    for seed in range(repeats + 1):
        ids = torch.randint(1, 256, (tokens,), generator=torch.Generator().manual_seed(seed)).tolist()
        started = time.perf_counter()
        work(ids)
        times.append(time.perf_counter() - started)
    return median(times[1:] or times)


class Plain:
    def __init__(self, folder, device, dtype):
        options = {"device_map": device, "dtype": dtype, "use_kernels": False}
        self.fused = transformers.AutoModelForCausalLM.from_pretrained(folder, **options)
        self.eager = deepcopy(self.fused, {id(tensor): tensor for tensor in self.fused.parameters()})
        self.eager.set_attn_implementation("eager")

    def tensor(self, ids):
        return torch.tensor([ids], device=self.fused.device)

    def attention(self, ids):
        return self.eager(self.tensor(ids), output_attentions=True).attentions[-1][0, 0].cpu()

    def heads(self, ids):
        """Three of the table's eight scores."""
        ids = self.tensor(ids)
        after_copy = (ids == ids.T).tril(-1).roll(1, dims=1)
        scores = [
            (torch.special.entr(one).sum(-1).mean(-1), one.diagonal(-1, 2, 3).mean(-1), (one * after_copy).sum((2, 3)))
            for one in self.eager.model(ids, output_attentions=True).attentions
        ]
        return [torch.stack(layer).cpu() for layer in scores]

    def lens(self, ids):
        *states, last = self.fused.model(self.tensor(ids), output_hidden_states=True).hidden_states
        return [self.fused.lm_head(one).argmax(-1).cpu() for one in (*map(self.fused.model.norm, states), last)]

    def generation(self, ids):
        return self.fused.generate(self.tensor(ids), max_new_tokens=NEW_TOKENS, do_sample=False).cpu()

    def ablation(self, ids):
        config, effects = self.fused.config, []
        for layer in self.fused.model.layers:
            for columns in torch.arange(config.hidden_size, device=self.fused.device).split(config.head_dim):
                with layer.self_attn.o_proj.register_forward_pre_hook(
                    lambda _, args, at=columns: args[0].index_fill(2, at, 0)
                ):
                    effects.append(self.fused(self.tensor(ids)).logits[0, -1].log_softmax(0)[0].item())
        return effects


def launch_row(folder, device, dtype):
    def took(*command):
        started = time.perf_counter()
        subprocess.run([sys.executable, *command], env=os.environ | OFFLINE, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    theirs = took("-W", "ignore", "-c", _PLAIN_LAUNCH, folder, device, dtype)
    ours = took("-m", "explorer", "attention", folder, "John gave the bag to", "--device", device, "--dtype", dtype)
    return Row(f"{dtype}: launch to attention", "command", ours, "s", "plain", theirs, 1)


def rows(folder, device, dtype, repeats):
    model, plain = explorer.load(folder, device=device, dtype=dtype), Plain(folder, device, dtype)
    last = model.info().layers - 1
    works = [
        ("a new 1,024-token text to attention", 1024, lambda run: run.attention(last, 0), plain.attention, 2),
        ("the same to all heads' table", 1024, lambda run: run.heads(), plain.heads, 2),
        ("a new 256-token text to the lens's first screen", 256, lambda run: run.lens_grid(240), plain.lens, 2),
        (f"generating {NEW_TOKENS} tokens", 14, lambda run: run.generate(NEW_TOKENS), plain.generation, 0.9),
        ("ablating each head", 15, lambda run: run.causes("ablation"), plain.ablation, 5),
    ]
    for name, tokens, ask, baseline, target in works:
        ours = seconds(lambda ids, ask=ask: ask(model.run(ids=ids)), tokens, repeats)
        theirs = seconds(torch.no_grad()(baseline), tokens, 0 if baseline == plain.ablation else repeats)
        yield Row(f"{dtype}: {name}", "Python", 1000 * ours, "ms", "plain", 1000 * theirs, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true", help="a tiny model, to try this script")
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    transformers.logging.disable_progress_bar()
    with TemporaryDirectory() as folder:
        save(folder, SMALL if given.small else BILLION, given.device)
        print(HEADER, launch_row(folder, given.device, "bfloat16"), sep="\n", flush=True)
        for dtype in ("float32", "bfloat16"):
            for row in rows(folder, given.device, dtype, repeats=1 if given.small else 3):
                print(row, flush=True)


if __name__ == "__main__":
    main()
