"""Holds one tiny model's logits, weights and arithmetic against transformers' own eager output."""

from typing import NamedTuple

import numpy as np
import torch

import explorer
from explorer.engine.run import Run
from explorer.errors import Unavailable
from explorer.records.questions import RunId
from sweep.building import DECODER_IDS, IDS, CannotBuild, build, eager_output
from tests.support.tiny import byte_level_tokenizer

TOLERANCE = 2e-5
PASSES, UNAVAILABLE, NOT_BUILT, WRONG = "passes", "not available", "not built", "WRONG"


class Result(NamedTuple):
    verdict: str
    reason: str = ""
    difference: float = 0.0
    """The largest, in a weight or in a logit relative to the largest logit."""


class Mismatch(Exception):
    pass


def check(model_type):
    try:
        model, eager_model = build(model_type)
    except CannotBuild as reason:
        return Result(NOT_BUILT, str(reason))
    return compare(model, eager_model)


def compare(model, eager_model):
    reader = explorer.load(model, byte_level_tokenizer()).reader
    target = DECODER_IDS if model.config.is_encoder_decoder else None
    try:
        run = Run(model, reader, RunId(IDS, target_ids=target))
        expected = eager_output(eager_model, run.decoder_ids)
        differences = [_compare_logits(run, expected.logits[0, : len(run.decoder_ids or IDS)].numpy())]
        unavailable = []
        for kind, name in _kinds(model).items():
            try:
                differences += _compare_attention(run, kind, getattr(expected, name, None) or ())
            except Unavailable as reason:
                unavailable.append(str(reason))
    except Unavailable as reason:
        return Result(UNAVAILABLE, str(reason))
    except Mismatch as mismatch:
        return Result(WRONG, str(mismatch))
    return Result(UNAVAILABLE, unavailable[0]) if unavailable else Result(PASSES, difference=max(differences))


def _kinds(model):
    if not model.config.is_encoder_decoder:
        return {None: "attentions"}
    return {kind: f"{kind}_attentions" for kind in ("encoder", "decoder", "cross")}


def _compare_logits(run, expected):
    scale = np.abs(expected).max()
    return max(
        _difference("the logits", run.logits() / scale, expected / scale),
        _difference("one position's logits", run.logits(3) / scale, expected[3] / scale),
    )


def _compare_attention(run, kind, attentions):
    shape = run.attending(kind).shape()
    size = len(shape.queries.labels), len(shape.keys.labels)
    # One list of heads, since a layer can attend twice, and transformers lists other things for layers that don't.
    expected = [
        head for layer in attentions if layer is not None and layer.shape[-2:] == size for head in _heads(layer)
    ]
    places = [(layer, head) for layer, heads in enumerate(shape.heads) for head in range(heads)]
    if len(places) != len(expected):
        raise Mismatch(f"we show {len(places)} heads, and transformers gives {len(expected)}")
    differences = []
    for (layer, head), theirs in zip(places, expected, strict=True):
        ours, name = run.attention(layer, head, kind=kind), f"{kind or 'head'} {layer}.{head}"
        differences.append(_difference(name, ours.weights, theirs))
        if not np.array_equal(ours.masked, theirs == 0):
            raise Mismatch(f"{name} is masked in other cells")
        if head == shape.heads[layer] - 1:
            _check_arithmetic(run.arithmetic(layer, head, size[0] - 2, kind=kind), theirs[-2])
    # The table computes many heads at once, which is another way through the model's function.
    entropies = np.array([head.entropy for head in run.heads(kind=kind).heads], dtype=float)
    theirs = torch.special.entr(torch.tensor(np.array(expected))).sum(dim=-1).mean(dim=-1).numpy()
    return [*differences, _difference("the entropies", entropies, theirs)]


def _heads(layer):
    heads = layer.flatten(0, -3).double()
    # SqueezeBERT gives its scores in place of its weights.
    return (heads.softmax(dim=-1) if (heads < 0).any() else heads).numpy()


def _check_arithmetic(record, expected):
    """q·k must be the first step, and the last scores must give the weights, but for a sink's share."""
    product, *_, scores, _ = record.steps
    name = f"the arithmetic of {record.layer}.{record.head}"
    scale = max(np.abs(product.values).max(), 1)
    _difference(name, record.query_vector @ record.key_vector / scale, product.values[record.key] / scale)
    _difference(name, torch.tensor(scores.values).softmax(dim=0).numpy() * expected.sum(), expected)


def _difference(what, ours, theirs):
    difference = float(np.abs(ours - theirs).max()) if ours.shape == theirs.shape else np.inf
    if not difference <= TOLERANCE:
        raise Mismatch(f"{what}: off by {difference:.1e}")
    return difference
