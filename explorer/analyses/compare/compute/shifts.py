"""What changed inside, between two models of one architecture on the same tokens."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from explorer.analyses.compare.results import HeadShift, Shifts, TokenShift
from explorer.errors import ExplorerError, Unavailable
from explorer.records.tasks import WHOLE_TEXT
from explorer.runtime.capture import hidden_states
from explorer.runtime.finite import notes_on
from explorer.runtime.jobs import Job
from explorer.runtime.outputs.choices import Vocabulary
from explorer.runtime.outputs.readout import Readout
from explorer.runtime.outputs.rounding import Rounding
from explorer.runtime.run import RecordedRun
from explorer.runtime.stack import Stack

_CELLS_AT_ONCE = 1 << 22
_ENCODER = "The hidden states and the heads are the encoder's."


def shifts(a: RecordedRun, b: RecordedRun, labels: list[str]) -> Job[Shifts]:
    if a.id.ids != b.id.ids:
        raise Unavailable(
            "The two tokenizers give different ids for this text, so the models can't be compared token by token."
        )
    notes = [_ENCODER] if a.capture.decoder_ids else []
    similarity = _similarity(a, b)
    heads: list[HeadShift] = []
    tokens: list[TokenShift] = []
    problems = ["", ""]
    try:
        for head in _heads(a, b):
            heads += head
            yield None
    except Unavailable as reason:
        heads, problems[0] = [], str(reason)
    roundings = Rounding(a.capture.dtype), Rounding(b.capture.dtype)
    try:
        for token in _tokens(a.outputs.readout, b.outputs.readout, roundings):
            tokens.append(token)
            yield None
    except ExplorerError as reason:
        tokens, problems[1] = [], str(reason)
    notes += dict.fromkeys(note for rounding in roundings for note in rounding.notes)
    yield Shifts(
        labels, similarity.numpy(), heads, tokens, (problems[0], problems[1]), notes=(*notes, *notes_on(similarity))
    )


def _similarity(a: RecordedRun, b: RecordedRun) -> Tensor:
    depths = [sum(not layer.in_decoder for layer in run.capture.layers) for run in (a, b)]
    rows = []
    for layer in range(min(depths)):
        first, second = (hidden_states(run.capture, layer).cpu().double() for run in (a, b))
        if first.shape != second.shape or depths[0] != depths[1]:
            break
        rows.append(nn.functional.cosine_similarity(first, second, dim=-1).clamp(-1, 1))
    if not rows or len(rows) < max(depths) or a.capture.hf.config.model_type != b.capture.hf.config.model_type:
        raise Unavailable(
            "These models differ in architecture, depth or width, so their hidden states and heads don't correspond."
        )
    return torch.stack(rows).float()


def _heads(a: RecordedRun, b: RecordedRun) -> Iterator[list[HeadShift]]:
    """A few rows of one layer at a time."""
    stacks = [Stack(run.capture, "encoder" if run.capture.decoder_ids else None) for run in (a, b)]
    if stacks[0].heads != stacks[1].heads:
        raise Unavailable("Their heads differ in number, so they aren't compared.")
    tokens = stacks[0].queries
    for layer, count in enumerate(stacks[0].heads):
        if not count:
            continue
        parts, moved = [stack.parts(layer, count) for stack in stacks], torch.zeros(count)
        size = max(_CELLS_AT_ONCE // (count * tokens), 1)
        for start in range(0, tokens, size):
            queries = slice(start, min(start + size, tokens))
            first, second = (
                torch.cat([_padded(part.call.rows(part.heads, queries)[0], tokens) for part in some]) for some in parts
            )
            moved += (first - second).abs().sum(dim=(1, 2)) / 2
            yield []
        yield [HeadShift(layer, head, value / tokens) for head, value in enumerate(moved.tolist())]


def _padded(weights: Tensor, keys: int) -> Tensor:
    return nn.functional.pad(weights, (0, keys - weights.shape[-1])).cpu()


def _tokens(a: Readout, b: Readout, roundings: tuple[Rounding, Rounding]) -> Iterator[TokenShift]:
    if a.task != b.task:
        raise Unavailable(f"One does {a.task} and the other {b.task}, so their predictions aren't compared.")
    if a.text.ids != b.text.ids:
        raise Unavailable(
            "Their decoders write different texts. To compare predictions, give both one with --decoder-text."
        )
    positions = [None] if a.task in WHOLE_TEXT else range(len(a.text.ids))
    for position, first, second in zip(positions, a.rows(positions), b.rows(positions), strict=True):
        if first.probabilities is None or second.probabilities is None or not a.choices.add_up:
            raise Unavailable(f"The outputs of {a.task} aren't one distribution, so they aren't compared.")
        # A fine-tune can add tokens, which the first model gives no probability.
        size = max(len(first.logits), len(second.logits))
        if not isinstance(a.choices, Vocabulary) and [a.choices.names(id) for id in range(len(first.logits))] != [
            b.choices.names(id) for id in range(len(second.logits))
        ]:
            raise Unavailable("Their labels differ, so their predictions aren't compared.")
        moved = float((_padded(first.probabilities, size) - _padded(second.probabilities, size)).abs().sum()) / 2
        shift = TokenShift(position, a.label(position), moved, *a.choices.best(first, 1), *b.choices.best(second, 1))
        roundings[0].check(first.logits, [shift.a.id])
        roundings[1].check(second.logits, [shift.b.id])
        yield shift
