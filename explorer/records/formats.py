"""What a file's ending asks for."""

from pathlib import Path
from typing import Literal, get_args

from explorer.errors import ExplorerError

Format = Literal["svg", "json", "csv", "npz", "npy"]


def format_of(file: Path) -> Format:
    formats: dict[str, Format] = {f".{format}": format for format in get_args(Format)}
    if file.suffix.lower() not in formats:
        raise ExplorerError(f"The ending of {file.name!r} doesn't say what to save. Use {', '.join(formats)}.")
    return formats[file.suffix.lower()]
