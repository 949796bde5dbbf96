"""A record as JSON, CSV or NumPy."""

import csv
import io
from collections.abc import Iterable
from itertools import chain
from typing import Any

from explorer.analyses.attention.results import Attention
from explorer.drawing.export.tables import matrix_of, rows_of
from explorer.errors import ExplorerError
from explorer.records import codec
from explorer.records.base import Array, Record
from explorer.records.formats import Format

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_MOST_CSV_CELLS = 20_000_000


def data_of(record: Record, format: Format) -> bytes:
    if format == "json":
        return codec.to_json(record) + b"\n"
    return _csv(record) if format == "csv" else _numpy(record, is_archive=format == "npz")


def _csv(record: Record) -> bytes:
    """Notes go into a matrix's corner, or into a last column's first row."""
    lines: Iterable[Iterable[Any]]
    notes = " ".join(record.notes)
    if matrix := matrix_of(record):
        names, columns, cells = matrix
        if cells.size > _MOST_CSV_CELLS:
            raise ExplorerError(
                f"A CSV takes at most {_MOST_CSV_CELLS:,} cells, and this has {cells.size:,}. Use .npz."
            )
        numbers = ([name, *row.tolist()] for name, row in zip(map(_inert, names), cells, strict=True))
        lines = chain([map(_inert, [notes, *columns])], numbers)
    else:
        rows = rows_of(record)
        rows[0] |= {"notes": notes} if notes else {}
        lines = [rows[0], *(map(_inert, row.values()) for row in rows)]
    csv.writer(content := io.StringIO()).writerows(lines)
    return content.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles all but ASCII


def _inert(value: Any) -> Any:
    """A spreadsheet would run such a text as a formula."""
    is_risky = isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r", "'"))
    return f"'{value}" if is_risky else value


def _numpy(record: Record, is_archive: bool) -> bytes:
    import numpy as np

    arrays: dict[str, Any]
    if matrix := matrix_of(record):
        names = ("queries", "keys", "weights") if isinstance(record, Attention) else ("layers", "labels", "similarity")
        arrays, whole = dict(zip(names, map(np.asarray, matrix), strict=True)), matrix[2]
        arrays |= {"masked": record.masked} if isinstance(record, Attention) else {}
    else:
        rows = rows_of(record)
        arrays = {name: _column([row[name] for row in rows]) for name in rows[0]}
        whole = np.rec.fromarrays(list(arrays.values()), names=list(arrays))  # type: ignore[call-overload]
    content = io.BytesIO()
    if is_archive:
        np.savez(content, notes=np.array(record.notes, dtype=str), **arrays)
    else:
        np.save(content, whole)
    return content.getvalue()


def _column(values: list[Any]) -> Array:
    """Never of objects, which would need pickle to load."""
    import numpy as np

    if any(isinstance(value, str) for value in values):
        return np.array([value or "" for value in values])
    return np.array(values, dtype=float if None in values else None)
