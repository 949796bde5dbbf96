"""A file's examples, one at a time, whatever its format."""

import glob
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from explorer.errors import MAX_CHARACTERS, ExplorerError, summarise
from explorer.inputs.data.columns import Wanted, choose
from explorer.inputs.data.delimited import read_table
from explorer.records.data import Columns, Example, Problem

Entries = Iterator[tuple[int, Any] | Problem]
"""Each with its line, or where the format has no lines with its number from 1."""
Examples = Iterator[Example | Problem]

_LARGEST_JSON = 1_000_000_000
_ENTRIES_FOR_NAMES = 100
_SHAPE = 'Give objects such as {"text": "…", "label": 1}, or just texts.'


def has_lines(file: Path) -> bool:
    return file.suffix.lower() not in (".json", ".parquet")


@contextmanager
def examples_in(file: Path, wanted: Wanted) -> Iterator[tuple[Columns, Examples]]:
    """The ending says the format. Any other file has a text on each line."""
    ending = file.suffix.lower()
    if ending in (".xlsx", ".xls", ".ods", ".gz", ".zip", ".arrow"):
        raise ExplorerError(f"{file.name} can't be read as it is. Save it as CSV, JSON Lines or Parquet.")
    try:
        with file.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as stream:
            if not file.is_file():
                raise ExplorerError(f"{file} is no regular file. Save the data in one.")
            if ending == ".parquet":
                yield examples_of(_parquet(file), wanted, file.name)
                return
            if "\0" in stream.read(4096):
                raise ExplorerError(
                    f"{file.name} isn't UTF-8 text: it has NUL bytes, as UTF-16 does. Save it as UTF-8."
                )
            stream.seek(0)
            if ending in (".csv", ".tsv"):
                names, entries = read_table(stream, wanted.could_be_header)
                columns = choose(wanted, names, file.name)
                if not wanted.could_be_header(names):
                    raise ExplorerError(
                        f"Is {names[0][:40]!r} the header of {file.name}? If so, give it as --text-column. "
                        "If not, add a line `text` above it."
                    )
                yield columns, _examples(entries, columns)
            else:
                read = {".json": _json, ".jsonl": _json_lines, ".ndjson": _json_lines}.get(ending, _lines)
                yield examples_of(read(stream), wanted, file.name)
    except OSError as error:
        raise ExplorerError(f"Can't read {file}: {error.strerror}. Check the path.") from error


def examples_of(entries: Entries, wanted: Wanted, name: str) -> tuple[Columns, Examples]:
    """From texts or mappings."""
    first = list(islice(entries, _ENTRIES_FOR_NAMES))
    values = (entry[1] for entry in first if not isinstance(entry, Problem))
    names = {str(key): None for value in values for key in (value if isinstance(value, Mapping) else ["text"])}
    columns = choose(wanted, list(names or ["text"]), name)
    return columns, _examples(chain(first, entries), columns)


def _examples(entries: Iterable[tuple[int, Any] | Problem], columns: Columns) -> Examples:
    for entry in entries:
        if isinstance(entry, Problem):
            yield entry
            continue
        line, cells = entry[0], {columns.text: entry[1]} if isinstance(entry[1], str) else entry[1]
        if not isinstance(cells, Mapping):
            yield Problem(line, f"It is a {type(cells).__name__}. {_SHAPE}")
            continue
        texts = {name: cells.get(name) for name in (columns.text, columns.pair) if name}
        if missing := [name for name, text in texts.items() if not isinstance(text, str) or not text.strip()]:
            yield Problem(line, f"It has no text under {missing[0]!r}.")
        elif isinstance(label := cells.get(columns.label), list | tuple | Mapping):
            yield Problem(line, f"Its {columns.label!r} is a {type(label).__name__}. Give one text or number.")
        else:
            label = None if label is None or label != label or not str(label).strip() else str(label)  # pandas has NaN
            yield Example(line, cells[columns.text], cells.get(columns.pair), label)


def _lines(stream: TextIO) -> Entries:
    return ((number, line.rstrip("\r\n")) for number, line in enumerate(stream, 1) if line.strip())


def _json_lines(stream: TextIO) -> Entries:
    for number, line in enumerate(stream, 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except (ValueError, RecursionError) as error:
            yield Problem(number, f"It isn't JSON: {getattr(error, 'msg', 'too deep')}.")


def _json(stream: TextIO) -> Entries:
    """One list, or JSON Lines, which is what `datasets` saves under this ending."""
    name, start = Path(stream.name).name, stream.read(MAX_CHARACTERS).lstrip()
    stream.seek(0)
    if start.startswith("{") and start.partition("\n")[0].rstrip().endswith("}"):
        return _json_lines(stream)
    if not start.startswith("["):
        raise ExplorerError(f"{name} is neither a JSON list nor JSON Lines. {_SHAPE}")
    if Path(stream.name).stat().st_size > _LARGEST_JSON:
        raise ExplorerError(f"{name} is one list of over 1 GB, which is the limit. Save it as JSON Lines or Parquet.")
    try:
        return enumerate(json.load(stream), 1)
    except (ValueError, RecursionError) as error:
        raise ExplorerError(f"{name} isn't JSON. {summarise(error)}") from error


def _parquet(file: Path) -> Entries:
    import duckdb

    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
            query = "SELECT * FROM read_parquet(?, hive_partitioning = false)"
            names = [column[0] for column in connection.execute(query, [glob.escape(str(file.absolute()))]).description]
            for number, cells in enumerate(iter(connection.fetchone, None), 1):
                yield number, dict(zip(names, cells, strict=True))
    except duckdb.Error as error:
        raise ExplorerError(f"Can't read {file.name} as Parquet. {summarise(error)}") from error
