"""What is measured of a text, for each kind of head. Logits are reduced on their device."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn.functional import cross_entropy

from explorer.analyses.evaluate.compute.labels import LabelReader
from explorer.analyses.evaluate.results import ScoredRow
from explorer.errors import ExplorerError, Unavailable
from explorer.inputs.data.columns import Role
from explorer.models.model import LoadedModel
from explorer.records.data import Example
from explorer.records.inputs import Input, Prompt
from explorer.records.tasks import WRITING
from explorer.runtime.forward import Batch
from explorer.runtime.outputs.choices import Labels
from explorer.runtime.outputs.readout import no_head

_CLASSIFIERS = ("text-classification", "next-sentence", "sentence-order")


class Item(NamedTuple):
    """One row of a batch."""

    row: int
    input: Input
    targets: tuple[int, ...] = ()
    position: int = 0
    """Where the first target is predicted."""


class Measure:
    """The loss of each token after the ones before it, in a language model or a decoder."""

    role: Role
    labels: LabelReader | None = None

    def __init__(self, model: LoadedModel) -> None:
        self._has_decoder = model.task == "sequence-to-sequence"
        self.role = "target" if self._has_decoder else "text"
        self.logits_per_token: int = getattr(model.hf.get_output_embeddings(), "out_features", 0)

    def prompt(self, options: Prompt, example: Example) -> Prompt:
        target = (example.label or options.decoder_text) if self._has_decoder else None
        return replace(options, text=example.text, pair=example.pair or options.pair, decoder_text=target)

    def check(self, example: Example, input: Input) -> None:
        if self._has_decoder and not input.target_ids:
            raise ExplorerError("It has no target for the decoder.")
        if not self._has_decoder and len(input.ids) < 2:
            raise ExplorerError("One token can't be scored, since nothing comes before it. Give --bos (in the app, b).")

    def items(self, row: int, input: Input) -> list[Item]:
        return [Item(row, input, input.target_ids or input.ids[1:])]

    def of(self, batch: Batch, items: Sequence[Item]) -> Sequence[Tensor]:
        def reduce(logits: Tensor) -> Tensor:
            by_item = zip(logits.view(len(items), -1, logits.shape[-1]), items, strict=True)
            return torch.cat([_losses(own[: len(item.targets)], item.targets) for own, item in by_item])

        return list(batch.forward(None, reduce=reduce).split([len(item.targets) for item in items]))

    def scored(self, row: int, example: Example, tokens: int, values: Tensor) -> ScoredRow:
        label = example.label if self._has_decoder else None
        return ScoredRow(row, example.text, example.pair, label, len(values), float(values[:, 0].double().mean()))


class MaskedMeasure(Measure):
    """The loss of each token when it alone is masked."""

    def __init__(self, model: LoadedModel) -> None:
        super().__init__(model)
        tokenizer, self.logits_per_token = model.tokenizer, 0
        self._mask, self._frame = tokenizer.hf.mask_token_id, tokenizer.special - {tokenizer.hf.unk_token_id}
        if self._mask is None:
            raise Unavailable("This tokenizer has no mask token, so a text can't be scored.")

    def check(self, example: Example, input: Input) -> None:
        if self._frame.issuperset(input.ids):
            raise ExplorerError("It has only special tokens.")

    def items(self, row: int, input: Input) -> list[Item]:
        ids = input.ids
        return [
            Item(row, Input((*ids[:at], self._mask, *ids[at + 1 :]), input.type_ids), (id,), at)
            for at, id in enumerate(ids)
            if id not in self._frame
        ]

    def of(self, batch: Batch, items: Sequence[Item]) -> Sequence[Tensor]:
        positions, targets = [[item.position] for item in items], [item.targets[0] for item in items]
        return list(batch.forward(positions, reduce=lambda logits: _losses(logits, targets)).split(1))


class LabelMeasure(Measure):
    """A classifier's prediction, and the loss of the row's label."""

    labels: LabelReader

    def __init__(self, model: LoadedModel) -> None:
        super().__init__(model)
        assert model.task is not None
        self.role, self.logits_per_token = "labelled", 0
        self.labels = LabelReader(Labels(model.task, model.hf.config))

    def check(self, example: Example, input: Input) -> None:
        if example.label is not None:
            self.labels.id_of(example.label)

    def items(self, row: int, input: Input) -> list[Item]:
        return [Item(row, input)]

    def of(self, batch: Batch, items: Sequence[Item]) -> Sequence[Tensor]:
        return list(batch.forward([0]).split(1))

    def scored(self, row: int, example: Example, tokens: int, values: Tensor) -> ScoredRow:
        logs, names = values[0].double().log_softmax(dim=0), self.labels.names
        id, best = None if example.label is None else self.labels.id_of(example.label), int(logs.argmax())
        label, loss = (None, None) if id is None else (names[id], -float(logs[id]))
        prediction = None if logs.isnan().any() else names[best]
        return ScoredRow(row, example.text, example.pair, label, tokens, loss, prediction, float(logs[best].exp()))


def measure_for(model: LoadedModel) -> Measure:
    if model.task is None:
        raise no_head(model.hf)
    if model.task in WRITING:
        return Measure(model)
    if model.task == "fill-mask":
        return MaskedMeasure(model)
    if model.task in _CLASSIFIERS:
        return LabelMeasure(model)
    raise Unavailable(
        f"This model does {model.task}. Only language models, masked models, encoder-decoders and classifiers "
        "with one label for each text can be evaluated."
    )


def _losses(logits: Tensor, targets: Sequence[int]) -> Tensor:
    """(target, 2): its loss, and its logit, whose size says how much rounding to allow when batches are checked."""
    if max(targets) >= logits.shape[-1]:  # on a GPU, that would end the process
        raise ExplorerError(f"It has id {max(targets)}, and the model predicts only up to {logits.shape[-1] - 1}.")
    ids, logits = torch.tensor(targets, device=logits.device), logits.float()
    return torch.stack([cross_entropy(logits, ids, reduction="none"), logits.gather(1, ids[:, None])[:, 0]], dim=1)
