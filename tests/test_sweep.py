"""A dozen of the sweep's model types, one for each way of attending. `make sweep` runs them all."""

import copy
import subprocess
import sys

import pytest
import torch

from explorer.analyses.lens.compute import unembedding
from explorer.runtime.attention import eager, interface_call
from tests.sweep.building import build
from tests.sweep.comparing import VIEWS, check, compare
from tests.sweep.verdicts import PASSES, UNAVAILABLE, WRONG

DOZEN = {
    "grouped heads": "qwen3",
    "a soft cap and windows": "gemma2",
    "sinks": "gpt_oss",
    "a sink as a gate": "granite_swa",
    "relative bias in an encoder-decoder": "t5",
    "an encoder-decoder outside the interface": "mvp",
    "ALiBi": "bloom",
    "disentangled positions": "deberta-v2",
    "a relative bias outside the interface": "mpnet",
    "einsum": "xlnet",
    "a hybrid": "jamba",
    "two attentions in a layer": "longcat_flash",
}


@pytest.mark.parametrize("model_type", DOZEN.values(), ids=DOZEN)
def test_a_type_equals_transformers_eager_output(model_type):
    views = ["Attention"] if model_type == "xlnet" else VIEWS
    results = check(model_type)
    assert [results[view][:2] for view in views] == [(PASSES, "")] * len(views)


@pytest.mark.parametrize("model_type", ["xlm", "funnel"])
def test_a_lens_that_cant_be_exact_says_why(model_type):
    verdict, reason, _ = check(model_type)["Lens"]
    assert verdict == UNAVAILABLE and ", because " in reason


def test_without_its_own_check_such_a_lens_fails_the_sweep(monkeypatch):
    monkeypatch.setattr(unembedding, "agree", lambda *_: True)
    assert check("xlm")["Lens"].verdict == WRONG


@pytest.mark.parametrize("model_type", ["gemma2", "gpt_oss", "granite_swa"])
def test_an_eager_model_gives_the_same_in_blocks_of_rows(monkeypatch, model_type):
    blocks, in_blocks = [], eager.Eager.output_in_blocks
    monkeypatch.setattr(eager, "_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(eager, "_TRIAL", 5)
    monkeypatch.setattr(eager.Eager, "output_in_blocks", lambda self: blocks.append(in_blocks(self)) or blocks[-1])
    assert check(model_type)["Attention"][:2] == (PASSES, "")
    assert blocks and all(block is not None for block in blocks)


@pytest.mark.parametrize("model_type", ["funnel", "blt", "longformer"])
def test_attention_that_isnt_between_tokens_says_why(model_type):
    verdict, reason, _ = check(model_type)["Attention"]
    assert verdict == UNAVAILABLE and ", because " in reason


def without(name):
    return lambda call: vars(call).update(options=call.options | {name: None})


def without_window(call):
    vars(call).update(mask=torch.ones(1, 1, *call.shape[1:], dtype=torch.bool).tril())


def without_sink(call):
    module = copy.deepcopy(call.module)
    module.sinks.data.fill_(-1e4)
    vars(call).update(module=module)


@pytest.mark.parametrize(
    ("model_type", "drop"),
    [
        ("gemma2", without("softcap")),
        ("t5", without("position_bias")),
        ("mistral", without_window),
        ("gpt_oss", without_sink),
    ],
    ids=["cap", "bias", "window", "sink"],
)
def test_dropping_a_part_fails_our_own_check_and_without_that_the_sweep(monkeypatch, model_type, drop):
    recorded = interface_call.InterfaceCall.__init__
    monkeypatch.setattr(
        interface_call.InterfaceCall, "__init__", lambda self, call, output: drop(call) or recorded(self, call, output)
    )
    models = build(model_type)
    verdict, reason, _ = compare(*models)["Attention"]
    assert verdict == UNAVAILABLE and "don't reproduce its output" in reason
    monkeypatch.setattr(interface_call, "reproduces", lambda *_: True)
    assert compare(*models)["Attention"].verdict == WRONG


@pytest.mark.parametrize("model_type", ["gemma2", "mixtral", "t5", "ergo"])
def test_a_type_passes_in_bfloat16(model_type):
    assert {result[:2] for result in check(model_type, dtype=torch.bfloat16).values()} == {(PASSES, "")}


@pytest.mark.slow
def test_the_gpu_check_runs_its_steps_on_the_cpu_and_refuses_to_pass_without_a_gpu():
    command = [sys.executable, "-m", "benchmarks.gpu_check"]
    done = subprocess.run([*command, "--device", "cpu", "--small"], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count(": passed,") == 3, done.stdout + done.stderr
    assert "| bfloat16: ablating each head | Python |" in done.stdout
    without = subprocess.run(command, capture_output=True, text=True)
    assert without.returncode == 1 and "finds no CUDA GPU" in without.stderr
