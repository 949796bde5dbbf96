import gc

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import explorer
from explorer.analyses.compare.compute.compared_model import ComparedModel
from explorer.models.checkpoint.locate import locate
from explorer.models.devices import container
from explorer.models.loading import Loader
from explorer.records.inputs import ModelSpec
from explorer.runtime.capture import Capture
from explorer.service.sources import Files
from tests.support import tiny
from tests.support.tiny import SENTENCE, load
from tests.sweep.building import build


def changes_in(record):
    return {tensor.name: tensor.relative_change for tensor in record.tensors if tensor.relative_change}


def tuned(family, **changes):
    model = tiny.model(family, **changes)
    for name, parameter in model.named_parameters():
        parameter.data += torch.randn_like(parameter) / 10 * (".1." in name and parameter.ndim == 2)
    return model


def expected_changes(before, after):
    pairs = ((name, old, after.get_parameter(name)) for name, old in before.named_parameters())
    return {name: ((new - old).norm() / old.norm()).item() for name, old, new in pairs if not new.equal(old)}


def test_a_model_against_itself_shows_no_difference(folder_of):
    record = explorer.compare(folder_of("gpt2"), folder_of("gpt2"), SENTENCE)
    assert (record.config, changes_in(record), record.added, record.missing, record.notes) == ([], {}, [], [], ())
    assert len(record.tensors) == len(list(tiny.model("gpt2").parameters())) and (record.shifts.similarity == 1).all()
    assert {shift.moved for shift in (*record.shifts.heads, *record.shifts.tokens)} == {0}


def test_tensors_are_matched_across_prefixes_and_old_names_without_loading_either(folder_of, tmp_path, monkeypatch):
    base = tuned("bert").bert
    base.save_pretrained(tmp_path)
    stored = load_file(tmp_path / "model.safetensors") | {"pooler.dense.bias": torch.ones(tiny.WIDTH)}
    old = {name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): stored[name] for name in stored}
    save_file(old | {"embeddings.position_ids": torch.arange(64)}, tmp_path / "old.safetensors")
    (tmp_path / "old.safetensors").replace(tmp_path / "model.safetensors")
    monkeypatch.setattr(Loader, "load", None)
    record = explorer.compare(folder_of("bert"), tmp_path)
    assert changes_in(record) == pytest.approx(expected_changes(tiny.model("bert"), tuned("bert")))
    assert [tensor.name for tensor in record.added] == ["pooler.dense.bias"]
    assert record.missing and all(tensor.name.startswith("cls.") for tensor in record.missing)


def test_two_models_that_dont_fit_still_compare_their_weights(folder_of, tmp_path, monkeypatch):
    tuned("llama").save_pretrained(tmp_path)
    tiny.byte_level_tokenizer().save_pretrained(tmp_path)
    monkeypatch.setattr(container, "free_memory", lambda: 1000)
    record = explorer.compare(folder_of("llama"), tmp_path, SENTENCE)
    assert changes_in(record) and record.answers is None and "even a layer at a time" in record.notes[0]


def test_what_moved_inside_equals_transformers_outputs():
    tokenizer = tiny.byte_level_tokenizer()
    models = tiny.model("llama", "eager"), tuned("llama", implementation="eager")
    shifts = explorer.compare(*(explorer.load(model, tokenizer) for model in models), SENTENCE).shifts
    with torch.no_grad():
        inputs = tokenizer(SENTENCE, return_tensors="pt")
        a, b = (model(**inputs, output_attentions=True, output_hidden_states=True) for model in models)
    assert shifts.similarity[1] == pytest.approx(
        torch.cosine_similarity(a.hidden_states[2], b.hidden_states[2], dim=-1)[0].numpy(), abs=1e-5
    )
    moved = (torch.cat(a.attentions) - torch.cat(b.attentions)).abs().sum(-1).mean(-1) / 2
    assert [head.moved for head in shifts.heads] == pytest.approx(moved.flatten().tolist(), abs=1e-5)
    moved = (a.logits.softmax(-1) - b.logits.softmax(-1)).abs().sum(-1) / 2
    assert [token.moved for token in shifts.tokens] == pytest.approx(moved[0].tolist(), abs=1e-5)


@pytest.mark.parametrize("settings", [{}, {"use_dora": True}, {"modules_to_save": ["lm_head"]}], ids=str)
def test_an_adapters_change_is_that_of_its_merged_weights(folder_of, tmp_path, settings):
    base = folder_of("llama")
    merged = tiny.save_adapter(tmp_path, base, target_modules=["q_proj", "up_proj"], **settings).merge_and_unload()
    record = explorer.compare(base, tmp_path, SENTENCE)
    assert changes_in(record) == pytest.approx(expected_changes(tiny.model("llama"), merged), rel=1e-4)
    assert (record.added, record.missing) == ([], [])
    for prediction, hf in zip(record.answers.predictions, (tiny.model("llama"), merged), strict=True):
        expected = hf(**tiny.byte_level_tokenizer()(SENTENCE, return_tensors="pt")).logits[0, -1].max().item()
        assert prediction.positions[0].candidates[0].logit == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("order", [1, -1], ids=["base first", "adapter first"])
