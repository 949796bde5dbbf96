"""See what a Hugging Face transformer does with a text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from explorer.collector import collector_paused
from explorer.errors import ExplorerError

if TYPE_CHECKING:
    from explorer.api import compare, load
    from explorer.cli.showing import show
    from explorer.models.model import Model
    from explorer.runtime.run import Run

__all__ = ["ExplorerError", "Model", "Run", "compare", "load", "show"]

# Imported on first use: they bring in torch, which the app's own process never needs.
_HOMES = {
    "compare": "explorer.api",
    "load": "explorer.api",
    "show": "explorer.cli.showing",
    "Model": "explorer.models.model",
    "Run": "explorer.runtime.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    with collector_paused():
        return getattr(import_module(_HOMES[name]), name)
