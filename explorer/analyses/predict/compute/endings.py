"""Ranks whole continuations of a text by their likelihood."""

import re
from collections.abc import Sequence
from itertools import pairwise

import torch
from msgspec.structs import replace

from explorer.analyses.predict.question import Ending, Endings
from explorer.errors import ExplorerError, Unavailable, check_text
from explorer.inputs.editing import continued
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import RunId, shared_start
from explorer.runtime.jobs import Job
from explorer.runtime.outputs.readout import SEES_AHEAD, Readout
from explorer.runtime.outputs.rounding import Rounding
from explorer.runtime.outputs.scoring import check_writes
from explorer.runtime.run import RecordedRun

_RETOKENIZED = "An ending merges with the end of the text, so each is scored together with that end."
_UNEVEN = "These endings differ in length, and every token lowers the total. The mean per token allows for that."


def rank_endings(prompt: RecordedRun, texts: Sequence[str]) -> Job[Endings]:
    """For an encoder-decoder an ending is a whole output, through its end marker."""

    def readout_of(id: RunId) -> Readout:
        return RecordedRun(prompt.model, id, prompt.still_wanted, reuse=prompt).outputs.readout

    check_writes(prompt.first_outputs.readout, "continued")
    run, tokenizer, has_decoder = prompt.capture.run, prompt.tokenizer, prompt.has_decoder
    rounding = Rounding(prompt.capture.dtype)
    endings: list[Ending] = []
    wholes = [tokenizer.target_ids(text) if has_decoder else _whole(run, tokenizer, text) for text in texts]
    # All are scored from the same place, so that their totals compare.
    first = 0 if has_decoder else min(shared_start(run.ids, whole) for whole in wholes)
    notes = list(prompt.notes)
    if not has_decoder and first < len(run.ids):
        notes.append(_RETOKENIZED)
    for text, whole in zip(texts, wholes, strict=True):
        ids, start = whole[first:], max(first - 1, 0)
        if has_decoder:
            readout = readout_of(replace(run, target_ids=whole, decoder_ids=None))
        else:
            type_ids = run.type_ids and run.type_ids[:first] + run.type_ids[-1:] * len(ids)
            readout = readout_of(RunId(whole, type_ids, edits=run.edits, position_ids=run.position_ids))
            notes += _spacing_hint(tokenizer, run, text, whole)
        if readout.sees_ahead:
            raise Unavailable(f"Endings can't be scored. {SEES_AHEAD}")
        tokens, total = [], 0.0
        for row, id, label in zip(
            readout.rows(range(start, start + len(ids))), ids, tokenizer.labels(ids), strict=True
        ):
            tokens.append(replace(readout.choices.candidate(row, id), label=label))
            total += float(row.logits.log_softmax(dim=-1)[id])
            notes += readout.notes_on(row.logits)
        endings.append(Ending(text, tokens, total, total / len(ids), 0))
        notes += readout.notes
        del readout  # a long text's run is large
        yield None
    shares = torch.tensor([ending.log_probability for ending in endings]).softmax(dim=0).tolist()
    endings = [replace(ending, share=share) for ending, share in zip(endings, shares, strict=True)]
    if len({len(ending.tokens) for ending in endings}) > 1:
        notes.append(_UNEVEN)
    endings.sort(key=lambda ending: -ending.log_probability)
    for better, worse in pairwise(endings):
        logits = (token.logit for token in (*better.tokens, *worse.tokens))
        rounding.check_gap(better.log_probability - worse.log_probability, logits)
    yield Endings(endings, notes=(*dict.fromkeys(notes), *rounding.notes))


def _whole(run: RunId, tokenizer: Tokenizer, text: str) -> tuple[int, ...]:
    ids = continued(tokenizer.hf, run.ids, check_text(text))
    if shared_start(run.ids, ids) == len(ids):
        raise ExplorerError(f"The ending {text[:40]!r} gives no tokens. Type some words.")
    if tokenizer.limit and len(ids) > tokenizer.limit:
        raise ExplorerError(
            f"With the ending {text[:40]!r} the text has {len(ids):,} tokens, "
            f"and this model takes at most {tokenizer.limit:,}. Shorten one of them."
        )
    return ids


def _spacing_hint(tokenizer: Tokenizer, run: RunId, text: str, whole: tuple[int, ...]) -> list[str]:
    joint = tokenizer.text(run.ids[-1])[-1:] + text[0]
    if re.fullmatch("[A-Za-z]{2}", joint) and whole != continued(tokenizer.hf, run.ids, f" {text}"):
        return [f"{text[:20]!r} joins the text's last word. For a new word, begin it with a space."]
    return []
