"""Reading and editing sites, against hooks written by hand."""

import math
import random
from contextlib import ExitStack

import pytest
import torch
import transformers

import explorer
from explorer.errors import ExplorerError
from explorer.records.inputs import Input
from explorer.records.sites import Edit, Site, Vector
from explorer.runtime.batching import read
from explorer.runtime.forward import Batch
from explorer.runtime.site_map import site_map_of
from tests.support import tiny
from tests.sweep.building import build

IDS = (17, 143, 58, 201, 9, 76, 143)
LOGITS = Site("logits")
TASKS = {"bert": "fill-mask", "albert": "fill-mask", "roberta": "fill-mask", "t5": "sequence-to-sequence"}


def texts_for(family, count=32):
    draw = random.Random(0)

    def ids(most):
        return tuple(draw.choices(range(5, 250), k=draw.randint(2, most)))

    return [Input(ids(30), decoder_ids=ids(9) if family == "t5" else None) for _ in range(count)]


def own_output(hf, text, **options):
    if text.decoder_ids:
        options["decoder_input_ids"] = torch.tensor([text.decoder_ids])
    with torch.no_grad():
        return hf(torch.tensor([text.ids]), **options)


@pytest.fixture
def passes(monkeypatch):
    """The number of rows in each pass."""
    rows, forward = [], Batch.forward
    monkeypatch.setattr(
        Batch, "forward", lambda self, *a, **k: rows.append(self.lengths().rows) or forward(self, *a, **k)
    )
    return rows


@pytest.mark.parametrize("family", ["gpt2", "llama", "bloom", "bert", "roberta", "albert", "t5"])
def test_texts_of_unequal_length_in_one_batch_equal_their_single_runs(family, passes):
    hf, texts = tiny.model(family), texts_for(family)
    last, stream = Site("logits", position=-1), Site("residual", 1, kind="encoder" if family == "t5" else None)
    found = read(hf, TASKS.get(family, "next-token"), texts, [LOGITS, last, stream])
    assert passes[0] == 32 and len(passes) <= 3
    for text, values in zip(texts, found, strict=True):
        expected = own_output(hf, text, output_hidden_states=True)
        states = expected.encoder_hidden_states if family == "t5" else expected.hidden_states
        torch.testing.assert_close(values[LOGITS], expected.logits[0], atol=1e-4, rtol=0)
        torch.testing.assert_close(values[last], expected.logits[0, -1], atol=1e-4, rtol=0)
        torch.testing.assert_close(values[stream], states[2][0], atol=1e-4, rtol=0)


def test_a_model_without_a_mask_runs_a_text_at_a_time(passes):
    torch.manual_seed(0)
    config = transformers.FNetConfig(vocab_size=300, hidden_size=32, num_hidden_layers=2, intermediate_size=48)
    hf, texts = transformers.FNetForMaskedLM(config).eval(), texts_for("fnet", 4)
    for text, values in zip(texts, read(hf, "fill-mask", texts, [LOGITS]), strict=True):
        torch.testing.assert_close(values[LOGITS], own_output(hf, text).logits[0], atol=1e-5, rtol=0)
    assert passes[-4:] == [1] * 4


def test_a_classifier_gives_each_row_its_own_answer():
    hf, texts = tiny.model("gpt2", head="GPT2ForSequenceClassification"), texts_for("gpt2", 5)
    for text, values in zip(texts, read(hf, "text-classification", texts, [LOGITS]), strict=True):
        torch.testing.assert_close(values[LOGITS], own_output(hf, text).logits, atol=1e-4, rtol=0)


