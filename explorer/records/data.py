"""The rows of a file of many texts, and the options that choose them."""

from typing import Annotated

from msgspec import Struct

from explorer.records.options import Option

_GROUP = "Data"
MOST_ROWS = 5_000_000

DataPath = Annotated[
    str | None, Option("Many texts: lines, CSV, TSV, JSON, JSON Lines or Parquet.", _GROUP, "PATH", is_path=True)
]
TextColumn = Annotated[str | None, Option("By default one called text, sentence or the like.", _GROUP, "NAME")]
PairColumn = Annotated[str | None, Option("The second text of a pair.", _GROUP, "NAME")]
LabelColumn = Annotated[str | None, Option("A classifier's label, or a decoder's target.", _GROUP, "NAME")]
Limit = Annotated[int | None, Option("Only the first N rows.", _GROUP, "N", minimum=1)]


class Columns(Struct, frozen=True):
    text: str
    pair: str | None = None
    label: str | None = None


class Example(Struct, frozen=True, gc=False):
    line: int
    text: str
    pair: str | None = None
    label: str | None = None


class Problem(Struct, frozen=True, gc=False):
    """Why a row is left out."""

    line: int
    message: str
