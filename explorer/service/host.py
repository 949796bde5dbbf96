"""Opens one model in stages, and tells each client what has loaded."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from explorer.errors import DeviceLost, ExplorerError, device_problem, message_of
from explorer.inputs.provisional import provisional_tokenizer
from explorer.inputs.samples import sample_prompt
from explorer.inputs.tokenizer import Tokenizer
from explorer.models.checkpoint import catalogue, files
from explorer.models.checkpoint.anchoring import as_path
from explorer.models.checkpoint.locate import Checkpoint, locate
from explorer.models.checkpoint.settings import stored_settings
from explorer.models.checkpoint.stamps import Stamps
from explorer.models.checkpoint.stored import local_safetensors, stored_tree
from explorer.records.inputs import ModelSpec
from explorer.records.model import ModelInfo
from explorer.records.status import ASK_ABOVE_BYTES, IMPORTING, Failure, Farewell, Progress
from explorer.records.tasks import task_named_by
from explorer.runtime import turn
from explorer.service import process_setup
from explorer.service.protocol import News
from explorer.service.sources import Source

if TYPE_CHECKING:
    from explorer.models.model import LoadedModel


class Host(Source):
    def __init__(self, after_device_loss: str = "", is_shared: bool = False) -> None:
        """`after_device_loss` tells clients what happens after a CUDA error. One that `is_shared` has many clients."""
        super().__init__()
        self._is_shared = is_shared
        self._after_device_loss, self.is_device_lost = after_device_loss, False
        self.download_allowed = threading.Event()
        self.settled = threading.Event()
        """Set once the model has opened, or failed to."""
        self.failure: Failure | None = None
        self.memory: int | None = None
        self._news: dict[type, News] = {}
        self._listeners: list[Callable[[News], None]] = []
        self._announcing = threading.RLock()
        self._provisional: Tokenizer | None = None
        self._owns_process = self._has_module_tree = False

    @contextmanager
    def telling(self, listener: Callable[[News], None]) -> Iterator[None]:
        """One who comes late first gets the latest news of each kind."""
        with self._announcing:
            self._listeners.append(listener)
            for news in self._news.values():
                listener(news)
        try:
            yield
        finally:
            with self._announcing:
                self._listeners.remove(listener)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """At the model, once it has opened."""
        with turn.taken() as taken:
            if self._is_shared and self._model and not self.failure:
                from explorer.runtime.sharing import share

                share(taken, self._model.hf)
            yield

    def open(self, spec: ModelSpec) -> None:
        self._owns_process = True
        try:
            self._open(spec)
        except Exception as error:
            self.failure = Failure(message_of(error))
            self._announce(self.failure)
        self.settled.set()

    def borrow(self, model: "LoadedModel") -> None:
        """One that is in memory already."""
        self._announce(model.settings())
        self._finish(model)
        self.settled.set()

    def close(self, reason: str) -> None:
        self.failure = Failure(reason)
        self._announce(Farewell(reason, self.is_device_lost))
        self._model = None

    def check_device(self, error: Exception) -> None:
        """After a CUDA error this process is of no more use, and its clients are told so."""
        if isinstance(problem := device_problem(error), DeviceLost) and not self.is_device_lost:
            self.is_device_lost = True
            self.close(f"{problem.cause} {self._after_device_loss}".strip())

    @property
    def model(self) -> "LoadedModel":
        if self._model is None:
            raise ExplorerError(self.failure.message if self.failure else "The model hasn't opened.")
        return self._model

    def tokenizer(self, provisional: bool) -> Tokenizer:
        return (self._provisional if provisional else None) or self.model.tokenizer

    def check_files(self) -> None:
        if self.settled.is_set():
            super().check_files()

    def has_lost_its_files(self) -> bool:
        checkpoint = self._model.checkpoint if self._model else None
        return checkpoint is not None and not any(map(as_path, (str(checkpoint.model.folder), checkpoint.spec.name)))

    def is_outdated(self) -> bool:
        """Whether opening it now would read other files: a newer commit or checkpoint, for instance."""
        if not self.settled.is_set():
            return False
        if self.failure or not (self._model and self._model.checkpoint and self._model.stamps):
            return True
        try:
            return not self._model.stamps.agree_with(Stamps(locate(self._model.checkpoint.spec, lambda _: None)))
        except ExplorerError:
            return True

    def tidy(self) -> None:
        """After some work: gives back what it took, and sees how much others have come to need."""
        if self._model is None:
            return
        from explorer.compat.torch_internals import end_idle_threads
        from explorer.models.devices import memory

        if self._is_shared:
            end_idle_threads()
        try:
            memory.release()
            if self._owns_process:
                memory.keep_headroom()
            self.memory = memory.in_use()
        except RuntimeError as error:  # CUDA can report an error some calls after the one that caused it
            self.check_device(error)
            if not self.is_device_lost:
                raise

    def _announce(self, news: News) -> None:
        with self._announcing:
            self._news.pop(type(news), None)
            self._news[type(news)] = news
            for listener in self._listeners:
                listener(news)

    def _open(self, spec: ModelSpec) -> None:
        checkpoint = locate(spec, self._report)
        self._preview(checkpoint)
        self._announce(IMPORTING)
        process_setup.import_libraries()
        from explorer.models import mapped
        from explorer.models.loading import Loader

        loader = Loader(checkpoint, self._report)
        self._model = loader.outline
        with self._announcing:
            self._has_module_tree = True
            self._announce(self._model.tree())
        self._announce(self._model.settings())
        catalogue.remember(spec.name)

        self._announce(Progress("loading", "the tokenizer"))
        self._adopt(loader.unloaded)
        model = loader.load()
        if self._is_shared:  # its own copy of the weights survives their files being overwritten
            mapped.unmap(model.hf)
        self._finish(model)

    def _finish(self, model: "LoadedModel") -> None:
        self._adopt(model)
        self._announce(model.tree())  # now with each tensor's device
        self.tidy()
        self._announce(Progress("ready"))

    def _adopt(self, model: "LoadedModel") -> None:
        self._model = model
        self._announce(model.info())
        self._announce(model.report)
        if not isinstance(model.tokenizer_or_problem, ExplorerError):
            self._provisional = None

    def _report(self, progress: Progress) -> None:
        """Holds a large download back until the user allows it."""
        if (progress.total_bytes or 0) > ASK_ABOVE_BYTES and not self.download_allowed.is_set():
            self._announce(Progress("asking", progress.subject, total_bytes=progress.total_bytes))
            self.download_allowed.wait()
        self._announce(progress)

    def _preview(self, checkpoint: Checkpoint) -> None:
        """What the files give at once, for the seconds that torch takes to import."""
        if checkpoint.model.on_hub and not checkpoint.model.local_weights():
            # Headers on the hub take a request for each shard, which nothing else should wait for.
            threading.Thread(target=self._preview_tree, args=[checkpoint], daemon=True).start()
        elif local_safetensors(checkpoint.model):
            self._preview_tree(checkpoint)
        self._provisional = provisional_tokenizer(checkpoint.tokenizer.folder)
        if self._provisional:
            first = files.first_architecture(files.read_json(checkpoint.model.folder / files.CONFIG))
            task = checkpoint.spec.task or task_named_by(first)
            self._announce(ModelInfo(sample_prompt(self._provisional, task), provisional=True))
        self._announce(stored_settings(checkpoint.model))

    def _preview_tree(self, checkpoint: Checkpoint) -> None:
        with suppress(ExplorerError):
            tree = stored_tree(checkpoint)
            with self._announcing:
                if not self._has_module_tree:
                    self._announce(tree)
