"""The views by name. Each is imported when it is first shown, so that the first frame waits for only one."""

from importlib import import_module

from explorer.app.views.base import View
from explorer.records.state import ViewName

_CLASSES: dict[ViewName, str] = {
    "model": "weights.view.ModelView",
    "tokens": "tokens.view.TokensView",
    "attention": "attention.view.AttentionView",
    "predict": "predict.view.PredictView",
    "lens": "lens.view.LensView",
    "causes": "causes.view.CausesView",
    "compare": "compare.view.CompareView",
}
VIEW_MODULES = [f"explorer.analyses.{path.rpartition('.')[0]}" for path in _CLASSES.values()]


class Views(dict[ViewName, View]):
    def __missing__(self, name: ViewName) -> View:
        module, _, own = _CLASSES[name].rpartition(".")
        self[name] = getattr(import_module(f"explorer.analyses.{module}"), own)()
        return self[name]
