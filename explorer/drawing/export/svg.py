"""Lines as a self-contained SVG. Blocks and dots are shapes and each word has its place, so any font lines up."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from rich.cells import cell_len, split_graphemes
from rich.color import ColorSystem
from rich.style import Style

from explorer.drawing import palette, text
from explorer.drawing.export.data import provenance_json
from explorer.drawing.lines import Line, width_of
from explorer.drawing.themes import recoloured
from explorer.records.base import Provenance
from explorer.records.preferences import Theme

_WIDTH, _HEIGHT, _BASELINE, _MARGIN = 9, 18, 14, 9
_FONT = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15"'
# The top and the bottom of each, in eighths of a cell.
_BLOCKS = {"█": (0, 8), "▀": (0, 4), **{chr(0x2581 + size): (7 - size, 8) for size in range(7)}}
_RULES = {
    "─": "m-4.5 0h9",
    "│": "m0-9v18",
    "╭": "m0 9q0-9 4.5-9",
    "╮": "m0 9q0-9-4.5-9",
    "╰": "m0-9q0 9 4.5 9",
    "╯": "m0-9q0 9-4.5 9",
    "┬": "m-4.5 0h9m-4.5 0v9",
    "┤": "m0-9v18m0-9h-4.5",
    "├": "m0-9v18m0-9h4.5",
    "└": "m0-9v9h4.5",
}
_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))


def svg_of(lines: Iterable[Line], theme: Theme, provenance: Provenance | None = None) -> bytes:
    lines, drawing = list(lines), _Drawing(theme)
    for y, line in enumerate(lines):
        x = 0
        for segment in line:
            drawing.add(segment.text, segment.style, _MARGIN + x * _WIDTH, _MARGIN + y * _HEIGHT)
            x += segment.cell_length
    size = max(map(width_of, lines), default=0) * _WIDTH + 2 * _MARGIN, len(lines) * _HEIGHT + 2 * _MARGIN
    opening, *rest = drawing.elements(*size)
    metadata = [f"<metadata>{escape(provenance_json(provenance))}</metadata>"] if provenance else []
    return "\n".join([opening, *metadata, *rest]).encode()


class _Drawing:
    def __init__(self, theme: Theme) -> None:
        self._theme, self._texts = theme, list[str]()
        self._page = self._colours(palette.PLAIN)[1]
        self._grounds, self._shapes, self._strokes = (defaultdict[str, list[str]](list) for _ in range(3))

    def add(self, content: str, style: Style | None, x: int, y: int) -> None:
        style = style or palette.PLAIN
        colour, ground = self._colours(style)
        if ground != self._page:
            self._grounds[ground].append(_box(x, y, cell_len(content) * _WIDTH, _HEIGHT))
        cells = [text.visible(content[start:end]) for start, end, _ in split_graphemes(content)[0]]
        for shape, group in groupby(cells, lambda cell: cell if _is_shape(cell) else None):
            run = list(group)
            if shape:
                self._draw(shape, len(run), colour, x, y)
            else:
                self._write(run, style, colour, x, y)
            x += sum(map(cell_len, run)) * _WIDTH

    def elements(self, width: int, height: int) -> Iterator[str]:
        yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" {_FONT}>'
        yield f'<rect width="{width}" height="{height}" rx="6" fill="{self._page}"/>'
        for fill, boxes in (*self._grounds.items(), *self._shapes.items()):
            yield f'<path fill="{fill}" shape-rendering="crispEdges" d="{"".join(boxes)}"/>'
        for stroke, paths in self._strokes.items():
            yield f'<path stroke="{stroke}" fill="none" d="{"".join(paths)}"/>'
        yield from (*self._texts, "</svg>\n")

    def _colours(self, style: Style) -> tuple[str, str]:
        shown = recoloured(palette.PAGE + style, self._theme, ColorSystem.TRUECOLOR)
        assert shown.color and shown.bgcolor
        colour, ground = palette.as_hex(shown.color), palette.as_hex(shown.bgcolor)
        return (ground, colour) if style.reverse else (colour, ground)

    def _draw(self, shape: str, count: int, colour: str, x: int, y: int) -> None:
        lefts = range(x, x + count * _WIDTH, _WIDTH)
        if shape in _BLOCKS:
            top, bottom = (y + eighths * _HEIGHT / 8 for eighths in _BLOCKS[shape])
            self._shapes[colour].append(_box(x, top, count * _WIDTH, bottom - top))
        elif shape == "─":
            self._strokes[colour].append(f"M{x} {y + _HEIGHT // 2}h{count * _WIDTH}")
        elif shape in _RULES:
            self._strokes[colour] += (f"M{left + _WIDTH / 2} {y + _HEIGHT // 2}{_RULES[shape]}" for left in lefts)
        else:
            dots = [dot for bit, dot in enumerate(_DOTS) if ord(shape) >> bit & 1]
            self._shapes[colour] += (
                _box(left + 1 + 4.5 * i, y + 1 + 4.5 * j, 2.5, 2.5) for left in lefts for i, j in dots
            )

    def _write(self, cells: list[str], style: Style, colour: str, x: int, y: int) -> None:
        bold = ' font-weight="bold"' if style.bold else ""
        if style.underline or style.strike:
            level = y + (_BASELINE + 2 if style.underline else _HEIGHT // 2)
            self._strokes[colour].append(f"M{x} {level}h{sum(map(cell_len, cells)) * _WIDTH}")
        # Viewers differ on runs of spaces, and fonts on the width of what isn't Latin, so those start a new text.
        for (is_space, _), group in groupby(enumerate(cells), lambda one: (one[1] == " ", one[1] > "ÿ" and one[0] + 1)):
            word = "".join(cell for _, cell in group)
            if not is_space:
                self._texts.append(f'<text x="{x}" y="{y + _BASELINE}" fill="{colour}"{bold}>{escape(word)}</text>')
            x += cell_len(word) * _WIDTH


def _is_shape(cell: str) -> bool:
    return cell in _BLOCKS or cell in _RULES or (len(cell) == 1 and "\u2800" <= cell <= "\u28ff")


def _box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:g} {y:g}h{width:g}v{height:g}h-{width:g}z"