def test_a_neuron_is_read_and_the_layers_after_it_dont_run():
    hf, texts, seen, later = tiny.model("llama"), texts_for("llama", 3), [], []
    neuron = Site("neuron", 1, 20)
    read(hf, "next-token", texts[:1], [neuron])  # finding the sites takes whole passes
    with hf.model.layers[2].register_forward_pre_hook(lambda *_: later.append(1)):
        found = read(hf, "next-token", texts, [neuron])
    assert not later
    hf.model.layers[1].mlp.down_proj.register_forward_pre_hook(lambda _, args: seen.append(args[0][0, :, 20:21]))
    for text, values in zip(texts, found, strict=True):
        own_output(hf, text)
        torch.testing.assert_close(values[neuron], seen[-1], atol=1e-5, rtol=0)


def test_a_routers_choice_is_read():
    hf, texts = tiny.model("gpt_oss", num_local_experts=6, num_experts_per_tok=2), texts_for("gpt_oss", 3)
    router = Site("router", 1)
    for text, values in zip(texts, read(hf, "next-token", texts, [router]), strict=True):
        expected = own_output(hf, text, output_router_logits=True).router_logits[1].topk(2).indices
        assert values[router].tolist() == expected.tolist()


def test_a_vits_residual_stream_is_read():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 48}
    hf = transformers.ViTModel(transformers.ViTConfig(**sizes, image_size=16, patch_size=4)).eval()
    images, sites = {"pixel_values": torch.randn(2, 3, 16, 16)}, [Site("embedding"), Site("residual", 1)]
    with torch.no_grad():
        states = hf(**images, output_hidden_states=True).hidden_states
    for row, values in enumerate(read(hf, None, images, sites)):
        torch.testing.assert_close([values[site] for site in sites], [states[0][row], states[2][row]])


def on_stream(module, change):
    def hook(_, __, output):
        return change(output) if isinstance(output, torch.Tensor) else (change(output[0]), *output[1:])

    return module.register_forward_hook(hook)


def edit_and_hook(name, hf):
    """Each hook is for a pass over the whole text, without a cache."""
    draw = torch.Generator().manual_seed(1)
    vector, means = 3 * torch.randn(32, generator=draw), 3 * torch.randn(5, 8, generator=draw)
    block = hf.model.layers[1]

    def add_at(states, position):
        return states + vector * (torch.arange(states.shape[1]) == position)[:, None]

    def with_head(values, positions):
        def hook(_, args):
            heads = args[0].clone()
            heads[:, positions, 16:24] = values
            return heads

        return block.self_attn.o_proj.register_forward_pre_hook(hook)

    steer, head = Vector.of(vector.numpy()), Site("head", 1, 2)
    return {
        "add": (Edit(Site("residual", 1), "add", steer), lambda: on_stream(block, lambda one: one + vector)),
        "add at the prompt's end": (
            Edit(Site("residual", 1, position=-1), "add", steer),
            lambda: on_stream(block, lambda one: add_at(one, len(IDS) - 1)),
        ),
        "add to an MLP, at a new token": (
            Edit(Site("mlp", 1, position=8), "add", steer),
            lambda: on_stream(block.mlp, lambda one: add_at(one, 8)),
        ),
        "a mean": (Edit(head, "replace", Vector.of(means[0].numpy())), lambda: with_head(means[0], slice(None))),
        "a mean by position": (Edit(head, "replace", Vector.of(means.numpy())), lambda: with_head(means, slice(5))),
    }[name]


@pytest.mark.parametrize(
    "name", ["add", "add at the prompt's end", "add to an MLP, at a new token", "a mean", "a mean by position"]
)
def test_an_edit_equals_a_hook_in_a_run_and_in_generation(name):
    model = tiny.load("llama", eos_token_id=None)
    edit, hook = edit_and_hook(name, model.hf)
    run = tiny.run_of(model, Input(IDS), edit)
    logits, lens, generation = run.logits(), run.lens(), run.generate(6)
    assert generation.steps != model.run(ids=IDS).generate(6).steps
    with hook():
        torch.testing.assert_close(torch.tensor(logits), own_output(model.hf, Input(IDS)).logits[0], atol=1e-4, rtol=0)
        hooked = model.run(ids=IDS).lens()
        assert [one.entropy for one in lens.layers] == pytest.approx([one.entropy for one in hooked.layers], abs=1e-4)
        ids = IDS
        for step in generation.steps:
            best = own_output(model.hf, Input(ids)).logits[0, -1].softmax(0).max(0)
            assert (step.id, step.probability) == (best.indices, pytest.approx(float(best.values), abs=1e-5))
            ids += (step.id,)


