"""One of two models that are compared. Its weights are loaded only if it has to run."""

from torch import Tensor

from explorer.analyses.compare.compute import tensors
from explorer.errors import Unavailable
from explorer.models.devices import offload
from explorer.models.loading import Loader
from explorer.models.model import LoadedModel
from explorer.service.sources import Files, Source


class ComparedModel:
    def __init__(self, source: Source) -> None:
        self._source = source

    @property
    def model(self) -> LoadedModel:
        """Perhaps still without its weights."""
        return self._source.model

    def loaded(self, beside: "ComparedModel") -> LoadedModel:
        """An adapter and its base hold each of the base's tensors once."""
        if isinstance(self._source, Files) and not self._source.is_loaded:
            try:
                self._source.load_weights(self._shared_with(beside, self._source.loader))
            except Unavailable as reason:
                raise Unavailable(f"{reason} Its config and its weights can still be compared.") from reason
        return self.model

    @property
    def is_as_stored(self) -> bool:
        """Whether its files say what its weights are."""
        checkpoint = self.model.checkpoint
        return checkpoint is not None and not (
            self._source.may_be_edited or checkpoint.adapter or checkpoint.spec.random_weights
        )

    def weights(self, beside: "ComparedModel") -> tensors.Tensors:
        """From memory for both, if for either: loading can rename, fuse and round what the files hold."""
        if self.model.quantised:
            raise Unavailable(f"{self.model.name} is quantised, and its packed codes aren't weights to compare.")
        if (checkpoint := self.model.checkpoint) and self.is_as_stored and beside.is_as_stored:
            checkpoint.model.fetch_weights(
                self._source.loader.report if isinstance(self._source, Files) else lambda _: None
            )
            return tensors.as_weights(tensors.stored(checkpoint.model, self.model.hf), self.model.hf)
        if not offload.places_of(self.loaded(beside).hf):
            raise Unavailable(
                f"The weights of {self.model.name} aren't in memory, and this comparison needs them there."
            )
        return tensors.in_memory(self.model.hf)

    def _shared_with(self, other: "ComparedModel", loader: Loader) -> dict[str, Tensor] | None:
        own, theirs = self.model.checkpoint, other.model.checkpoint
        if (
            not (own and theirs and (own.adapter or theirs.adapter))
            or not other._source.is_loaded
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
        state = {}
        for key, entry in tensors.stored(own.model, self.model.hf).items():
            value = entry.read()
            # An adapter writes its own tensors into the base's, and those of the other model must stay as they are.
            is_shared = key in held and _is_same(value, held[key]) and not loader.overwrites(key)
            state[entry.name] = held[key] if is_shared else value.clone()
        return state


def _is_same(stored: Tensor, held: Tensor) -> bool:
    return stored.shape == held.shape and stored.to(held.device, held.dtype).equal(held)
