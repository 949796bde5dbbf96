"""plotext, made ready to draw."""

import sys
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any


@cache
def import_plotext() -> Any:
    """Three quarters of its import go to typesetting its interactive manual, which we never open."""
    manual: Any = SimpleNamespace(docs=None)
    sys.modules.setdefault("plotext._doc.doc", manual)
    return import_module("plotext")


def empty_figure(width: int, height: int) -> Any:
    """plotext's one figure, emptied, with limits that fall on the edges of cells."""
    plotext = import_plotext()
    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.plot_size(width, height)
    figure.axes(False)
    figure.ruler("both").alignment(lim="edge")
    return figure