def test_an_adapter_and_its_base_hold_the_base_once(folder_of, tmp_path, order):
    tiny.save_adapter(tmp_path, folder_of("llama"), target_modules=["q_proj"])
    specs = [ModelSpec(str(path), dtype="bfloat16") for path in (folder_of("llama"), tmp_path)[::order]]
    sources = [Files(locate(spec, print), print) for spec in specs]
    for source in sources:
        source.load("tokenizer")
    a, b = (ComparedModel(source) for source in sources)
    held = [
        {p.data_ptr() for name, p in model.hf.named_parameters() if "lora_" not in name}
        for model in (a.loaded(b), b.loaded(a))
    ]
    assert held[0] == held[1]


def test_albert_beside_bert_shows_its_factorised_embedding_and_its_one_block():
    bert, albert = load("bert"), load("albert")
    record = explorer.compare(bert, albert)
    parts = {share.part: share for share in record.parameters}
    assert (parts["token embeddings"].b, parts["embedding projection"].b) == (400 * 16, 16 * 32 + 32)
    assert (parts["attention"].a, parts["attention"].details) == (
        3 * parts["attention"].b,
        ("3 blocks", "1 block run 3×"),
    )
    assert [sum(getattr(share, side) for share in record.parameters) for side in "ab"] == [
        model.hf.num_parameters() for model in (bert, albert)
    ]
    assert ("model_type", "bert", "albert") in [(setting.key, setting.a, setting.b) for setting in record.config]
    assert record.tensors == [] and "don't correspond" in record.notes[0]


def test_two_tokenizations_line_up_by_character_and_each_gets_its_own_mask():
    tokenizer = tiny.byte_level_tokenizer()
    tokenizer.add_special_tokens({"mask_token": transformers.AddedToken("<mask>", lstrip=True)})
    answers = explorer.compare(
        load("bert"), explorer.load(tiny.model("roberta"), tokenizer), "John [MASK] the shops, 안"
    ).answers
    joined = [
        tuple("|".join(labels[slice(*span)]) for labels, span in zip(answers.labels, (column.a, column.b), strict=True))
        for column in answers.columns
    ]
    assert joined[2:6] == [("[MASK]", "<mask>"), ("the", " the"), ("shop|##s", " shops"), (",", ",")]
    assert (joined[0], joined[-1]) == (("[CLS]", ""), ("[SEP]", ""))
    assert [labels[at] for labels, at in zip(answers.labels, answers.positions, strict=True)] == ["[MASK]", "<mask>"]


def test_an_adapter_on_experts_that_loading_fuses_shows_its_change(tmp_path):
    base = tmp_path / "base"
    build("mixtral")[0].save_pretrained(base)
    tiny.byte_level_tokenizer().save_pretrained(base)
    targets = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]
    merged = tiny.save_adapter(tmp_path / "lora", base, target_modules=[], target_parameters=targets).merge_and_unload()
    record, expected = explorer.compare(base, tmp_path / "lora"), expected_changes(explorer.load(base).hf, merged)
    assert changes_in(record) == pytest.approx(expected, rel=1e-4) and len(expected) == 8
    assert (record.added, record.missing) == ([], [])


def test_a_loaded_model_is_compared_as_it_is_now(folder_of):
    model = explorer.load(folder_of("llama"))
    model.hf.model.layers[0].mlp.up_proj.weight.data = model.hf.model.layers[0].mlp.up_proj.weight.data * 3
    assert changes_in(explorer.compare(folder_of("llama"), model)) == pytest.approx(
        {"model.layers.0.mlp.up_proj.weight": 2}
    )


def test_a_mask_is_plain_text_to_a_model_without_one():
    answers = explorer.compare(load("bert"), load("gpt2"), "John [MASK] the").answers
    assert not answers.notes and ["".join(answers.labels[1][slice(*column.b)]).strip() for column in answers.columns][
        -3:
    ] == ["[MASK]", "the", ""]


def test_a_comparison_leaves_no_model_waiting_for_the_collector(folder_of):
    gc.collect()
    gc.disable()
    try:
        before = sum(type(one) is Capture for one in gc.get_objects())
        explorer.compare(folder_of("gpt2"), folder_of("llama"), "Hello")
        assert sum(type(one) is Capture for one in gc.get_objects()) == before
    finally:
        gc.enable()
