"""Two models' parameters by part, and their configs."""

import json
from collections.abc import Sequence

from rich.segment import Segment

from explorer.analyses.compare.results import Setting, Share
from explorer.drawing import palette, text
from explorer.drawing.bars import AXIS_HEIGHT, signed_chart
from explorer.drawing.lines import FRAME_HEIGHT, FRAME_WIDTH, Line, frame, heading, left, page_start, right, shorten

SIDES = palette.series(0), palette.series(1)

_PART_WIDTH = 21


def names_lines(names: tuple[str, str]) -> list[Line]:
    return [
        [Segment(f"{side}  {text.visible(name)}", style)] for side, name, style in zip("ab", names, SIDES, strict=True)
    ]


def parameters_panel(names: tuple[str, str], shares: Sequence[Share], width: int, height: int | None) -> list[Line]:
    """With a pair of bars for each part, where there is room."""
    inner, total = width - FRAME_WIDTH, Share("all", sum(share.a for share in shares), sum(share.b for share in shares))
    side = max((inner - _PART_WIDTH) // 2, 11)
    table = [
        [
            Segment(" " * _PART_WIDTH),
            *(Segment(left(f"{name:>11}", side), style) for name, style in zip("ab", SIDES, strict=True)),
        ]
    ]
    for share in (*shares, total):
        line, style = (
            [Segment(left(share.part, _PART_WIDTH), palette.STRONG if share is total else palette.PLAIN)],
            palette.STRONG if share is total else palette.PLAIN,
        )
        for count, detail in zip((share.a, share.b), share.details, strict=True):
            figure = right(f"{count:,}" if count < 10**9 else text.count(count), 11) if count else right("–", 11)
            line += [Segment(figure, style), Segment(left(f" {detail}", side - 11), palette.MUTED)]
        table.append(line)
    body = [*names_lines(names), [], *table]
    if height is None or height - FRAME_HEIGHT - len(body) > 2 * len(shares) + AXIS_HEIGHT:
        rows = [[Segment(left(name, _PART_WIDTH), palette.MUTED)] for share in shares for name in (share.part, "")]
        counts = [count for share in shares for count in (share.a, share.b)]
        body += [
            [],
            *signed_chart(
                rows,
                counts,
                (0, max(counts, default=1)),
                inner,
                lambda count: text.count(int(count)),
                SIDES * len(shares),
            ),
        ]
    return frame(body, width, height, heading("parameters by part", "tied weights count once"))


def config_panel(
    differing: Sequence[Setting], same: Sequence[Setting], width: int, height: int | None, selected: int | None = None
) -> list[Line]:
    inner, settings = width - FRAME_WIDTH, [*differing, *same]
    key_width = min(max([10, *(len(setting.key) for setting in settings)]), inner * 2 // 5)
    side = max((inner - key_width - 4) // 2, 1)
    size = len(settings) if height is None else max(height - FRAME_HEIGHT - 1, 1)
    start = page_start(selected or 0, size, len(settings))
    body = [
        [
            Segment(" " * (key_width + 2)),
            *(Segment(f" {left(name, side)}", style) for name, style in zip("ab", SIDES, strict=True)),
        ]
    ]
    for at, setting in enumerate(settings[start : start + size], start):
        differs = at < len(differing)
        key = palette.CURSOR if at == selected else palette.PLAIN if differs else palette.MUTED
        line = [
            Segment("● " if differs else "  ", palette.WARNING),
            Segment(left(text.visible(setting.key), key_width), key),
        ]
        for value, other, style in ((setting.a, "b", SIDES[0]), (setting.b, "a", SIDES[1])):
            shown = "–" if setting.only_in == other else text.visible(json.dumps(value, ensure_ascii=False))
            line.append(Segment(f" {left(shown, side)}", style if differs else palette.MUTED))
        body.append(shorten(line, inner))
    title = heading("config", f"{text.counted(len(differing), 'difference')}" if differing else "no difference")
    return frame(
        body,
        width,
        height,
        title,
        [Segment("–: that config has no such key", palette.MUTED)] if any(s.only_in for s in differing) else None,
    )