def test_an_edit_at_the_end_finds_each_rows_own():
    hf, texts, vector = tiny.model("llama"), texts_for("llama", 4), torch.ones(32)
    edit = Edit(Site("residual", 0, position=-1), "add", Vector.of(vector.numpy()))
    found = read(hf, "next-token", texts, [LOGITS], [edit])
    with on_stream(hf.model.layers[0], lambda one: torch.cat([one[:, :-1], one[:, -1:] + vector], dim=1)):
        for text, values in zip(texts, found, strict=True):
            torch.testing.assert_close(values[LOGITS], own_output(hf, text).logits[0], atol=1e-4, rtol=0)


def test_both_stacks_of_an_encoder_decoder_are_edited_as_it_generates():
    model, vector = tiny.load("t5", eos_token_id=None), 2 * torch.randn(32, generator=torch.Generator().manual_seed(0))
    edits = [Edit(Site("residual", 1, kind=kind), "add", Vector.of(vector.numpy())) for kind in ("encoder", "decoder")]
    steps = tiny.run_of(model, Input(IDS), *edits).generate(4).steps
    with ExitStack() as hooks:
        for stack in (model.hf.encoder, model.hf.decoder):
            hooks.enter_context(on_stream(stack.block[1], lambda one: one + vector))
        expected = own_output(model.hf, Input(IDS, decoder_ids=(0, *(step.id for step in steps[:-1])))).logits[0]
    assert [step.probability for step in steps] == pytest.approx(expected.softmax(1).amax(1).tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (Edit(Site("residual", 3)), "no layer 3"),
        (Edit(Site("neuron", 0, 48)), "no neuron 48"),
        (Edit(Site("residual", 0, position=-8)), "no position -8"),
        (Edit(Site("residual", 0), "add", Vector.of(torch.ones(7).numpy())), "is 32 wide"),
        (Edit(Site("router", 0)), "no router"),
        (Edit(Site("residual", 0, position=7)), "no position 7"),
        (Edit(Site("module", path="model.layers")), "doesn't call"),
    ],
)
def test_an_edit_that_would_do_nothing_is_refused(edit, message):
    with pytest.raises(ExplorerError, match=message):
        read(tiny.model("llama"), "next-token", [Input(IDS)], [LOGITS], [edit])


def test_a_model_that_runs_its_blocks_again_generates_with_one_layers_head_off():
    model = explorer.load(build("hrm_text")[0], tiny.byte_level_tokenizer())
    assert site_map_of(model.hf, Input(IDS))[1].is_shared
    steps = model.run(ids=IDS, ablate="1.0").generate(3).steps
    assert steps != model.run(ids=IDS).generate(3).steps
    whole = model.run(ids=[*IDS, *(step.id for step in steps)], ablate="1.0").score()
    assert [step.probability for step in steps] == pytest.approx(
        [math.exp(-one) for one in whole.surprisal[-3:]], abs=1e-5
    )


def test_an_edit_at_the_last_token_stays_there_when_endings_follow():
    model, steer = tiny.load("llama"), Vector.of(torch.linspace(-3, 3, 32).numpy())
    run = tiny.run_of(model, Input(IDS), Edit(Site("residual", 1, position=-1), "add", steer))
    first = run.endings([" John"]).endings[0].tokens[0]
    assert first.logit == pytest.approx(run.logits(-1)[first.id], abs=1e-4)
    late = tiny.run_of(model, Input(IDS), Edit(Site("residual", 1, position=9), "add", steer))
    assert "only what is generated" in late.predict().notes[0]
