"""The views by name. Each is imported when it is first shown, so that the first frame waits for only one."""

from importlib import import_module

from explorer.app.views.base import View
from explorer.records.state import ViewName

_CLASSES: dict[ViewName, str] = {
    "model": "model.ModelView",
    "tokens": "tokens.TokensView",
    "attention": "attention.view.AttentionView",
    "predict": "predict.view.PredictView",
    "lens": "lens.LensView",
    "causes": "causes.CausesView",
    "compare": "compare.view.CompareView",
}
VIEW_MODULES = [f"{__package__}.{path.rpartition('.')[0]}" for path in _CLASSES.values()]


class Views(dict[ViewName, View]):
    def __missing__(self, name: ViewName) -> View:
        module, _, own = _CLASSES[name].rpartition(".")
        self[name] = getattr(import_module(f"{__package__}.{module}"), own)()
        return self[name]
