"""The forms for generation and for endings."""

import re
from collections.abc import Callable
from typing import TypeVar

from explorer.analyses.predict.question import NEW_TOKENS
from explorer.app.widgets.form import Entry, Form
from explorer.errors import ExplorerError
from explorer.records.generation import check_new_tokens
from explorer.records.inputs import Sampling, sampling_of

Number = TypeVar("Number", int, float)


_ENDINGS = 6


def settings_form(now: Sampling, new_tokens: int) -> Form[tuple[Sampling, int]]:
    def read(values: list[str]) -> tuple[Sampling, int]:
        temperature, top_k, top_p, seed, count = values
        sampling = sampling_of(
            _number(temperature, float), _number(top_k, int), _number(top_p, float), _number(seed, int) or 0
        )
        return sampling, check_new_tokens(NEW_TOKENS if (tokens := _number(count, int)) is None else tokens)

    entries = [
        Entry("temperature", f"{now.temperature:g}" if now.temperature else "", "greedy"),
        Entry("top-k", str(now.top_k or "") if now.temperature else "", "all"),
        Entry("top-p", str(now.top_p or "") if now.temperature else "", "all"),
        Entry("seed", str(now.seed), "0"),
        Entry("new tokens", str(new_tokens), str(NEW_TOKENS)),
    ]
    return Form("generation", "With the first three empty, it takes the likeliest token.", entries, read, replaces=True)


def _number(typed: str, kind: Callable[[str], Number]) -> Number | None:
    try:
        return kind(typed) if typed.strip() else None
    except ValueError as error:
        raise ExplorerError(f"{typed[:20]!r} isn't a {'whole ' * (kind is int)}number.") from error


def endings_form(endings: tuple[str, ...], after_a_word: bool) -> Form[tuple[str, ...]]:
    def read(values: list[str]) -> tuple[str, ...]:
        # A space typed after the one that is there already is a habit, and not a wish for two.
        values = [re.sub(r"^  (?=\S)", " ", value) if after_a_word else value for value in values]
        if not (given := tuple(dict.fromkeys(value for value in values if value.strip()))):
            raise ExplorerError("Type at least one ending.")
        return given

    values = [*endings, *[" " if after_a_word else ""] * (_ENDINGS - len(endings))]
    entries = [Entry(f"ending {number}", value) for number, value in enumerate(values, start=1)]
    help = "Each line starts with a space. Delete it to go on with the last word." if after_a_word else ""
    return Form("which ending is likelier?", help, entries, read, replaces=False)
