"""The tokens above the tabs, shaded by the cursor's attention. A decoder's text goes under the encoder's."""

from explorer.analyses.attention.draw.shaded import shading
from explorer.analyses.attention.question import AttentionOptions
from explorer.analyses.attention.view.place import MatrixCursor
from explorer.drawing import palette
from explorer.drawing.lines import Line
from explorer.drawing.strip import NAME_WIDTH, both_texts, flow_of, token_strip
from explorer.records.tokens import Encoding


def shaded_strip(place: MatrixCursor, tokens: Encoding, width: int, lines: int, colours: str | None) -> list[Line]:
    scene, links, kind = place.scene, place.links, place.shape.kind
    cursor = place.around(scene.cursor, place.own_side)
    chosen = None if links is None or place.chosen is None else links.chosen(place.chosen)
    shade = (
        shading(links, place.other_side, scene.options(AttentionOptions).without_sink, colours, chosen)
        if links
        else None
    )
    if kind in (None, "encoder"):
        return token_strip(tokens, width).page(cursor, lines, shade)

    encoder, decoder = token_strip(tokens, width - NAME_WIDTH), flow_of(place.shape.queries, width - NAME_WIDTH)
    lines = max(lines - 1, 1)
    if kind == "decoder":
        above = encoder.page(range(scene.position, scene.position), lines)
        below = decoder.page(cursor, lines, shade)
    else:
        own, other = (encoder, decoder) if place.incoming else (decoder, encoder)
        at = place.other or 0
        pages = own.page(cursor, lines, lambda _: palette.PLAIN), other.page(range(at, at), lines, shade)
        above, below = pages if place.incoming else pages[::-1]
    return both_texts(above, below)
