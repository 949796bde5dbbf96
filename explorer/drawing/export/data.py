"""A record as JSON, CSV or NumPy."""

import csv
import io
from collections.abc import Iterable
from itertools import chain
from typing import Any

from msgspec import json

from explorer.errors import ExplorerError
from explorer.records import codec
from explorer.records.base import Array, Provenance, Record, Row
from explorer.records.formats import Format

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_MOST_CSV_CELLS = 20_000_000


def data_of(record: Record, format: Format) -> bytes:
    if format == "json":
        return codec.to_json(record) + b"\n"
    return _csv(record) if format == "csv" else _numpy(record, is_archive=format == "npz")


def _csv(record: Record) -> bytes:
    """Provenance and notes go into a matrix's corner, or into the first row of last columns."""
    lines: Iterable[Iterable[Any]]
    about = {"provenance": provenance_json(record.provenance), "notes": " ".join(record.notes)}
    about = {name: value for name, value in about.items() if value}
    if grid := record.grid():
        names, columns, cells, _ = grid
        if cells.size > _MOST_CSV_CELLS:
            raise ExplorerError(
                f"A CSV takes at most {_MOST_CSV_CELLS:,} cells, and this has {cells.size:,}. Use .npz."
            )
        numbers = ([name, *row.tolist()] for name, row in zip(map(_inert, names), cells, strict=True))
        lines = chain([map(_inert, [" ".join(reversed(about.values())), *columns])], numbers)
    else:
        rows = _table(record)
        rows[0] |= about
        lines = [rows[0], *(map(_inert, row.values()) for row in rows)]
    csv.writer(content := io.StringIO()).writerows(lines)
    return content.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles all but ASCII


def provenance_json(provenance: Provenance | None) -> str:
    return json.encode(provenance).decode() if provenance else ""


def _table(record: Record) -> list[Row]:
    if not (rows := list(record.table())):
        raise ExplorerError("This has no table to save. Save it as .json.")
    return rows


def _inert(value: Any) -> Any:
    """A spreadsheet would run such a text as a formula."""
    is_risky = isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r", "'"))
    return f"'{value}" if is_risky else value


def _numpy(record: Record, is_archive: bool) -> bytes:
    import numpy as np

    arrays: dict[str, Any]
    if grid := record.grid():
        arrays, whole = grid.arrays, grid.cells
    else:
        rows = _table(record)
        arrays = {name: _column([row[name] for row in rows]) for name in rows[0]}
        whole = np.rec.fromarrays(list(arrays.values()), names=list(arrays))  # type: ignore[call-overload]
    content = io.BytesIO()
    if is_archive:
        np.savez(
            content, notes=np.array(record.notes, dtype=str), provenance=provenance_json(record.provenance), **arrays
        )
    else:
        np.save(content, whole)
    return content.getvalue()


def _column(values: list[Any]) -> Array:
    """Never of objects, which would need pickle to load."""
    import numpy as np

    if any(isinstance(value, str) for value in values):
        return np.array([value or "" for value in values])
    return np.array(values, dtype=float if None in values else None)
