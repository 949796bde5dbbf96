"""One token's attention: its row of the matrix, or its column."""

from functools import lru_cache

from explorer.analyses.attention.draw.naming import brief, bucket_prefixes
from explorer.analyses.attention.results import Attention, index_of
from explorer.compat.caching import cached_property
from explorer.drawing import text
from explorer.drawing.matrix import Axis
from explorer.records.base import Array


class Links:
    def __init__(self, record: Attention, incoming: bool) -> None:
        self.record, self.incoming = record, incoming
        queries = Axis(record.positions, record.query_labels, bucket_prefixes(record))
        keys = Axis(record.key_positions, record.key_labels, bucket_prefixes(record))
        self.own, self.others = (keys, queries) if incoming else (queries, keys)
        self.weights, self.masked = record.weights.ravel(), record.masked.ravel()

    @property
    def title(self) -> str:
        token = (self.own.prefixes[self.own.positions[0]] if self.own.prefixes else "") + brief(self.own.labels[0])
        return f"what looks at {token}" if self.incoming else f"where {token} looks"

    @cached_property
    def ranked(self) -> list[int]:
        return ranking(self.weights, self.masked)

    def chosen(self, position: int | None) -> int:
        """The index of the token or word at a position, or else of the strongest."""
        return next(iter(self.ranked), 0) if position is None else index_of(position, self.others.positions)

    def top(self, without_sink: bool) -> float:
        """Where the scale ends. The sink is the first key, so a key's own column has none to leave out."""
        rest = self.weights if self.incoming else self.weights[1:]
        largest = float(rest.max()) if without_sink and len(rest) else 1
        return largest if largest > 0 else 1

    def reading(self, index: int) -> str:
        query, key = (brief(self.own.labels[0]), brief(self.others.labels[index]))[:: -1 if self.incoming else 1]
        return f"{query} → {key} {'masked' if self.masked[index] else text.fraction(self.weights[index])}"


@lru_cache(maxsize=2)
def links_of(record: Attention, incoming: bool = False) -> Links:
    return Links(record, incoming)


def ranking(weights: Array, masked: Array) -> list[int]:
    """The indices of those that aren't masked, strongest first."""
    order = (-weights).argsort(kind="stable")
    return list(order[~masked[order]].tolist())


def sink_remark(weights: Array) -> str:
    """Of a query's whole row."""
    missing = 1 - float(weights.sum())
    return f"a sink takes {text.fraction(missing)}" if missing > 0.01 else ""
