"""Where a question's model comes from: memory, or files that are loaded no further than the question needs."""

import gc
from typing import TYPE_CHECKING

from explorer.compat.caching import cached_property
from explorer.inputs.tokenizer import Tokenizer
from explorer.models.checkpoint.locate import Checkpoint
from explorer.records.questions import Needs
from explorer.records.status import IMPORTING, Report
from explorer.service import process_setup

if TYPE_CHECKING:
    from torch import Tensor

    from explorer.models.loading import Loader
    from explorer.models.model import LoadedModel


class Source:
    def __init__(self, model: "LoadedModel | None" = None, may_be_edited: bool = False) -> None:
        """The weights of one that `may_be_edited` needn't be those of its files."""
        self._model, self.may_be_edited = model, may_be_edited

    @property
    def model(self) -> "LoadedModel":
        """As far as it has loaded."""
        assert self._model is not None
        return self._model

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self.model.checkpoint

    @property
    def is_loaded(self) -> bool:
        return True

    def tokenizer(self, provisional: bool) -> Tokenizer:
        return self.model.tokenizer

    def load(self, needs: Needs) -> None:
        """At least so far."""

    def check_files(self) -> None:
        if model := self._model:
            model.check_files()


class Files(Source):
    def __init__(self, checkpoint: Checkpoint, report: Report, beside_float32: bool = False) -> None:
        """With `beside_float32`, it is to be compared with a model in that dtype."""
        super().__init__()
        self._checkpoint, self._report, self._beside_float32 = checkpoint, report, beside_float32
        self._is_loaded = False

    @property
    def checkpoint(self) -> Checkpoint:
        return self._checkpoint

    @property
    def is_loaded(self) -> bool:
        return self._is_loaded

    @cached_property
    def loader(self) -> "Loader":
        from explorer.models.loading import Loader

        return Loader(self._checkpoint, self._report, self._beside_float32)

    def load(self, needs: Needs) -> None:
        if needs == "files" or self._is_loaded:
            return
        if needs == "weights":
            self.load_weights()
        else:
            self._model = self.loader.outline if needs == "modules" else self.loader.unloaded

    def load_weights(self, state: "dict[str, Tensor] | None" = None) -> None:
        """`state` has the stored tensors that are in memory already."""
        self._model, self._is_loaded = self.loader.load(state), True


class CommandFiles(Files):
    """In a process that is there only for one command."""

    @cached_property
    def loader(self) -> "Loader":
        self._report(IMPORTING)
        process_setup.import_libraries()
        return super().loader

    def load_weights(self, state: "dict[str, Tensor] | None" = None) -> None:
        super().load_weights(state)
        from explorer.models.devices import memory

        memory.keep_headroom()
        gc.freeze()
        gc.enable()
