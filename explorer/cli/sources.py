"""Where a command's model comes from."""

import gc
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.compat import quick_start
from explorer.models.checkpoint.anchoring import anchored
from explorer.models.checkpoint.locate import Checkpoint, locate
from explorer.records.inputs import ModelSpec
from explorer.records.status import IMPORTING, Report

if TYPE_CHECKING:
    from explorer.analyses.compare.compute.compared_model import ComparedModel
    from explorer.models.loading import Loader
    from explorer.models.model import Model


class Files:
    """Loaded in this process, and no further than the command needs."""

    def __init__(self, spec: ModelSpec, report: Report) -> None:
        self._report = report
        self.checkpoint = locate(spec, report)

    def still_wanted(self) -> bool:
        return True

    def locate(self, other: ModelSpec) -> Checkpoint:
        return locate(other, self._report)

    @property
    def outline(self) -> "Model":
        return self._loader.outline

    @property
    def unloaded(self) -> "Model":
        return self._loader.unloaded

    @cached_property
    def loaded(self) -> "Model":
        model = self._loader.load()
        from explorer.models.devices import memory

        memory.keep_headroom()
        gc.freeze()
        gc.enable()
        return model

    def compared(self) -> "ComparedModel":
        loader = self._loader
        from explorer.analyses.compare.compute.compared_model import ComparedModel

        gc.enable()
        return ComparedModel(loader.unloaded, loader, self._report)

    @cached_property
    def _loader(self) -> "Loader":
        self._report(IMPORTING)
        quick_start.import_libraries()
        from explorer.models.loading import Loader

        return Loader(self.checkpoint, self._report)


class Held:
    """By a server, for a client that works in another folder."""

    def __init__(self, model: "Model", folder: Path, report: Report, still_wanted: Callable[[], bool]) -> None:
        assert model.checkpoint is not None
        self.outline = self.unloaded = self.loaded = model
        self.checkpoint, self.still_wanted = model.checkpoint, still_wanted
        self._folder, self._report = folder, report

    def locate(self, other: ModelSpec) -> Checkpoint:
        return locate(anchored(other, self._folder), self._report)

    def compared(self) -> "ComparedModel":
        from explorer.analyses.compare.compute.compared_model import ComparedModel

        return ComparedModel(self.loaded)
