"""One of two models that are compared. Its weights are loaded only if it has to run."""

from typing import Self

import torch
from torch import Tensor

from explorer.analyses.compare.compute import tensors
from explorer.errors import Unavailable
from explorer.models.checkpoint.locate import Checkpoint
from explorer.models.devices import offload
from explorer.models.loading import Loader
from explorer.models.model import Model
from explorer.records.status import Report


class ComparedModel:
    def __init__(
        self, model: Model, loader: Loader | None = None, report: Report = lambda _: None, may_be_edited: bool = False
    ) -> None:
        """With a `loader`, the `model` is only its outline."""
        self.model, self._loader, self._report = model, loader, report
        self._may_be_edited = may_be_edited
        self.name = (
            model.checkpoint.spec.name if model.checkpoint else model.hf.config.name_or_path or type(model.hf).__name__
        )

    @classmethod
    def of(cls, checkpoint: Checkpoint, report: Report, beside: "ComparedModel | None" = None) -> Self:
        loader = Loader(checkpoint, report, beside is not None and beside.model.hf.dtype == torch.float32)
        return cls(loader.unloaded, loader, report)

    def loaded(self, beside: "ComparedModel") -> Model:
        """An adapter and its base hold each of the base's tensors once."""
        if self._loader:
            try:
                self.model, self._loader = self._loader.load(self._shared_with(beside)), None
            except Unavailable as reason:
                raise Unavailable(f"{reason} Its config and its weights can still be compared.") from reason
        return self.model

    @property
    def is_as_stored(self) -> bool:
        """Whether its files say what its weights are."""
        checkpoint = self.model.checkpoint
        return checkpoint is not None and not (
            self._may_be_edited or checkpoint.adapter or checkpoint.spec.random_weights
        )

    def weights(self, beside: "ComparedModel") -> tensors.Tensors:
        """From memory for both, if for either: loading can rename, fuse and round what the files hold."""
        if self.model.quantised:
            raise Unavailable(f"{self.name} is quantised, and its packed codes aren't weights to compare.")
        if (checkpoint := self.model.checkpoint) and self.is_as_stored and beside.is_as_stored:
            checkpoint.model.fetch_weights(self._report)
            return tensors.as_weights(tensors.stored(checkpoint.model, self.model.hf), self.model.hf)
        if not offload.places_of(self.loaded(beside).hf):
            raise Unavailable(f"The weights of {self.name} aren't in memory, and this comparison needs them there.")
        return tensors.in_memory(self.model.hf)

    def _shared_with(self, other: "ComparedModel") -> dict[str, Tensor] | None:
        own, theirs = self.model.checkpoint, other.model.checkpoint
        if (
            not (own and theirs and (own.adapter or theirs.adapter))
            or other._loader
            or self.model.quantised
            or len({parameter.device for parameter in other.model.hf.parameters()}) > 1
            or other.model.hf.device.type == "meta"
            or other.model.hf.dtype != self.model.hf.dtype
        ):
            return None
        if own.model.folder.resolve() != theirs.model.folder.resolve() or own.spec.random_weights:
            return None
        held = {
            tensors.common_name(
                name.replace(".base_layer", "").replace(".original_module", ""), other.model.hf
            ): tensor.detach()
            for name, tensor in other.model.hf.named_parameters()
        }
        assert self._loader is not None
        state = {}
        for key, entry in tensors.stored(own.model, self.model.hf).items():
            value = entry.read()
            # An adapter writes its own tensors into the base's, and those of the other model must stay as they are.
            is_shared = key in held and _is_same(value, held[key]) and not self._loader.overwrites(key)
            state[entry.name] = held[key] if is_shared else value.clone()
        return state


def _is_same(stored: Tensor, held: Tensor) -> bool:
    return stored.shape == held.shape and stored.to(held.device, held.dtype).equal(held)
