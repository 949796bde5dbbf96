"""One folder of a model's files: the user's own, or a snapshot in the hub's cache."""

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from explorer.errors import ExplorerError
from explorer.models.checkpoint import files, health, hub
from explorer.records.status import Report


@dataclass(frozen=True)
class Store:
    name: str
    folder: Path
    on_hub: bool
    """Its weights may not have been downloaded yet."""
    weights_names: tuple[str, ...] = files.WEIGHTS
    """What its weights file, or index of shards, may be called, in order of preference."""

    @property
    def commit(self) -> str:
        return self.folder.name

    @property
    def weights_name(self) -> str | None:
        return next((name for name in self.weights_names if (self.folder / name).is_file()), None)

    def local_weights(self) -> list[Path]:
        """The weights files, or nothing unless they are all here."""
        paths = self._expected_weights()
        return paths if all(path.is_file() for path in paths) else []

    def fetch_weights(self, report: Report) -> None:
        """Downloads them unless they are here, in one format and from the config's commit, and checks them."""
        if not self.local_weights():
            if self.on_hub:
                self._download_weights(report)
            else:
                self._explain_absence(files.names_in(self.folder))
        for path in self.local_weights():
            health.check_weights(path)

    def _expected_weights(self) -> list[Path]:
        weights = self.weights_name
        return [self.folder / name for name in files.shards(self.folder, weights)] if weights else []

    def _download_weights(self, report: Report) -> None:
        names = hub.list_files(self.name, self.commit)
        weights = next((name for name in self.weights_names if name in names), None)
        if weights is None:
            self._explain_absence(names)
        if weights.endswith(".json"):
            hub.download(self.name, self.commit, [weights], "the index", report)
        hub.download(self.name, self.commit, files.shards(self.folder, weights), "the weights", report)

    def _explain_absence(self, names: list[str]) -> NoReturn:
        expected = self._expected_weights()
        if missing := [path.name for path in expected if not path.is_file()]:
            raise ExplorerError(
                f"{self.name} is missing {len(missing)} of its {len(expected)} shards, starting with {missing[0]}. "
                "Copy or download the rest."
            )
        health.refuse_other_formats(self.name, names)
        raise ExplorerError(
            f"{self.name} has no weights ({self.weights_names[0]}), so it can't be run. "
            "Its tree still works, and --random-weights runs it untrained."
        )
