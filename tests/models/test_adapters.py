import shutil
import sys

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import explorer
from explorer import ExplorerError
from tests.support import tiny
from tests.support.programs import as_json
from tests.support.tiny import SENTENCE

TARGETS = {"target_modules": ["q_proj", "v_proj"], "task_type": "CAUSAL_LM"}


def assert_runs_as(model, tuned, text=SENTENCE):
    run = model.run(text)
    with torch.no_grad():
        expected = tuned(torch.tensor([run.id.ids]), output_attentions=True)
    np.testing.assert_allclose(run.logits(), expected.logits[0], atol=1e-4)
    np.testing.assert_allclose(run.attention(2, 1).weights, expected.attentions[2][0, 1], atol=1e-5)


def test_an_adapter_runs_on_its_base_as_it_does_in_peft(tmp_path, folder_of):
    tuned = tiny.save_adapter(tmp_path, folder_of("llama"), **TARGETS)
    model = explorer.load(tmp_path)
    assert_runs_as(model, tuned)
    assert_runs_as(explorer.load(tuned, model.tokenizer), tuned)
    assert np.abs(model.run(SENTENCE).logits() - tiny.reference("llama", SENTENCE).logits[0].numpy()).max() > 0.1
    assert (len(model.report.adapter.applied), model.loaded.notes) == (12, ())
    assert as_json("tree", tmp_path)["parameters"] == sum(p.numel() for p in tuned.parameters())


def test_a_base_that_has_moved_can_be_named(tmp_path, folder_of):
    tuned = tiny.save_adapter(tmp_path, folder_of("llama"), base_name="/gone/base", **TARGETS)
    with pytest.raises(ExplorerError, match=r"/gone/base.*give --base"):
        explorer.load(tmp_path)
    assert_runs_as(explorer.load(tmp_path, base=folder_of("llama")), tuned)


def test_the_adapters_tokenizer_and_resized_embeddings_win(tmp_path, folder_of):
    tokenizer = tiny.byte_level_tokenizer()
    tokenizer.add_tokens([f"<new{number}>" for number in range(90)])
    assert len(tokenizer) > tiny.VOCABULARY
    tuned = tiny.save_adapter(tmp_path, folder_of("llama"), vocabulary=len(tokenizer), **TARGETS)
    tokenizer.save_pretrained(tmp_path)
    model = explorer.load(tmp_path)
    assert model.run("<new89>").id.ids == (len(tokenizer) - 1,)
    assert_runs_as(model, tuned, "John<new89> gave")


def test_new_tokens_without_saved_embeddings_are_called_random(tmp_path, folder_of):
    tuned = tiny.save_adapter(tmp_path, folder_of("llama"), vocabulary=410, modules_to_save=["lm_head"], **TARGETS)
    assert explorer.load(tmp_path).loaded.notes == ()
    tuned.save_pretrained(tmp_path, save_embedding_layers=False)
    assert "random: rows 400 to 409 of model.embed_tokens.weight" in explorer.load(tmp_path).loaded.notes[0]


def test_an_adapter_can_bring_its_own_head(tmp_path, folder_of):
    class ThreeLabels:
        def from_pretrained(base, **options):
            return transformers.BertForSequenceClassification.from_pretrained(base, num_labels=3, **options)

    tuned = tiny.save_adapter(tmp_path, folder_of("bert"), model_class=ThreeLabels, task_type="SEQ_CLS")
    model = explorer.load(tmp_path)
    assert torch.equal(model.hf.classifier.weight, tuned.classifier.weight)
    assert model.report.random == ("bert.pooler.dense.bias", "bert.pooler.dense.weight")


def test_tensors_that_are_unmatched_or_all_zero_are_reported(tmp_path, folder_of):
    tiny.save_adapter(tmp_path, folder_of("llama"), init_lora_weights=True, **TARGETS)
    file = tmp_path / "adapter_model.safetensors"
    moved = {name.replace("layers.2.", "layers.7."): tensor.clone() for name, tensor in load_file(file).items()}
    save_file(moved, file)
    model = explorer.load(tmp_path)
    report = model.report.adapter
    assert [len(names) for names in (report.applied, report.unmatched, report.absent, report.all_zero)] == [8, 4, 4, 4]
    assert report.unmatched[0] == "model.layers.7.self_attn.q_proj.lora_A.weight"
    notes = " ".join(model.run(SENTENCE).predict().notes)
    assert "doesn't fit its base" in notes
    assert "changes nothing" in notes


def test_a_merged_model_beside_its_adapter_is_not_adapted_twice(tmp_path, folder_of):
    tiny.save_adapter(tmp_path, folder_of("llama"), **TARGETS)
    shutil.copytree(folder_of("llama"), tmp_path, dirs_exist_ok=True)
    with pytest.raises(ExplorerError, match="both a whole model and an adapter"):
        explorer.load(tmp_path)


def test_a_missing_peft_is_named(tmp_path, folder_of, monkeypatch):
    tiny.save_adapter(tmp_path, folder_of("llama"), **TARGETS)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(ExplorerError, match="pip install peft"):
        explorer.load(tmp_path)
