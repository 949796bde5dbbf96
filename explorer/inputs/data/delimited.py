"""CSV and TSV, with each row's line. A broken row costs only itself."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from explorer.errors import ExplorerError
from explorer.records.data import Problem

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_LINES_BEFORE_HEADER = 20


def read_table(
    lines: Iterable[str], could_be_header: Callable[[Sequence[str]], bool]
) -> tuple[list[str], Iterator[tuple[int, dict[str, Any]] | Problem]]:
    """The columns' names, and the rows under them."""
    rest = enumerate(lines, 1)
    top = list(islice(rest, _LINES_BEFORE_HEADER))
    candidates = [
        (number, separator, cells)
        for number, line in top
        for separator in _SEPARATORS
        if any(cells := _cells_of(line, separator))
    ]
    if not candidates:
        raise ExplorerError("The file has no rows.")
    # A title can be a column's name too, but it has fewer cells than the header.
    known = [one for one in candidates if could_be_header(one[2])]
    number, separator, cells = max(known, key=lambda one: sum(map(bool, one[2]))) if known else _likeliest(candidates)
    names = [cell.strip() for cell in cells]
    is_spaced = f"{separator} " in top[number - 1][1]
    records = _records(chain(top[number:], rest), separator if len(names) > 1 else _NO_SEPARATOR, is_spaced)
    return names, _rows(records, names)


def _likeliest(candidates: list[tuple[int, str, list[str]]]) -> tuple[int, str, list[str]]:
    """Without a known name: the first line of the commonest shape, or of equally common ones the widest."""
    shapes = Counter((separator, len(cells)) for _, separator, cells in candidates if len(cells) > 1)
    return max(candidates, key=lambda one: (shapes[one[1], len(one[2])], len(one[2])))


def _cells_of(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _rows(
    records: Iterable[tuple[int, list[str]] | Problem], names: list[str]
) -> Iterator[tuple[int, dict[str, Any]] | Problem]:
    for record in records:
        if isinstance(record, Problem):
            yield record
            continue
        line, cells = record
        if not any(cell.strip() for cell in cells) or [cell.strip() for cell in cells] == names:
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            advice = "Put a text that has the separator in it between double quotes."
            yield Problem(line, f"It has {len(cells)} cells, and the header has {len(names)}. {advice}")
        else:
            yield line, dict(zip(names, cells, strict=False))


def _records(
    lines: Iterator[tuple[int, str]], separator: str, is_spaced: bool
) -> Iterator[tuple[int, list[str]] | Problem]:
    """After a quote that doesn't close properly, reading starts again on the line after it."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def next_line() -> str | None:
        if (line := again.popleft() if again else next(lines, None)) is None:
            return None
        taken.append(line)
        return line[1]

    while True:
        taken.clear()
        reader = csv.reader(iter(next_line, None), delimiter=separator, skipinitialspace=is_spaced, strict=True)
        try:
            if (cells := next(reader, None)) is None:
                return
            yield taken[0][0], cells
        except csv.Error as error:
            (number, line), *later = taken
            again.extendleft(reversed(later))
            if separator in ("\t", _NO_SEPARATOR):  # such files often aren't quoted at all
                yield number, line.rstrip("\r\n").split(separator)
            else:
                yield Problem(number, f"Its quotes don't pair up, or a cell is too long ({error}).")
