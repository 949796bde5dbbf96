"""Ranks whole continuations of a text by their likelihood."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from msgspec.structs import replace

from explorer.errors import ExplorerError, Unavailable, check_text
from explorer.inputs.editing import continued
from explorer.inputs.tokenizer import Reader
from explorer.records.inputs import RunId, shared_start
from explorer.records.scores import Ending, Endings
from explorer.runtime.jobs import Job
from explorer.runtime.outputs.readout import SEES_AHEAD, Readout
from explorer.runtime.outputs.rounding import Rounding

_RETOKENIZED = "An ending merges with the end of the text, so each is scored together with that end."
_UNEVEN = "These endings differ in length, and every token lowers the total. The mean per token allows for that."


def rank_endings(
    run: RunId,
    reader: Reader,
    texts: Sequence[str],
    has_decoder: bool,
    readout_of: Callable[[RunId], Readout],
    rounding: Rounding,
) -> Job[Endings]:
    """For an encoder-decoder an ending is a whole output, through its end marker."""
    if isinstance(texts, str) or not texts:
        raise ExplorerError("Give a list of endings.")
    endings: list[Ending] = []
    wholes = [reader.target_ids(text) if has_decoder else _whole(run, reader, text) for text in texts]
    # All are scored from the same place, so that their totals compare.
    first = 0 if has_decoder else min(shared_start(run.ids, whole) for whole in wholes)
    notes = [_RETOKENIZED] if not has_decoder and first < len(run.ids) else []
    for text, whole in zip(texts, wholes, strict=True):
        ids, start = whole[first:], max(first - 1, 0)
        if has_decoder:
            readout = readout_of(replace(run, target_ids=whole, decoder_ids=None))
        else:
            type_ids = run.type_ids and run.type_ids[:first] + run.type_ids[-1:] * len(ids)
            readout = readout_of(RunId(whole, type_ids, edits=run.edits, position_ids=run.position_ids))
            notes += _spacing_hint(reader, run, text, whole)
        if readout.sees_ahead:
            raise Unavailable(f"Endings can't be scored. {SEES_AHEAD}")
        tokens, total = [], 0.0
        for row, id, label in zip(readout.rows(range(start, start + len(ids))), ids, reader.labels(ids), strict=True):
            tokens.append(replace(readout.choices.candidate(row, id), label=label))
            total += float(row.logits.log_softmax(dim=-1)[id])
            notes += readout.notes_on(row.logits)
        endings.append(Ending(text, tokens, total, total / len(ids), 0))
        notes += readout.notes
        del readout  # a long text's run is large
        yield None
    shares = torch.tensor([ending.log_probability for ending in endings]).softmax(dim=0).tolist()
    endings = [replace(ending, share=share) for ending, share in zip(endings, shares, strict=True)]
    notes += [_UNEVEN] * (len({len(ending.tokens) for ending in endings}) > 1)
    endings.sort(key=lambda ending: -ending.log_probability)
    for better, worse in pairwise(endings):
        logits = (token.logit for token in (*better.tokens, *worse.tokens))
        rounding.check_gap(better.log_probability - worse.log_probability, logits)
    yield Endings(endings, notes=(*dict.fromkeys(notes), *rounding.notes))


def _whole(run: RunId, reader: Reader, text: str) -> tuple[int, ...]:
    ids = continued(reader.tokenizer, run.ids, check_text(text))
    if shared_start(run.ids, ids) == len(ids):
        raise ExplorerError(f"The ending {text[:40]!r} gives no tokens. Type some words.")
    if reader.limit and len(ids) > reader.limit:
        raise ExplorerError(
            f"With the ending {text[:40]!r} the text has {len(ids):,} tokens, "
            f"and this model takes at most {reader.limit:,}. Shorten one of them."
        )
    return ids


def _spacing_hint(reader: Reader, run: RunId, text: str, whole: tuple[int, ...]) -> list[str]:
    joint = reader.text(run.ids[-1])[-1:] + text[0]
    if re.fullmatch("[A-Za-z]{2}", joint) and whole != continued(reader.tokenizer, run.ids, f" {text}"):
        return [f"{text[:20]!r} joins the text's last word. For a new word, begin it with a space."]
    return []
