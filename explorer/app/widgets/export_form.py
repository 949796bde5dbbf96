"""The form that asks where to export to."""

import os
from pathlib import Path

from explorer import saving
from explorer.app.widgets.form import Entry, Form
from explorer.errors import ExplorerError
from explorer.records.formats import format_of


def export_form(suggestion: str) -> Form[tuple[Path, bool]]:
    """Gives the file, and whether the user has agreed to overwrite it."""
    warned_of: Path | None = None

    def read(values: list[str]) -> tuple[Path, bool]:
        nonlocal warned_of
        file = Path(os.path.expanduser(values[0].strip()))  # noqa: PTH111 - Path's own raises for an unknown user
        format_of(file)
        if (exists := saving.exists(file)) and file != warned_of:
            warned_of = file
            raise ExplorerError(f"{file} exists. Enter again overwrites it.")
        return file, exists

    help = "End it in .svg for the picture, or in .json, .csv, .npz or .npy for the data."
    return Form("export", help, [Entry("file", suggestion)], read, replaces=True)
