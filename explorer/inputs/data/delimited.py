"""CSV and TSV, with each row's line. A broken row costs only itself."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from explorer.errors import ExplorerError
from explorer.records.data import Problem

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_LINES_BEFORE_HEADER = 20


class _Split(NamedTuple):
    """One way to read one line."""

    number: int
    separator: str
    cells: list[str]

    @property
    def shape(self) -> tuple[str, int]:
        return self.separator, len(self.cells)


def read_table(
    lines: Iterable[str], could_be_header: Callable[[Sequence[str]], bool]
) -> tuple[list[str], Iterator[tuple[int, dict[str, Any]] | Problem]]:
    """The columns' names, and the rows under them."""
    rest = enumerate(lines, 1)
    top = list(islice(rest, _LINES_BEFORE_HEADER))
    splits = [
        _Split(number, separator, cells)
        for number, line in top
        for separator in _SEPARATORS
        if any(cells := _cells_of(line, separator))
    ]
    if not splits:
        raise ExplorerError("The file has no rows.")
    known = (one for one in splits if could_be_header(one.cells) and _is_header(one, splits, dict(top)))
    first = next(known, None)
    same_line = [one for one in splits if first and one.number == first.number and could_be_header(one.cells)]
    number, separator, cells = max(same_line, key=lambda one: len(one.cells)) if first else _likeliest(splits)
    names = [cell.strip() for cell in cells]
    is_spaced = f"{separator} " in top[number - 1][1]
    records = _records(chain(top[number:], rest), separator if len(names) > 1 else _NO_SEPARATOR, is_spaced)
    return names, _rows(records, names)


def _is_header(line: _Split, splits: list[_Split], texts: dict[int, str]) -> bool:
    """Of a line that has a column's usual name. So can a title above the header, and a row below it."""
    if any(cell.strip().isdecimal() for cell in line.cells):
        return False
    if sum(map(bool, line.cells)) == 1:
        below = [one for one in splits if one.number > line.number and sum(map(bool, one.cells)) > 1]
        commonest = max(Counter(one.shape for one in below).values(), default=0)
        return commonest < 2 or commonest <= 0.8 * len({one.number for one in splits if one.number > line.number})
    above = [one for one in splits if one.number < line.number and one.shape == line.shape and all(one.cells)]
    return len(above) < 2 and all(" " in texts[one.number].strip() for one in above)


def _likeliest(splits: list[_Split]) -> _Split:
    """Without a known name: the first line of the commonest shape, or of equally common ones the widest."""
    shapes = Counter(one.shape for one in splits if len(one.cells) > 1)
    return max(splits, key=lambda one: (shapes[one.shape], len(one.cells)))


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
            if separator == "\t" and len(taken) > 1 and {line.count("\t") for _, line in taken} == {len(cells) - 1}:
                raise csv.Error("two texts' own quotes have joined whole rows")
            yield taken[0][0], cells
        except csv.Error as error:
            (number, line), *later = taken
            if "field limit" in str(error) and separator == _NO_SEPARATOR:  # its lines would pass for rows
                raise ExplorerError(
                    f"The text at line {number:,} is too long for a CSV, or its quote never closes. Use JSON Lines."
                ) from error
            again.extendleft(reversed(later))
            if separator in ("\t", _NO_SEPARATOR):  # such files often aren't quoted at all
                yield number, line.rstrip("\r\n").split(separator)
            else:
                yield Problem(number, f"Its quotes don't pair up, or a cell is too long ({error}).")
