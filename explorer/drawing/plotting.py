"""plotext, made ready to draw."""

from typing import Any

from explorer.compat.plotext_internals import import_plotext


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
