"""Which of a table's columns has the text, a second text, and the label."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from explorer.errors import ExplorerError
from explorer.records.data import Columns

Role = Literal["text", "labelled", "target"]
"""What a model reads of a row: only its text, also a second text and a label, or also a text to write."""

_TEXTS = (
    *("text", "sentence", "prompt", "input", "inputs", "source", "document", "article", "dialogue"),
    *("review", "content", "comment", "tweet", "passage", "question"),
)
_PAIRS = (
    *(("text", "text_pair"), ("text", "pair"), ("text1", "text2"), ("text_a", "text_b"), ("sentence1", "sentence2")),
    *(("premise", "hypothesis"), ("question1", "question2"), ("question", "sentence"), ("question", "passage")),
    ("query", "passage"),
)
_LABELS: dict[Role, tuple[str, ...]] = {
    "text": (),
    "labelled": ("label", "labels", "gold_label", "class", "sentiment", "category", "target"),
    "target": ("target", "summary", "highlights", "translation", "output", "answer", "reference", "label"),
}
_MOST_LISTED = 20


class Wanted(NamedTuple):
    role: Role = "text"
    text: str | None = None
    pair: str | None = None
    label: str | None = None

    def could_be_header(self, cells: Sequence[str]) -> bool:
        names = [self.text] if self.text else [*_TEXTS, *(first for first, _ in _PAIRS)]
        return any(_named(name, cells) for name in names)


def choose(wanted: Wanted, names: Sequence[str], file: str) -> Columns:
    """Those that were named, and otherwise the obvious ones."""
    listed = ", ".join(repr(name[:30]) for name in names[:_MOST_LISTED]) + ("…" if len(names) > _MOST_LISTED else "")

    def given(name: str | None) -> str | None:
        if name is not None and not _named(name, names):
            raise ExplorerError(f"{file} has no column {name!r}. Its columns are {listed}.")
        return name and _named(name, names)

    text, pair, label = map(given, (wanted.text, wanted.pair, wanted.label))
    if not pair and wanted.role == "labelled":
        pairs = ((_named(first, names), _named(second, names)) for first, second in _PAIRS)
        text, pair = next(
            (two for two in pairs if all(two) and text in (None, two[0]) and label not in two), (text, None)
        )
    if not text:
        texts = [name for name in names if _plain(name) in _TEXTS and name not in (pair, label)]
        if len(texts or names) != 1:
            raise ExplorerError(f"Choose the text of {file} with --text-column. Its columns are {listed}.")
        (text,) = texts or names
    if not label:
        labels = [name for name in names if _plain(name) in _LABELS[wanted.role] and name not in (text, pair)]
        label = _named("label", labels) if wanted.role == "labelled" else None
        if not label and len(labels) > 1:
            raise ExplorerError(
                f"Both {labels[0]!r} and {labels[1]!r} of {file} could be the label. Give --label-column."
            )
        label = label or next(iter(labels), None)
    for name in filter(None, (text, pair, label)):
        if names.count(name) > 1:
            raise ExplorerError(f"{file} has more than one column {name!r}. Rename one of them.")
    return Columns(text, pair, label)


def _named(name: str, names: Sequence[str]) -> str | None:
    return name if name in names else next((one for one in names if _plain(one) == _plain(name)), None)


def _plain(name: str) -> str:
    return name.strip().casefold()
