import threading
import time

import numpy as np
import pytest
import torch
from transformers.pytorch_utils import Conv1D

from explorer.compat.torch_internals import onednn_linear
from explorer.runtime.kernels import linear, trial
from tests.support import tiny
from tests.support.kernels import use_onednn_everywhere
from tests.support.tiny import SENTENCE

pytestmark = pytest.mark.skipif(not trial._is_exact(), reason="needs a torch with oneDNN")


@pytest.fixture
def products(monkeypatch):
    """The weight of each product that goes through oneDNN."""
    weights = []

    def noting(input, weight, bias):
        weights.append(weight)
        return onednn_linear(input, weight, bias)

    use_onednn_everywhere(monkeypatch.setattr)
    monkeypatch.setattr(linear, "onednn_linear", noting)
    return weights


@pytest.fixture
def new_process(monkeypatch, tmp_path):
    """On a quiet machine whose cache is empty. Calling it starts another."""
    monkeypatch.setattr(trial, "_CACHE_BYTES", 1)  # or a slowed kernel would sleep for each of many weights

    def forget():
        trial._winners.cache_clear()
        trial._is_exact.cache_clear()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(trial, "_seconds_without_a_core", lambda: 0)
    forget()
    yield forget
    forget()


def slow_down(monkeypatch, name):
    kernel = {"onednn_linear": onednn_linear, "default_linear": torch.nn.functional.linear}
    for other, function in kernel.items():
        monkeypatch.setattr(trial, other, function)
    monkeypatch.setattr(trial, name, lambda *operands: time.sleep(0.05) or kernel[name](*operands))


def onednn_is_chosen(rows=8):
    return trial.onednn_is_quicker(torch.ones(rows, 256), torch.ones(256, 256))


def results_of(family):
    run = tiny.load(family).run(SENTENCE, **({"decoder_text": "John went"} if family == "t5" else {}))
    methods = ["saliency", "ablation", *(["direct"] if family != "bert" else [])]
    causes = [run.causes(method, position=1).effects for method in methods]
    steps = [] if family == "bert" else [step.probability for step in run.generate(6).steps]
    return [run.logits(), steps, *([effect.value for effect in some] for some in causes)]


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert", "t5"])
def test_passes_gradients_and_generation_are_the_same_on_both_kernels(family, request):
    expected = results_of(family)
    products = request.getfixturevalue("products")
    for found, wanted in zip(results_of(family), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)
    assert {(tiny.VOCABULARY, tiny.WIDTH), (tiny.WIDTH, tiny.WIDTH)} <= {weight.shape for weight in products}


def test_every_gradient_is_torchs_own_also_after_a_change_in_place(products):
    layer, input = torch.nn.Linear(8, 5), torch.randn(2, 3, 8, requires_grad=True)

    def gradients():
        return torch.autograd.grad(layer(input).relu_().square().sum(), [input, *layer.parameters()])

    with linear.quickest_linear():
        found = gradients()
    torch.testing.assert_close(found, gradients())
    assert [weight.shape for weight in products] == [(5, 8), (8, 5)]


def test_weights_are_read_in_place_so_an_edit_counts(products):
    model = tiny.load("gpt2")
    model.run(SENTENCE).logits()
    model.hf.transformer.h[1].mlp.c_fc.weight.data.mul_(3)
    expected = model.hf(**model.tokenizer(SENTENCE, return_tensors="pt")).logits[0].detach()
    np.testing.assert_allclose(model.run(SENTENCE).logits(), expected, atol=2e-5)
    layers = (module for module in model.hf.modules() if isinstance(module, Conv1D | torch.nn.Linear))
    assert {weight.data_ptr() for weight in products} == {layer.weight.data_ptr() for layer in layers}


def test_it_touches_no_other_thread_and_ends_with_the_call(products):
    model, before = tiny.load("gpt2"), (torch.nn.functional.linear, Conv1D.forward)
    model.run(SENTENCE).generate(2)
    assert products and (torch.nn.functional.linear, Conv1D.forward) == before
    products.clear()
    with linear.quickest_linear():
        (other := threading.Thread(target=model.hf, args=[torch.tensor([[1, 2]])])).start()
        other.join()
    assert not products


def test_the_quicker_kernel_is_chosen_for_each_size_and_remembered(new_process, monkeypatch):
    slow_down(monkeypatch, "onednn_linear")
    assert not onednn_is_chosen()
    new_process()
    slow_down(monkeypatch, "default_linear")
    assert not onednn_is_chosen() and onednn_is_chosen(rows=100)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "another processor")
    new_process()
    assert onednn_is_chosen()


def test_a_trial_on_a_busy_machine_isnt_remembered(new_process, monkeypatch):
    monkeypatch.setattr(trial, "_seconds_without_a_core", time.perf_counter)
    slow_down(monkeypatch, "onednn_linear")
    assert not onednn_is_chosen()
    new_process()
    slow_down(monkeypatch, "default_linear")
    assert onednn_is_chosen()


def test_a_damaged_or_unwritable_cache_costs_only_a_trial(new_process, monkeypatch, tmp_path):
    slow_down(monkeypatch, "default_linear")
    onednn_is_chosen()
    (file,) = tmp_path.glob("*/kernels-*")
    file.write_text('{"16x')
    new_process()
    assert onednn_is_chosen()
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))
    new_process()
    assert onednn_is_chosen()


def test_a_onednn_that_rounds_or_is_switched_off_isnt_used(new_process, monkeypatch):
    slow_down(monkeypatch, "default_linear")
    assert onednn_is_chosen()
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        assert not onednn_is_chosen()
    new_process()
    monkeypatch.setattr(trial, "onednn_linear", lambda input, weight, _: input.bfloat16().float() @ weight.T)
    assert not onednn_is_chosen()


def test_a_users_own_activation_and_an_unusual_bias_count(products):
    model = tiny.load("gpt2")
    model.hf.transformer.h[1].mlp.act.forward = torch.relu
    model.hf.lm_head.bias = torch.nn.Parameter(torch.tensor(2.0))
    expected = model.hf(**model.tokenizer(SENTENCE, return_tensors="pt")).logits[0].detach()
    np.testing.assert_allclose(model.run(SENTENCE).logits(), expected, atol=2e-5)
