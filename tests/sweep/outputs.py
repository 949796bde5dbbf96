"""Holds predictions, scores, generation and the lens's last row against transformers' own."""

from contextlib import redirect_stdout
from unittest.mock import patch

import numpy as np
import torch

from explorer.records.inputs import Input, RunId
from explorer.runtime import prefix
from tests.support.tiny import run_of
from tests.sweep.building import IDS
from tests.sweep.verdicts import Mismatch, difference

_NEW_TOKENS = 4
_SHARED = 12


def compare_predictions(model, run, logits):
    scale, probabilities = float(logits.nan_to_num(0, 0, 0).abs().max()), logits.softmax(dim=-1)
    yield difference("the logits", run.logits() / scale, logits.numpy() / scale)
    candidates = run.predict(top=5, position=3, loss=False).positions[0].candidates
    yield _compare_candidates("the candidates", candidates, probabilities[3], probabilities[3].topk(5).values)
    if model.task != "fill-mask" and not run.recorded.outputs.readout.sees_ahead:
        targets = torch.tensor(run.id.target_ids or IDS[1:])
        loss = torch.nn.functional.cross_entropy(logits[: len(targets)], targets).numpy()
        yield difference("the loss", np.array(run.score().loss / loss), np.ones(()))
    if model.task == "next-token":
        with patch.object(prefix, "SHORTEST", 1):
            earlier = run_of(model, Input(IDS[:_SHARED] + IDS[:3]))
            reused = run_of(model, run.id, reuse=earlier)
            yield difference("a reused prefix", reused.logits() / scale, logits.numpy() / scale)
    if model.task != "fill-mask":
        _compare_generation(model, RunId(IDS))


def _compare_generation(model, run_id):
    ids = torch.tensor([IDS], device=model.hf.device)
    torch.manual_seed(0)
    try:
        with redirect_stdout(None):  # Reformer prints its warnings
            theirs = model.hf.generate(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=_NEW_TOKENS,
                do_sample=False,
                num_beams=1,
            )
    except Exception:  # transformers can't generate with this tiny model, so there is nothing to equal
        return
    ours = run_of(model, run_id).generate(_NEW_TOKENS)
    if [*(ours.lead or IDS), *ours.ids] != theirs[0].tolist():
        raise Mismatch("it generates other tokens")


def compare_lens(run, logits):
    """The grid's last row goes the same way through the model as its other rows."""
    probabilities = logits.softmax(dim=-1)
    for cell, row in zip(run.lens_grid().cells[-1], probabilities, strict=True):
        yield _compare_candidates("the lens's last row", [cell], row, row.max()[None])
    last = run.lens(3, top=5).layers[-1].candidates
    yield _compare_candidates("the lens's last row", last, probabilities[3], probabilities[3].topk(5).values)


def _compare_candidates(what, candidates, probabilities, best):
    """By value, since tiny models have ties."""
    ours = np.array([candidate.probability for candidate in candidates])
    same_ids = probabilities[[candidate.id for candidate in candidates]]
    return max(difference(what, ours, best.numpy()), difference(what, ours, same_ids.numpy()))
