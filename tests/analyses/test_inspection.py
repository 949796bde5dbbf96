import inspect
import json

import numpy as np
import pytest
import torch

import explorer
from explorer import ExplorerError
from explorer.analyses.weights.compute import tensor_statistics
from tests.support import tiny
from tests.support.tiny import SENTENCE


def load(family):
    return explorer.load(tiny.model(family), tiny.tokenizer_for(family))


def outputs_by_hook(family, path, ids):
    hf, seen = tiny.model(family), []
    hf.get_submodule(path).register_forward_hook(
        lambda _, __, out: seen.append(out if torch.is_tensor(out) else out[0])
    )
    with torch.no_grad():
        hf(torch.tensor([ids]))
    return seen


@pytest.mark.parametrize("family", ["gpt2", "bert", "llama", "lfm2"])
def test_every_modules_output_equals_a_plain_hooks(family):
    model = load(family)
    run = model.run(SENTENCE)
    for path, _ in model.hf.named_modules():
        if seen := outputs_by_hook(family, path, run.id.ids):
            np.testing.assert_allclose(run.activation(path), seen[0].squeeze(0), atol=1e-5, err_msg=path)
        else:
            assert run.activity(path, 0).calls == 0


def test_a_modules_norms_and_largest_units():
    run, path = load("gpt2").run(SENTENCE), "transformer.h.1.mlp.act"
    (expected,) = outputs_by_hook("gpt2", path, run.id.ids)
    record = run.activity(path, position=3)
    assert (record.layer, record.input_shapes, record.output_shapes) == (1, [(1, 14, 128)], [(1, 14, 128)])
    np.testing.assert_allclose(record.norms, expected[0].norm(dim=1), atol=1e-5)
    assert [index for index, _ in record.units] == expected[0, 3].abs().topk(8).indices.tolist()


def test_only_the_modules_own_block_runs_again():
    model = load("gpt2")
    run, ran = model.run(SENTENCE), []
    for index, block in enumerate(model.hf.transformer.h):
        block.mlp.register_forward_hook(lambda *_, index=index: ran.append(index))
    run.activity("transformer.h.1.attn", 0)
    run.activity("transformer.h.1.attn", 5)
    assert ran == [1]


def test_a_shared_block_is_watched_in_the_chosen_layer():
    model, path = load("albert"), "albert.encoder.albert_layer_groups.0.albert_layers.0.ffn"
    run = model.run(SENTENCE)
    for layer, expected in enumerate(outputs_by_hook("albert", path, run.id.ids)):
        np.testing.assert_allclose(run.activation(path, layer), expected[0], atol=1e-5)
    assert model.tree().repeated == {"albert.encoder.albert_layer_groups.0": 3}


def test_the_first_module_to_give_a_nan_is_found():
    model = load("gpt2")
    assert model.run(SENTENCE).first_fault().path is None
    model.hf.transformer.h[1].mlp.c_fc.weight.data[0, 0] = float("inf")
    fault = model.run(SENTENCE).first_fault()
    assert (fault.path, fault.layer) == ("transformer.h.1.mlp.c_fc", 1)


def test_an_unknown_module_or_parameter_is_named():
    model = load("gpt2")
    for ask in (model.source, model.tensor, model.run("a").activation):
        with pytest.raises(ExplorerError, match="'typo'"):
            ask("typo")


def test_statistics_equal_numpys_across_pieces_and_leave_out_what_isnt_finite():
    values = torch.randn(1500, 1000, generator=torch.Generator().manual_seed(0)) + 1000
    values[0, :3], values[700, 5], values[1499, 998:] = 0, float("nan"), float("-inf")
    record = tensor_statistics.describe("w", values, rows=3, columns=10, notes=())
    finite = values[values.isfinite()].double().numpy()
    assert (record.zeros, record.nans, record.infinities) == (3, 1, 2)
    figures = record.minimum, record.maximum, record.mean, record.deviation
    assert figures == pytest.approx((finite.min(), finite.max(), finite.mean(), finite.std()), rel=1e-9)
    np.testing.assert_array_equal(record.histogram, np.histogram(finite, 10)[0])
    cells = values.abs().reshape(3, 500, 10, 100).amax(dim=(1, 3))
    np.testing.assert_array_equal(record.magnitudes, cells.where(cells.isfinite(), torch.nan))


def test_the_source_is_the_installed_classs_at_forward():
    model = load("gpt2")
    source, real = model.source("transformer.h.0.mlp"), type(model.hf.transformer.h[0].mlp)
    assert "\n".join(source.lines) == inspect.getsource(real).rstrip()
    assert source.first_line + source.forward == real.forward.__code__.co_firstlineno


def test_the_config_marks_what_differs_from_the_defaults(folder_of):
    settings = explorer.load(folder_of("gpt2")).settings()
    config = {setting.key: (setting.value, setting.default) for setting in settings.config}
    assert (config["n_layer"], config["activation_function"]) == (("3", "12"), ('"gelu_new"', None))
    assert ("eos_token_id", "0") in [(setting.key, setting.value) for setting in settings.generation]


def test_special_tokens_that_disagree_are_flagged(tmp_path):
    tokenizer = tiny.byte_level_tokenizer()
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|end|>"]})
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }}<|end|>\n{% endfor %}"
    tokenizer.save_pretrained(tiny.save(tmp_path, "gpt2"))
    end = tokenizer.convert_tokens_to_ids("<|end|>")
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [0, 5]}))
    bos, eos, _ = explorer.load(tmp_path).report.special_tokens
    assert eos.ids == {"tokenizer": [0], "config": [0], "generation config": [0, 5], "chat template": [end]}
    assert (bos.agreed, eos.agreed) == (True, False)
