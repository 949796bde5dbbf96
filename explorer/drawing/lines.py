"""Lines of segments, and the ways to fit, join and frame them. Widths are in terminal cells."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from operator import attrgetter

from rich.cells import cached_cell_len, cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from explorer.drawing import palette
from explorer.drawing.text import visible

Line = list[Segment]

FRAME_WIDTH = 4
FRAME_HEIGHT = 2

_CONSOLE = Console(quiet=True)


def widths(line: Iterable[Segment]) -> Iterator[int]:
    """Without a Python call for each segment, of which a heatmap has thousands."""
    return map(cached_cell_len, map(attrgetter("text"), line))


def width_of(line: Line) -> int:
    return sum(widths(line))


def clip(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…" if width > 0 else ""


def left(text: str, width: int) -> str:
    return set_cell_size(clip(text, width), max(width, 0))


def right(text: str, width: int) -> str:
    text = clip(text, width)
    return " " * (width - cell_len(text)) + text


def centre(text: str, width: int) -> str:
    return left(" " * ((width - cell_len(text) + 1) // 2) + text, width)


def shorten(line: Line, width: int) -> Line:
    if width_of(line) <= width:
        return line
    return [*Segment.adjust_line_length(line, width - 1), Segment("…", palette.MUTED)] if width > 0 else []


def fit(line: Line, width: int) -> Line:
    spare = width - width_of(line)
    return [*line, Segment(" " * spare)] if spare > 0 else shorten(line, width)


def spread(start: Line, end: Line, width: int) -> Line:
    """One at each edge. Where they collide, the start gives way."""
    end = shorten(end, width)
    return [*fit(start, width - width_of(end)), *end]


def wrap(text: str, width: int, style: Style = palette.PLAIN) -> list[Line]:
    lines = Text(visible(text)).wrap(_CONSOLE, max(width, 1))
    return [[Segment(line.plain.rstrip(), style)] for line in lines]


def note_lines(notes: Sequence[str], width: int, height: int | None = None) -> list[Line]:
    """With a panel's `height`, notes that would take more than a third of it are each cut short."""
    wrapped = [wrap(note, width, palette.WARNING) for note in notes]
    if height and 3 * sum(map(len, wrapped)) > height:
        kept = max(height // 3 // len(notes), 1)
        wrapped = [
            lines
            if len(lines) <= kept
            else [*lines[: kept - 1], shorten([*lines[kept - 1], Segment(" " * width)], width)]
            for lines in wrapped
        ]
    return [line for lines in wrapped for line in lines]


def aired(lines: list[Line], room: int) -> list[Line]:
    """With a blank line before each, where there is room for that."""
    return [spaced for line in lines for spaced in ([], line)] if 2 * len(lines) <= room else lines


def beside(first: list[Line], second: list[Line]) -> list[Line]:
    blank = [Segment(" " * width_of(first[0]))]
    return [[*(a or blank), *(b or [])] for a, b in zip_longest(first, second)]


def frame(
    body: Sequence[Line], width: int, height: int | None = None, title: Line | None = None, footer: Line | None = None
) -> list[Line]:
    """A rounded box of exactly this size, or as tall as its body."""
    rows = len(body) if height is None else max(height - FRAME_HEIGHT, 0)
    padded = [*body[:rows], *[[]] * (rows - len(body))]
    opening, closing = Segment("│ ", palette.BORDER), Segment(" │", palette.BORDER)
    return [
        _edge("╭", title, "╮", width),
        *([opening, *fit(line, width - FRAME_WIDTH), closing] for line in padded),
        _edge("╰", footer, "╯", width),
    ]


def heading(text: str, detail: str = "") -> Line:
    return [Segment(text, palette.STRONG), *([Segment(f" · {detail}", palette.MUTED)] if detail else [])]


def message(text: str, width: int, height: int, title: str, style: Style, advice: str = "") -> list[Line]:
    """A box that says why it has nothing to show."""
    inner = width - FRAME_WIDTH
    body = wrap(text, min(inner, 72), style) + ([[], *wrap(advice, min(inner, 72), palette.MUTED)] if advice else [])
    centred = [[Segment(" " * ((inner - width_of(line)) // 2)), *line] for line in body]
    return frame([*[[]] * ((height - FRAME_HEIGHT - len(body)) // 2), *centred], width, height, heading(title))


def page_start(index: int, size: int, total: int) -> int:
    """The first row of the page that has `index`. Whole pages turn, so that most moves redraw two rows."""
    return max(0, min(index // max(size, 1) * size, total - size))


def _edge(start: str, label: Line | None, end: str, width: int) -> Line:
    if not label or width < 8:
        return [Segment(start + "─" * (width - 2) + end, palette.BORDER)]
    label = shorten(label, width - 6)
    # On its own, the rule isn't sent again when the label's length changes.
    after = (" ", "─" * (width - 5 - width_of(label)), end)
    return [Segment(f"{start}─ ", palette.BORDER), *label, *(Segment(part, palette.BORDER) for part in after if part)]


def refoot(panel: list[Line], footer: Line) -> list[Line]:
    """The same box with another footer."""
    return [*panel[:-1], _edge("╰", footer, "╯", width_of(panel[-1]))]


def retitle(panel: list[Line], title: Line) -> list[Line]:
    return [_edge("╭", title, "╮", width_of(panel[0])), *panel[1:]]


def index_among(position: int | None, first: int, count: int) -> int | None:
    """Where a position is among the `count` that are drawn from `first` on, if it is."""
    return position - first if position is not None and 0 <= position - first < count else None
