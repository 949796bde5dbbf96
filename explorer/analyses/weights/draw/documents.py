"""Long pages about a model: a class's source, the config and the load report."""

from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from explorer.analyses.weights.question import SourceCode
from explorer.drawing import palette, text
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, frame, heading, left, note_lines, wrap
from explorer.records.model import Setting, Settings
from explorer.records.report import LoadReport, SpecialToken

_MOST_NAMES = 200


class Document(NamedTuple):
    title: Line
    lines: list[Line]
    start: int = 0
    """The line that it opens at."""
    footer: str = ""


def last_top(document: Document, height: int) -> int:
    return max(len(document.lines) - (height - FRAME_HEIGHT), 0)


def document_panel(document: Document, width: int, height: int, top: int) -> list[Line]:
    shown = document.lines[top : top + height - FRAME_HEIGHT]
    place = f"{top + 1}–{top + len(shown)} of {len(document.lines)}" if len(shown) < len(document.lines) else ""
    footer = text.dotted(place, document.footer)
    return frame(shown, width, height, document.title, [Segment(footer, palette.MUTED)] if footer else None)


@lru_cache(maxsize=1)
def source_document(record: SourceCode, width: int) -> Document:
    from pygments.lexers.python import PythonLexer
    from pygments.token import Token

    styles = {
        Token.Keyword: palette.ACCENT,
        Token.Operator.Word: palette.ACCENT,
        Token.Comment: palette.MUTED,
        Token.String: palette.MUTED,
        Token.Number: palette.WARNING,
        Token.Name.Function: palette.STRONG,
        Token.Name.Class: palette.STRONG,
        Token.Name.Decorator: palette.BAR,
    }
    code: list[Line] = [[]]
    for _, kind, piece in PythonLexer().get_tokens_unprocessed("\n".join(map(text.visible, record.lines))):
        style = next((styles[family] for family in styles if kind in family), palette.PLAIN)
        first, *rest = piece.split("\n")
        code[-1].append(Segment(first, style))
        code += [[Segment(part, style)] for part in rest]

    digits = len(str(record.first_line + len(code)))
    room = max(width - FRAME_WIDTH - digits - 1, 1)
    lines, start = note_lines(record.notes, width - FRAME_WIDTH), 0
    for index, line in enumerate(code):
        start = len(lines) if index == record.forward else start
        cuts = range(room, Segment.get_line_length(line) + room, room)
        for part, segments in enumerate(list(Segment.divide(Segment.simplify(line), cuts)) or [[]]):
            number = "" if part else record.first_line + index
            lines.append([Segment(f"{number:>{digits}} ", palette.MUTED), *segments])
    file = record.file.rpartition("site-packages/")[2]
    return Document(heading(text.visible(record.class_name), "source"), lines, start, text.visible(file))


@lru_cache(maxsize=1)
def settings_document(record: Settings, width: int) -> Document:
    inner = width - FRAME_WIDTH
    keys = min(max((len(setting.key) for setting in record.config + record.generation), default=0) + 2, inner // 2)

    def lines_of(setting: Setting) -> list[Line]:
        changed = setting.default is not None
        value = wrap(setting.value, inner - keys - 2, palette.CHOSEN if changed else palette.PLAIN)
        if changed:
            value[-1] = [*value[-1], Segment(f"  default {text.visible(setting.default or '')}", palette.MUTED)]
        name = [Segment("● " if changed else "  ", palette.ACCENT), Segment(left(text.visible(setting.key), keys))]
        return [[*(name if index == 0 else [Segment(" " * (keys + 2))]), *line] for index, line in enumerate(value)]

    lines = note_lines(record.notes, inner) + [line for setting in record.config for line in lines_of(setting)]
    lines += [[], [Segment("generation config", palette.STRONG)]]
    lines += [line for setting in record.generation for line in lines_of(setting)] or [
        [Segment("  none", palette.MUTED)]
    ]
    return Document(heading("config"), lines, footer="● differs from the class's default")


@lru_cache(maxsize=1)
def report_document(record: LoadReport, width: int) -> Document:
    inner = width - FRAME_WIDTH
    lines = [line for note in record.notes for line in wrap(note, inner)]

    def section(title: str, meaning: str, items: tuple[str, ...] | list[str], style: Style = palette.WARNING) -> None:
        lines.extend([[]] if lines else [])
        lines.append(
            [Segment(title, palette.STRONG), Segment(f"  {len(items) or 'none'}", style if items else palette.MUTED)]
        )
        if items:
            lines.extend(wrap(meaning, inner, palette.MUTED))
            lines.extend([Segment("  "), *line] for item in items[:_MOST_NAMES] for line in wrap(item, inner - 2))
            lines.extend(
                [[Segment(f"  and {len(items) - _MOST_NAMES:,} more", palette.MUTED)]]
                if len(items) > _MOST_NAMES
                else []
            )

    if record.loaded:
        section(
            "Random parameters", "The checkpoint lacks these. Results that depend on them mean nothing.", record.random
        )
        section(
            "Stored but unused",
            "The files hold these, and this class has no place for them.",
            record.unused,
            palette.PLAIN,
        )
        section("The loader's warnings", "What transformers said while it loaded the weights.", record.warnings)
    else:
        lines += wrap("The weights haven't loaded, so nothing is known about them yet.", inner, palette.MUTED)
    if adapter := record.adapter:
        section("Adapter tensors unmatched", "The base model has no place for these.", adapter.unmatched)
        section("Adapter tensors absent", "Its config calls for these, and its file lacks them.", adapter.absent)
        section("Adapter tensors all zero", "These are as training starts them, and add nothing.", adapter.all_zero)
        section("Adapter tensors applied", "These are part of the model that runs.", adapter.applied, palette.PLAIN)
    for token in record.special_tokens:
        lines += [[], *_special_token(token)]
    return Document(heading("load report"), lines)


def report_summary(record: LoadReport) -> str:
    """What in the report is worth a look, or nothing."""
    parts = [text.counted(len(record.unused), "unused tensor")] if record.unused else []
    if record.warnings:
        parts.append(text.counted(len(record.warnings), "warning"))
    parts += [f"{token.role} disagrees" for token in record.special_tokens if not token.agreed]
    return ", ".join(parts)


def _special_token(token: SpecialToken) -> list[Line]:
    verdict = Segment("") if token.agreed else Segment("  these disagree", palette.WARNING)
    lines = [[Segment(token.role, palette.STRONG), verdict]]
    for who, ids in token.ids.items():
        named = ", ".join(f"{id} {text.token(token.labels[id])}" for id in ids)
        lines.append([Segment(f"  {who:<19}", palette.MUTED), Segment(named or "–", None if ids else palette.MUTED)])
    return lines
