"""The picture that `explorer lens` prints."""

from explorer.analyses.lens.draw.curves import lens_curves_panel
from explorer.analyses.lens.draw.grid import columns_that_fit, lens_grid_panel, ranks_panel, window_start
from explorer.analyses.lens.question import AskLens, AskLensGrid, Lens, LensGrid
from explorer.drawing.canvas import Canvas, picture
from explorer.drawing.lines import Line
from explorer.records.positions import OutputText
from explorer.records.questions import AskOutputText


@picture.register
def layers(question: AskLens, canvas: Canvas) -> list[Line]:
    record, width, colours, lines = canvas.ask(question, Lens), canvas.width, canvas.colours, []
    if record.position is not None:
        size, tokens = columns_that_fit(width), len(canvas.ask(AskOutputText(question.run), OutputText).ids)
        start = window_start(record.position, size, tokens)
        cells = canvas.ask(AskLensGrid(question.run, start, start + size), LensGrid)
        lines += lens_grid_panel(cells, record.task, width, None, colours, record.position)
    return [*lines, *ranks_panel(record, width, colours), *lens_curves_panel(record, width)]
