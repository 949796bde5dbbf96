"""See what a Hugging Face transformer does with a text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from explorer.collector import collector_paused
from explorer.errors import ExplorerError
from explorer.version import __version__

if TYPE_CHECKING:
    from explorer.api.loading import compare, load
    from explorer.api.model import Model
    from explorer.api.run import Run
    from explorer.api.showing import show

__all__ = ["ExplorerError", "Model", "Run", "__version__", "compare", "load", "show"]

# Imported on first use: they bring in torch, which the app's own process never needs.
_HOMES = {
    "compare": "explorer.api.loading",
    "load": "explorer.api.loading",
    "show": "explorer.api.showing",
    "Model": "explorer.api.model",
    "Run": "explorer.api.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    with collector_paused():
        return getattr(import_module(_HOMES[name]), name)
