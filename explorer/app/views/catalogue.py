"""The views by name. Each is imported when it is first shown, so that the first frame waits for only one."""

from importlib import import_module

from explorer import registry
from explorer.app.views.base import View

VIEW_MODULES = {view: f"{package}.view" for view, package in registry.packages().items()}


class Views(dict[str, View]):
    def __missing__(self, name: str) -> View:
        self[name] = getattr(import_module(VIEW_MODULES[name]), f"{name.capitalize()}View")()
        return self[name]
