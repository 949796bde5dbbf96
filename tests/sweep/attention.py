"""Holds every head's weights and arithmetic against transformers' eager ones."""

import numpy as np
import torch

from explorer.errors import Unavailable
from tests.sweep.verdicts import Mismatch, difference


def compare_attention(run, expected, has_decoder):
    kinds = (
        {kind: f"{kind}_attentions" for kind in ("encoder", "decoder", "cross")}
        if has_decoder
        else {None: "attentions"}
    )
    unavailable = []
    for kind, name in kinds.items():
        try:
            yield from _compare_kind(run, kind, getattr(expected, name, None) or ())
        except Unavailable as reason:
            unavailable.append(reason)
    if unavailable:
        raise unavailable[0]


def _compare_kind(run, kind, attentions):
    shape = run.recorded.attending(kind).shape
    size = len(shape.queries.labels), len(shape.keys.labels)
    expected = heads_in(attentions, size)
    places = [(layer, head) for layer, heads in enumerate(shape.heads) for head in range(heads)]
    if len(places) != len(expected):
        raise Mismatch(f"we show {len(places)} heads, and transformers gives {len(expected)}")
    differences = []
    for (layer, head), theirs in zip(places, expected, strict=True):
        ours, name = run.attention(layer, head, kind=kind), f"{kind or 'head'} {layer}.{head}"
        differences.append(difference(name, ours.weights, theirs))
        if not np.array_equal(ours.masked, theirs == 0):
            raise Mismatch(f"{name} is masked in other cells")
        if head == shape.heads[layer] - 1:
            _check_arithmetic(run.arithmetic(layer, head, size[0] - 2, kind=kind), theirs[-2])
    # The table computes many heads at once, which is another way through the model's function.
    entropies = np.array([head.entropy for head in run.heads(kind=kind).heads], dtype=float)
    theirs = torch.special.entr(torch.tensor(np.array(expected))).sum(dim=-1).mean(dim=-1).numpy()
    return [*differences, difference("the entropies", entropies, theirs)]


def heads_in(attentions, size):
    """One list, since a layer can attend twice, and transformers lists other things for layers that don't."""
    return [head for layer in attentions if layer is not None and layer.shape[-2:] == size for head in _heads(layer)]


def _heads(layer):
    heads = layer.flatten(0, -3).double()
    # SqueezeBERT gives its scores in place of its weights.
    return (heads.softmax(dim=-1) if (heads < 0).any() else heads).numpy()


def _check_arithmetic(record, expected):
    """q·k must be the first step, and the last scores must give the weights, but for a sink's share."""
    product, *_, scores, _ = record.steps
    name = f"the arithmetic of {record.layer}.{record.head}"
    scale = max(np.abs(product.values).max(), 1)
    difference(name, record.query_vector @ record.key_vector / scale, product.values[record.key] / scale)
    difference(name, torch.tensor(scores.values).softmax(dim=0).numpy() * expected.sum(), expected)
