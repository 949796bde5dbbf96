"""Half precision, and the caller's own numerical settings."""

from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import pytest
import torch

import explorer
from tests.support import tiny
from tests.support.stand_ins import Tf32, is_tf32_on
from tests.support.tiny import SENTENCE

BASELINE = "When John and Mary went to the shops, Mary gave the bag to"


def with_large_logits(dtype):
    """As pythia-70m's, they are all near 1,000, and differ by much less."""
    hf = tiny.model("gpt2", tie_word_embeddings=False)
    hf.transformer.ln_f.weight.data[0], hf.transformer.ln_f.bias.data[0] = 0, 32
    hf.lm_head.weight.data[:, 0] = 33
    return explorer.load(hf.to(dtype), tiny.byte_level_tokenizer())


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr("explorer.runtime.mixed_precision.SMALL_PARAMETERS", 0)


def values(record):
    return np.array([effect.value for effect in record.effects])


def test_every_result_on_coarse_logits_says_how_coarse_and_stays_the_models_own():
    model = with_large_logits(torch.float16)
    run = model.run(SENTENCE)
    with torch.no_grad():
        np.testing.assert_array_equal(run.logits(), model.hf(torch.tensor([run.id.ids])).logits[0].float())
    results = run.predict(), run.score(), run.lens(), run.lens_grid(), run.generate(2), run.endings([" to", " the"])
    for record in (*results, explorer.compare(model, with_large_logits(torch.float32), SENTENCE)):
        assert sum("In float16, rounding moves a logit here by about 1," in note for note in record.notes) == 1
    assert with_large_logits(torch.float32).run(SENTENCE).predict().notes == ()


def test_a_ranking_that_rounding_cant_change_has_no_note():
    hf = tiny.model("bert", head="BertForSequenceClassification")
    hf.classifier.bias.data = torch.tensor([4.0, -4.0])
    assert explorer.load(hf.bfloat16(), tiny.wordpiece_tokenizer()).run(SENTENCE).predict().notes == ()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("method", ["direct", "ablation", "patching", "saliency"])
def test_effects_in_half_precision_are_close_to_float32s(as_if_large, dtype, method):
    half = with_large_logits(dtype)
    exact = explorer.load(deepcopy(half.hf).float(), half.tokenizer)
    options = {"target": 7, "versus": 11} | ({"baseline": BASELINE} if method == "patching" else {})
    ours, theirs = (model.run(SENTENCE).causes(method, **options) for model in (half, exact))
    assert abs(values(ours) - values(theirs)).max() < 0.05 < abs(values(theirs)).max()
    assert 0 < ours.rounding < 0.05 and "Rounding moves most effects" in ours.notes[-1]
    assert {parameter.dtype for parameter in half.hf.parameters()} == {dtype}


@pytest.mark.parametrize("family", ["gpt2", "bert", "llama"])
@pytest.mark.parametrize("method", ["ablation", "saliency"])
def test_a_small_half_precision_models_effects_are_float32s(family, method):
    half = tiny.model(family).bfloat16()
    runs = [explorer.load(hf, tiny.tokenizer_for(family)).run(SENTENCE) for hf in (half, deepcopy(half).float())]
    ours, theirs = (run.causes(method, target=7, position=3) for run in runs)
    np.testing.assert_allclose(values(ours), values(theirs), atol=1e-4)
    assert "weights upcast to float32" in " ".join(ours.notes)


@pytest.mark.parametrize("family", ["bert", "t5", "gpt_oss", "albert", "bloom"])
def test_other_layouts_get_the_float32_stream_too(as_if_large, family):
    half = tiny.model(family).bfloat16()
    runs = [explorer.load(hf, tiny.tokenizer_for(family)).run(SENTENCE) for hf in (half, deepcopy(half).float())]
    ours, theirs = (run.causes("ablation", target=7, position=0) for run in runs)
    assert len(set(values(ours))) == len(ours.effects) and "float32 residual stream" in " ".join(ours.notes)
    assert np.median(abs(values(ours) - values(theirs))) < 0.02


def test_what_a_model_keeps_in_float32_since_it_would_overflow_stays_so(as_if_large, tmp_path):
    hf = tiny.model("t5")
    hf.encoder.block[0].layer[1].DenseReluDense.wo.weight.data *= 1e5
    hf.save_pretrained(tmp_path)
    tiny.byte_level_tokenizer().save_pretrained(tmp_path)
    ours, theirs = (explorer.load(tmp_path, dtype=name).run(SENTENCE).causes("ablation") for name in ("float16", None))
    assert abs(values(ours) - values(theirs)).max() < 0.02 and "float32 residual stream" in " ".join(ours.notes)


@pytest.mark.skipif(torch.__version__ < "2.9", reason="a setting of torch 2.9")
def test_a_precision_that_was_inherited_still_is_afterwards():
    torch.backends.cuda.matmul.fp32_precision, torch.backends.fp32_precision = "none", "tf32"
    try:
        tiny.load("gpt2").run(SENTENCE)
        assert is_tf32_on()
    finally:
        torch.backends.fp32_precision = "none"
    assert not is_tf32_on()


@contextmanager
def tf32(switch):
    switch()
    try:
        with Tf32():
            yield
        assert is_tf32_on()
    finally:
        torch.set_float32_matmul_precision("highest")


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
        assert torch.get_default_dtype() == dtype
    finally:
        torch.set_default_dtype(torch.float32)


def everything(folder):
    run = explorer.load(folder).run(SENTENCE)
    causes = [values(run.causes(method)) for method in ("direct", "ablation", "saliency")]
    scores = [[head.entropy, head.distance] for head in run.heads().heads]
    return run.logits(), run.attention(2, 1).weights, scores, run.similarity(1).cells, *causes


@pytest.mark.parametrize(
    "setting",
    [
        lambda: tf32(lambda: torch.set_float32_matmul_precision("high")),
        pytest.param(
            lambda: tf32(lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32")),
            marks=pytest.mark.skipif(torch.__version__ < "2.9", reason="a setting of torch 2.9"),
        ),
        lambda: torch.autocast("cpu", torch.bfloat16),
        torch.inference_mode,
        lambda: default_dtype(torch.bfloat16),
    ],
    ids=["TF32", "TF32 for one backend", "autocast", "inference mode", "default dtype"],
)
def test_the_callers_settings_change_no_number_and_are_kept(folder_of, setting):
    expected = everything(folder_of("gpt2"))
    with setting():
        state = torch.is_autocast_enabled("cpu"), torch.is_inference_mode_enabled(), torch.is_grad_enabled()
        found = everything(folder_of("gpt2"))
        assert state == (torch.is_autocast_enabled("cpu"), torch.is_inference_mode_enabled(), torch.is_grad_enabled())
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_weights_made_in_inference_mode_are_named_as_the_reason():
    with torch.inference_mode():
        run = tiny.load("gpt2").run(SENTENCE)
    with pytest.raises(explorer.ExplorerError, match=r"made under torch\.inference_mode"):
        run.causes("direct")
    assert run.causes().method == "ablation"


@pytest.mark.gpu
def test_tf32_on_a_gpu_changes_no_number(folder_of):
    expected = everything(folder_of("gpt2"))
    with tf32(lambda: torch.set_float32_matmul_precision("high")):
        for ours, theirs in zip(everything(folder_of("gpt2")), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-6)
