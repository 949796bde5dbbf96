"""Two clients of one model, which take turns at every block."""

import sys
import threading
from concurrent.futures import Future
from copy import deepcopy
from functools import partial
from itertools import groupby

import pytest
import torch
import transformers

import explorer
from explorer.models.anatomy import find_blocks
from explorer.runtime import turn
from explorer.runtime.sharing import share
from tests.support import tiny
from tests.support.programs import eventually
from tests.sweep.building import IDS, build

MODELS = {
    "edits and caches": lambda: tiny.model("gpt2"),
    "a decoder's text": lambda: tiny.model("t5", eos_token_id=None),
    "random numbers": lambda: tiny.model("reformer", num_buckets=None),
    "state in modules": lambda: build("recurrent_gemma")[0],
}


def at_once(hf, *works):
    """What each work gives, and how often the model went from one to another between two blocks."""
    threads, futures = [], [Future() for _ in works]

    def client(work, future):
        try:
            with turn.taken() as taken:
                share(taken, hf)
                future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    for block in find_blocks(hf):
        block.register_forward_hook(lambda *_: threads.append(threading.get_ident()))
    with turn.taken():
        for pair in zip(works, futures, strict=True):
            threading.Thread(target=client, args=pair, daemon=True).start()
        assert eventually(lambda: len(turn._queue) > len(works))
    results = [future.result(60) for future in futures]
    with turn.taken():
        return results, len(list(groupby(threads)))


def work(model, ids, **options):
    run = model.run(ids=ids, **options)
    steps = run.generate(5, temperature=1, seed=len(ids)).steps
    return run.predict(position=1).positions[0].candidates, [(step.id, step.probability) for step in steps]


@pytest.mark.parametrize("kept_apart", MODELS)
def test_each_client_gets_what_it_would_alone(kept_apart, monkeypatch):
    monkeypatch.setattr(turn, "_SLICE_SECONDS", 0)
    model = explorer.load(MODELS[kept_apart](), tiny.byte_level_tokenizer())
    off = {"ablate": {"edits and caches": "0.1", "a decoder's text": "cross:0.1"}.get(kept_apart, "")}
    works = partial(work, model, IDS[:20], **off), partial(work, model, IDS[5:17])
    alone, process = [one() for one in works], (torch.nn.functional.linear, torch.nn.functional.embedding, sys.stdout)
    together, switches = at_once(model.hf, *works)
    assert together == alone and switches > 10
    assert process == (torch.nn.functional.linear, torch.nn.functional.embedding, sys.stdout)
    assert [one() for one in works] == alone


def rwkv():
    return transformers.RwkvForCausalLM(transformers.RwkvConfig(vocab_size=400, hidden_size=32, num_hidden_layers=8))


def big_bird():
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 48}
    config = transformers.BigBirdConfig(vocab_size=400, block_size=2, num_random_blocks=1, **sizes)
    return transformers.BigBirdForMaskedLM(config)


@pytest.mark.parametrize("make", [rwkv, big_bird], ids=["rescales its weights", "swaps its modules"])
def test_a_model_that_changes_itself_in_its_first_pass_stays_right(make, monkeypatch):
    monkeypatch.setattr(turn, "_SLICE_SECONDS", 0)
    hf = make()
    for weight in (weight for weight in hf.parameters() if weight.ndim == 2):
        weight.data.normal_(0, 0.2)
    alone, shared = (explorer.load(deepcopy(hf), tiny.byte_level_tokenizer()) for _ in range(2))

    def works(model):
        return [partial(lambda ids: model.run(ids=ids).logits().tolist(), ids) for ids in (IDS[:8], IDS[5:25])]

    assert at_once(shared.hf, *works(shared))[0] == [one() for one in works(alone)]


def test_a_gradient_is_right_beside_another(monkeypatch):
    monkeypatch.setattr(turn, "_SLICE_SECONDS", 0)
    model = tiny.load("gpt2")
    works = [partial(lambda ids: model.run(ids=ids).causes("direct").effects, ids) for ids in (IDS[:20], IDS[5:17])]
    alone = [one() for one in works]
    together, switches = at_once(model.hf, *works)
    assert together == alone and switches > 2
    assert all(parameter.requires_grad for parameter in model.hf.parameters())
