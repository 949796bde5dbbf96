"""One of two models that are compared. Its weights are loaded only if it has to run."""

from typing import Self

from torch import Tensor

from explorer.checkpoint.locate import Checkpoint
from explorer.engine import placement
from explorer.engine.compare import tensors
from explorer.engine.loading import Loader
from explorer.engine.model import Model
from explorer.errors import Unavailable
from explorer.records.status import Report


class Party:
    def __init__(self, model: Model, loader: Loader | None = None, report: Report = lambda _: None) -> None:
        """With a `loader`, the `model` is only its outline."""
        self.model, self._loader, self._report = model, loader, report
        self.name = (
            model.checkpoint.spec.name if model.checkpoint else model.hf.config.name_or_path or type(model.hf).__name__
        )

    @classmethod
    def of(cls, checkpoint: Checkpoint, report: Report) -> Self:
        loader = Loader(checkpoint, report)
        return cls(loader.unloaded, loader, report)

    def loaded(self, beside: "Party") -> Model:
        """An adapter and its base hold each of the base's tensors once."""
        if self._loader:
            shared = self._shared_with(beside)
            needed = sum(parameter.nbytes for parameter in self.model.hf.parameters()) * (shared is None)
            if needed > (free := placement.free_memory(placement.choose_device(self.model.device))):
                raise Unavailable(
                    f"{self.name} needs {needed / 1e9:,.1f} GB to run, and {free / 1e9:,.1f} GB is free. "
                    "Its config and its weights can still be compared."
                )
            self.model, self._loader = self._loader.load(shared), None
        return self.model

    def weights(self, beside: "Party") -> tensors.Tensors:
        checkpoint = self.model.checkpoint
        if self.model.quantised:
            raise Unavailable(f"{self.name} is quantised, and its packed codes aren't weights to compare.")
        if checkpoint is None or checkpoint.spec.random_weights:
            return tensors.in_memory(self.loaded(beside).hf)
        checkpoint.model.fetch_weights(self._report)
        stored = tensors.stored(checkpoint.model, self.model.hf)
        if checkpoint.adapter is None:
            return tensors.as_weights(stored, self.model.hf)
        held = tensors.in_memory(self.loaded(beside).hf)
        # What loading has only rounded is read from the base's files, and so is what this class leaves unused.
        rounded = {key for key in held if key in stored and _is_same(stored[key].read(), held[key].read())}
        return tensors.as_weights(stored, self.model.hf) | {
            key: entry for key, entry in held.items() if key not in rounded
        }

    def _shared_with(self, other: "Party") -> dict[str, Tensor] | None:
        own, theirs = self.model.checkpoint, other.model.checkpoint
        if not (own and theirs and (own.adapter or theirs.adapter)) or other._loader or self.model.quantised:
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
