"""What a head chooses among. Each kind turns logits into rows of probabilities, and names its candidates."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedConfig

from explorer.errors import ExplorerError
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import RunId, Span
from explorer.records.prediction import Candidate
from explorer.records.tasks import OVER_VOCABULARY, Task

LONGEST_ANSWER = 30

_FIXED_LABELS: dict[Task, list[str]] = {
    "replaced-token": ["original", "replaced"],
    "next-sentence": ["follows", "doesn't follow"],
    "sentence-order": ["in order", "swapped"],
}


class Row(NamedTuple):
    logits: Tensor  # (choice,)
    probabilities: Tensor | None  # (choice,)


class Choices:
    add_up = True
    """Whether a row's probabilities are one distribution."""

    def scores(self, logits: Tensor) -> Tensor:
        """Each choice's logit, from the head's (…, token, class)."""
        return logits

    def rows(self, logits: Tensor) -> list[Row]:
        scores = self.scores(logits)
        return [Row(*pair) for pair in zip(scores, scores.softmax(dim=-1), strict=True)]

    def log_probabilities(self, logits: Tensor) -> Tensor:
        """Of each choice, shaped like its `scores`."""
        return self.scores(logits).log_softmax(dim=-1)

    def names(self, id: int) -> tuple[str, str]:
        """Its text, and its label."""
        raise NotImplementedError

    def span(self, id: int) -> Span | None:
        return None

    def best(self, row: Row, top: int) -> list[Candidate]:
        """Equals share a rank, and come in the order of their ids, as greedy generation takes them."""
        if check_top(top) == 1:
            return [self.candidate(row, int(row.logits.argmax()), 1)]  # several times quicker
        values, ids = (part.tolist() for part in row.logits.topk(min(top, len(row.logits))))
        ranks: dict[float, int] = {}
        ranked = sorted(
            (ranks.setdefault(value, at + 1), id) for at, (value, id) in enumerate(zip(values, ids, strict=True))
        )
        return [self.candidate(row, id, rank) for rank, id in ranked]

    def these(self, row: Row, ids: Iterable[int]) -> list[Candidate]:
        return [self.candidate(row, id) for id in ids]

    def candidate(self, row: Row, id: int, rank: int | None = None) -> Candidate:
        if not 0 <= id < len(row.logits):
            raise ExplorerError(f"There is no id {id} among this head's outputs, which are 0 to {len(row.logits) - 1}.")
        probability = None if row.probabilities is None else float(row.probabilities[id])
        rank = rank or int(torch.count_nonzero(row.logits > row.logits[id])) + 1
        return Candidate(id, *self.names(id), probability, float(row.logits[id]), rank, span=self.span(id))

    def entropy(self, row: Row) -> float | None:
        return float(torch.special.entr(row.probabilities).sum()) if self.add_up else None


class Vocabulary(Choices):
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def names(self, id: int) -> tuple[str, str]:
        return self._tokenizer.text(id), self._tokenizer.label(id)


class Labels(Choices):
    def __init__(self, task: Task, config: PreTrainedConfig) -> None:
        self._task, self.add_up = task, task not in ("multi-label", "regression")
        named = enumerate(_FIXED_LABELS[task]) if task in _FIXED_LABELS else (config.id2label or {}).items()
        self._names = {int(id): name for id, name in named}

    def __len__(self) -> int:
        return len(self._names)

    def rows(self, logits: Tensor) -> list[Row]:
        if self._task == "regression":
            return [Row(row, None) for row in logits]
        if self._task == "multi-label":
            return [Row(row, row.sigmoid()) for row in logits]
        return super().rows(logits)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        if self._task == "multi-label":
            return torch.nn.functional.logsigmoid(logits)
        return super().log_probabilities(logits)

    def id_of(self, given: str) -> int:
        if not (ids := ids_named(given, self._names)):
            listed = ", ".join(map(str, list(self._names.values())[:10])) + ("…" if len(self._names) > 10 else ".")
            raise ExplorerError(f"This head has no {given[:40]!r}. Its labels are {listed}")
        return ids[0]

    def scores(self, logits: Tensor) -> Tensor:
        # A softmax over zero and the one logit is that logit's sigmoid.
        return torch.nn.functional.pad(logits, (1, 0)) if self._task == "replaced-token" else logits

    def names(self, id: int) -> tuple[str, str]:
        return (name := str(self._names.get(id, f"LABEL_{id}"))), name


class Spans(Choices):
    """Stretches of the second text, and the first token for "no answer". Each has p(start) × p(end)."""

    add_up = False

    def __init__(self, tokenizer: Tokenizer, run: RunId) -> None:
        self._tokenizer, ids = tokenizer.hf, run.ids
        self._ids, self._pair = ids, run.pair
        separator = self._tokenizer.sep_token_id
        first = run.pair.start if run.pair else ids.index(separator) if separator in ids else len(ids)
        frame = tokenizer.special - {self._tokenizer.unk_token_id}
        context = [at for at, id in enumerate(ids) if at >= first and id not in frame]
        if not context:
            raise ExplorerError(
                "There is no context to find an answer in. Give the question as the text, "
                "and the context with --pair (in the app, press p)."
            )
        self._none = [at for at, id in enumerate(ids) if id == self._tokenizer.cls_token_id][:1]
        self._allowed = torch.zeros(len(ids), dtype=torch.bool).index_fill(0, torch.tensor(context + self._none), True)
        spans = [(start, end) for at, start in enumerate(context) for end in context[at : at + LONGEST_ANSWER]]
        self._starts, self._ends = torch.tensor([*spans, *((at, at) for at in self._none)]).T

    def rows(self, logits: Tensor) -> list[Row]:
        start, end = logits.masked_fill(~self._allowed[:, None], -torch.inf).softmax(dim=0).T
        return [Row(self.scores(logits)[0], start[self._starts] * end[self._ends])]

    def scores(self, logits: Tensor) -> Tensor:
        return (logits[..., self._starts, 0] + logits[..., self._ends, 1]).unsqueeze(-2)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        return self.scores(logits.masked_fill(~self._allowed[:, None], -torch.inf).log_softmax(dim=-2))

    def span(self, id: int) -> Span:
        return int(self._starts[id]), int(self._ends[id]) + 1

    def names(self, id: int) -> tuple[str, str]:
        start, end = self.span(id)
        if start in self._none:
            return "", "(no answer)"
        pieces = self._pair.pieces[start - self._pair.start : end - self._pair.start] if self._pair else ()
        return (text := ("".join(pieces) or str(self._tokenizer.decode(self._ids[start:end]))).strip()), text


def check_top(top: int) -> int:
    if top < 1:
        raise ExplorerError(f"Can't list the top {top} candidates. Ask for 1 or more.")
    return top


def choices_for(task: Task, config: PreTrainedConfig, tokenizer: Tokenizer, run: RunId) -> Choices:
    if task in OVER_VOCABULARY:
        return Vocabulary(tokenizer)
    return Spans(tokenizer, run) if task == "question-answering" else Labels(task, config)


def ids_named(given: str, names: Mapping[int, str]) -> list[int]:
    """By the name, or else by that in any case, or by the number."""
    exact = [id for id, name in names.items() if name == given]
    return exact or [id for id, name in names.items() if given.casefold() in (str(name).casefold(), str(id))]
