"""Each record's main content as rows."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from explorer.analyses.attention.results import Arithmetic, Attention
from explorer.analyses.causes.results import Causes
from explorer.analyses.compare.results import BothAnswers, Comparison, Designs, Shifts, WeightChanges
from explorer.analyses.lens.question import Lens
from explorer.errors import ExplorerError
from explorer.records.base import Array, Record
from explorer.records.embedding import Embedding
from explorer.records.generation import Generation
from explorer.records.heads import Heads
from explorer.records.inspection import Settings
from explorer.records.model import Tree
from explorer.records.prediction import Candidate, Prediction
from explorer.records.scores import Endings, Scores
from explorer.records.tokens import Tokens

Row = dict[str, Any]

_CANDIDATE = "rank id text probability logit"


def matrix_of(record: Record) -> tuple[list[str], list[str], Array] | None:
    """The names of its rows and of its columns, and its cells, for a record that is one matrix."""
    match record:
        case Attention():
            return record.queries, record.keys, record.weights
        case Shifts() if record.similarity.size:
            return [f"layer {layer}" for layer in range(len(record.similarity))], record.labels, record.similarity
    return None


def rows_of(record: Record) -> list[Row]:
    if not (rows := list(_rows(record))):
        raise ExplorerError("This has no table to save. Save it as .json.")
    return rows


def _rows(record: Record) -> Iterator[Row]:
    match record:
        case Tree():
            yield from _each(record.tensors, "name shape dtype device bytes")
        case Settings():
            yield from _each(record.config, "key value default")
        case Tokens():
            yield from _numbered("position", _each(record.tokens, "id piece label start end special segment"))
        case Embedding():
            for vector in record.vectors:
                yield from _numbered("unit", ({"role": vector.role, "value": one} for one in vector.values.tolist()))
        case Arithmetic():
            for key, label in enumerate(record.key_labels):
                steps = {f"{at}_{step.operation}": float(step.values[key]) for at, step in enumerate(record.steps)}
                yield {"key": key, "label": label} | steps
        case Heads():
            yield from (row for head in record.heads for row in _each([head], " ".join(head.__struct_fields__)))
        case Prediction():
            for one in record.positions:
                candidates = dict.fromkeys(one.candidates + one.tracked)
                extra = [name for name in ("sampled", "intact") if getattr(one.candidates[0], name) is not None]
                yield from _each(candidates, " ".join([_CANDIDATE, *extra]), position=one.position)
        case Scores():
            columns = {"id": record.ids, "label": record.tokens.labels, "surprisal": record.surprisal}
            columns |= {"rank": record.rank, "entropy": record.entropy}
            columns |= {f"probability_{track.id}": track.probability for track in record.tracked}
            rows = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
            yield from _numbered("position", rows)
        case Endings():
            yield from _each(record.endings, "text log_probability mean_log_probability share")
        case Generation():
            yield from _numbered("step", _each(record.steps, "id text probability rank stop_probability"))
        case Lens():
            for at, layer in enumerate(record.layers):
                best = {candidate.id for candidate in layer.candidates}
                followed = (
                    Candidate(one.id, one.text, one.label, one.probability[at], one.logit[at] or 0, one.rank[at] or 0)
                    for one in record.curves
                    if one.id not in best
                )
                yield from _each([*layer.candidates, *followed], _CANDIDATE, layer=layer.layer)
        case Causes():
            for row in _each(record.effects, "part kind layer head position value spread count probability recovered"):
                yield row | {"metric_name": record.metric_name}
        case Comparison() | WeightChanges() if record.tensors:
            yield from _each(record.tensors, "name shape relative_change")
        case Comparison() | Designs():
            yield from _each(record.parameters, "part a b")
        case BothAnswers():
            for model, prediction in zip("ab", record.predictions, strict=True):
                yield from ({"model": model} | row for row in (_rows(prediction) if prediction else ()))


def _each(items: Iterable[Struct], names: str, **first: Any) -> Iterator[Row]:
    for item in items:
        values = {name: getattr(item, name) for name in names.split()}
        yield first | {name: "x".join(map(str, one)) if isinstance(one, tuple) else one for name, one in values.items()}


def _numbered(name: str, rows: Iterable[Row]) -> Iterator[Row]:
    return ({name: number} | row for number, row in enumerate(rows))
