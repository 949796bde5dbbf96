"""`explorer.show`, at a breakpoint between a training step's forward and its backward."""

import subprocess
import sys
from pathlib import Path

import torch

from benchmarks.terminal import Terminal
from tests.support import tiny
from tests.support.programs import sees

SCRIPT = """
import random, sys
import numpy, torch, explorer
from tests.support import tiny

def step(pause):
    hf = tiny.model("gpt2", "eager").train()
    hf.transformer.wpe.weight.requires_grad = False
    hf.lm_head.weight.data *= 3
    hf.lm_head.register_forward_hook(lambda *_: None)
    random.seed(1), numpy.random.seed(1)
    ids = torch.tensor([[5, 6, 7, 8]])
    hf(ids, labels=ids).loss.backward()
    with torch.autocast("cpu"):
        loss = hf(ids, labels=ids).loss
        pause(hf)
    loss.backward()
    return (
        [(m.training, len(m._forward_hooks), len(m._forward_pre_hooks), "forward" in vars(m)) for m in hf.modules()],
        [(p.requires_grad, p.tolist(), p.grad is not None and p.grad.tolist()) for p in hf.parameters()],
        hf.config.to_dict(), hf.config._attn_implementation,
        torch.rand(1).item(), random.random(), numpy.random.rand(), torch.is_grad_enabled(), sys.stdout,
    )

def show(hf):
    explorer.show(torch.nn.DataParallel(hf), tiny.tokenizer_for("gpt2"), tiny.SENTENCE, view="predict")

print("as it was" if step(show) == step(lambda hf: None) else "changed")
"""
ROOT = Path(__file__).parents[2]


def test_the_app_shows_the_model_in_memory_and_training_goes_on_unchanged():
    model = tiny.load("gpt2")
    model.hf.lm_head.weight.data *= 3
    top = model.run(tiny.SENTENCE).predict().positions[0].candidates[0]
    with Terminal([sys.executable, "-c", SCRIPT], (120, 30), cwd=ROOT) as terminal:
        sees(terminal, "(in memory)", f"{top.probability:.4f}")
        for keys, shown in (("6", "direct"), ("X", "off: 0.0"), ("5", "across the layers"), ("U", "belongs to")):
            terminal.send(keys)
            sees(terminal, shown, without="running")
        terminal.send("4gq")
        assert terminal.process.wait(30) == 0
        sees(terminal, "as it was", without="changed")  # the last frame stays, and may be of a run under way


def test_without_a_terminal_it_says_so():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True
    )
    assert b"ExplorerError: There is no terminal" in done.stderr


def test_a_padded_batch_opens_on_a_row_with_the_batchs_own_prediction():
    script = """
import torch, explorer
from tests.support import tiny

ids = torch.tensor([[0, 0, 5, 6], [5, 6, 7, 8]])
batch = {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": ids}
explorer.show(tiny.model("gpt2"), tiny.tokenizer_for("gpt2"), batch, view="predict")
"""
    logits = tiny.model("gpt2")(torch.tensor([[0, 0, 5, 6]]), attention_mask=torch.tensor([[0, 0, 1, 1]])).logits
    with Terminal([sys.executable, "-c", script], (160, 30), cwd=ROOT) as terminal:
        sees(terminal, "row 0", "position 1", f"{logits[0, -1].softmax(0).max():.4f}", "counts padding as positions")


def test_it_follows_a_resize_also_once_a_debugger_has_loaded_readline():
    script = """
import readline, explorer
from tests.support import tiny

explorer.show(tiny.model("gpt2"), tiny.tokenizer_for("gpt2"), "John")
"""
    with Terminal([sys.executable, "-c", script], (100, 30), cwd=ROOT) as terminal:
        sees(terminal, "ready")
        terminal.resize(140, 40)
        sees(terminal, f"╰{'─' * 138}╯")
