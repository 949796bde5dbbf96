from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.color import ColorSystem
from rich.segment import Segment

import explorer
from explorer.analyses.attention.draw.arithmetic import arithmetic_panel
from explorer.analyses.attention.draw.bars import bars_panel
from explorer.analyses.attention.draw.grid import grid_panel, tiling
from explorer.analyses.attention.draw.links import links_of
from explorer.analyses.attention.draw.map import Cell, map_panel
from explorer.analyses.attention.draw.shaded import shading, text_panel
from explorer.analyses.attention.draw.table import table_panel
from explorer.analyses.attention.results import MASKED, Attention, AttentionMap, HeadId, Order
from explorer.analyses.tokens.draw.token_table import token_table
from explorer.analyses.tokens.draw.tokens import steps_panel
from explorer.analyses.tokens.draw.word import word_panel
from explorer.drawing import heatmap, palette, text
from explorer.drawing.bars import bar_chart
from explorer.drawing.curves import Curve, Scale, line_chart
from explorer.drawing.flow import Flow
from explorer.drawing.matrix import resolution
from explorer.inputs.steps import steps_of
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt
from explorer.records.positions import Side
from explorer.records.token_steps import inside_word
from explorer.runtime.jobs import finished
from tests.support import tiny
from tests.support.programs import plain

READER = Tokenizer(tiny.byte_level_tokenizer(), None)
AWKWARD = ["안녕하세요", "👩‍👩‍👧", "\x1b[2J", "\n", "\u0301", "[MASK]", "a" * 90, ""]


def axes(labels, positions):
    keys = {"key_positions": list(range(len(labels))), "key_labels": labels}
    return {"layer": 0, "head": 0, "positions": positions, "query_labels": [labels[at] for at in positions], **keys}


def map_of(labels, cells):
    return AttentionMap(**axes(labels, list(range(len(labels)))), cells=cells, ends=(len(labels), len(labels)))


def row_of(labels, query, weights, masked, notes=()):
    texts = {"queries": [labels[query]], "keys": labels}
    return links_of(Attention(**axes(labels, [query]), **texts, weights=weights, masked=masked, notes=notes))


def test_bars_are_as_long_as_their_values():
    rows = [[Segment(label)] for label in ("a ", "b ", "c ", "d ")]
    assert [line.rstrip() for line in plain(bar_chart(rows, [1, 0.5, 0.11, 0.01], 1, 22, None, None))] == [
        "a ▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇▇",
        "b ▇▇▇▇▇▇▇▇▇▇",
        "c ▇▇",
        "d",
        "  ┬─────────┬────────┬",
        "  0        0.5       1",
    ]


def test_a_heatmap_tells_masked_from_zero_without_colour():
    cells = np.array([[1, MASKED, MASKED], [0.25, 0, MASKED], [0.06, 0.56, np.nan]])
    assert plain(heatmap.paint(cells, [0, 0, 1, 1, 2, 2], 2, None)) == ["██    ", "▒▒··  ", "░░▓▓!!"]


def test_half_blocks_carry_two_rows():
    ((segment,),) = heatmap.paint(np.array([[1.0], [0.0]]), [0, 1], 1, "truecolor")
    ramp = palette.ramp("truecolor")
    assert (segment.text, segment.style.color, segment.style.bgcolor) == ("▀", ramp[-1], ramp[0])


def test_the_ramp_keeps_its_order_and_ten_steps_in_256_colours():
    shown = [colour.downgrade(ColorSystem.EIGHT_BIT).get_truecolor() for colour in palette.ramp("256")]
    assert len(set(shown)) == 10
    assert all(palette.brightness(a) <= palette.brightness(b) for a, b in pairwise(shown))


def test_each_label_stands_at_its_own_row_and_column():
    record = map_of(["one", " two", " six"], np.array([[1, MASKED, MASKED], [0, 0, 1], [0, 1, 0]]))
    assert [line[2:-2].rstrip() for line in plain(map_panel(record, 32, 6, None))[1:-1]] == [
        "    one 0 ██████",
        "   ·two 1 ············██████",
        "   ·six 2 ······██████······",
        "           one   ·two  ·six",
    ]


def test_the_bars_leave_out_masked_keys_and_rank_the_rest():
    weights, masked = np.array([[0.2, 0.8, 0.0]]), np.array([[False, False, True]])
    record = row_of(list("abc"), 1, weights, masked)
    rows = [line.split()[1:4] for line in plain(bars_panel(record, 40))[1:-3]]
    assert rows == [["b", "1", "0.8000"], ["a", "0", "0.2000"]]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.integers(1, 400), st.integers(24, 250), st.integers(5, 70), st.randoms(use_true_random=False))
def test_every_panel_fills_its_room_exactly(length, width, height, random):
    labels = [AWKWARD[at % len(AWKWARD)] for at in range(length)]
    query, key = random.randrange(length), random.randrange(length)
    cells = map_of(labels, np.full(resolution(length, width, height), 0.5))
    weights = np.full((1, length), 1 / length)
    row = row_of(labels, query, weights, weights < 0, notes=("A note.",))
    tokens = tiny.steps(READER, Prompt("".join(labels[:20])))
    position = query % len(tokens.tokens)
    for panel in (
        map_panel(cells, width, height, "truecolor", Cell(query, key, "a → b 0.5")),
        bars_panel(row, width, height, key),
        steps_panel(tokens, width, height, position),
        token_table(tokens, width, height, position),
        word_panel(inside_word(tokens, position), width, height, 0),
    ):
        assert [cell_len(line) for line in plain(panel)] == [width] * height
        assert all(line.isprintable() for line in plain(panel))


def test_the_cursors_token_is_marked_in_every_step():
    record = tiny.steps(Tokenizer(tiny.wordpiece_tokenizer(), None), Prompt("The SHOPS"))
    segments = [segment for line in steps_panel(record, 80, 40, position=2) for segment in line]
    marked = [segment.text.strip() for segment in segments if segment.style == palette.CURSOR]
    assert marked == ["SHOP", "shop", "shops", "shop", "shop", str(record.tokens[2].id), "0", "1", "shop"]


def test_a_flow_turns_to_the_cursors_page():
    flow = Flow(["aa", "bb", "cc", "dd", "ee"], lambda _: palette.PLAIN, width=9)
    pages = [plain(flow.page(range(at, at + 1), 1)) for at in (1, 2, 4)]
    assert pages == [["  aa bb ›"], ["‹ cc dd ›"], ["‹ dd ee"]]


@pytest.mark.parametrize(
    ("label", "shown"),
    [
        (" a\n\t", "·a↵→"),
        ("\x1b\x9b", "␛‹U+009B›"),
        ("\u202e", "‹U+202E›"),
        ("\u0301", "◌\u0301"),
        ("", "∅"),
        ("❤\ufe0f", "❤‹U+FE0F›"),
    ],
)
def test_invisible_characters_are_shown(label, shown):
    assert text.token(label) == shown


@pytest.mark.parametrize(
    ("number", "shown"), [(999, "999"), (999_700, "1M"), (124_439_808, "124M"), (7_240_000_000, "7.24B")]
)
def test_counts_are_rounded(number, shown):
    assert text.count(number) == shown


def test_a_tiny_weight_doesnt_look_like_zero():
    assert (text.fraction(3e-7), text.fraction(0.0)) == ("3e-07", "0.0000")


@pytest.mark.parametrize("start", [0, 8, 16])
def test_tokens_past_the_limit_are_marked_in_a_stretch_as_long_as_the_limit(start):
    reader, prompt = Tokenizer(tiny.wordpiece_tokenizer(), 8), Prompt("john gave " * 20)

    def marked(record, position):
        return "not run" in "".join(segment.text for segment in steps_panel(record, 100, position=position)[-1])

    stretch = steps_of(reader).stretch(reader.read(prompt, "cut"), start, start + 8)
    assert [at for at in range(start, start + 8) if marked(stretch, at)] == list(range(max(start, 7), start + 8))
    assert not any(marked(tiny.steps(reader, prompt, "cut"), at) for at in range(8))


@pytest.fixture(scope="module")
def answers():
    model = explorer.load(tiny.model("gemma2"), tiny.byte_level_tokenizer())
    return [tiny.attention_of(model.run(text)) for text in ("a", "".join(AWKWARD[:6]))]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(24, 250), st.integers(5, 70), st.randoms(use_true_random=False))
def test_every_page_of_attention_fills_its_room_exactly(answers, width, height, random):
    attending, colours = random.choice(answers), random.choice(["truecolor", "256", None])
    shape, cursor = attending.shape, (random.randrange(4), random.randrange(5))
    query, key = (random.randrange(len(shape.keys.labels)) for _ in range(2))
    tiles = tiling(shape.heads, width, height, random.randrange(3))
    links = links_of(finished(attending.weights(HeadId(0, 0), query, None)))
    for panel in (
        grid_panel(finished(attending.thumbnails(tiles.resolution)), tiles, width, height, colours, cursor, True),
        table_panel(finished(attending.heads(query, key)), Order("induction"), width, height, colours, cursor),
        arithmetic_panel(attending.arithmetic(1, 1, query, key), width, height, colours),
        text_panel(links, shape.keys, width, height, colours, range(query, query + 1), True, key),
    ):
        assert [cell_len(line) for line in plain(panel)] == [width] * height
        assert all(line.isprintable() for line in plain(panel))


def test_the_text_is_shaded_by_weight_and_tells_masked_from_zero():
    links = row_of(list("abcd"), 2, np.array([[0.75, 0, 0.25, 0]]), np.array([[False, False, False, True]]))
    side, ramp = Side(list("abcd"), [0, 1, 2, 3]), palette.ramp("truecolor")
    plainly, rescaled = (list(map(shading(links, side, flag, "truecolor", None), range(4))) for flag in (False, True))
    assert [style.bgcolor for style in plainly] == [ramp[24], None, ramp[16], None]
    assert plainly[1] != plainly[3] == palette.MUTED
    assert rescaled[2].bgcolor == ramp[-1]


def test_a_curve_goes_through_its_points_and_a_single_peak_survives_pooling():
    def drawn(values):
        lines = plain(line_chart([], [Curve(values, palette.ACCENT)], Scale(0, 1), 17, 5, ("a", "z")))
        return [[x for x, glyph in enumerate(line[7:]) if glyph != " "] for line in lines[1:-1]]

    assert drawn((0.5, 0.5)) == [[], list(range(10)), []]
    assert drawn((0, 1))[0][-1] == 9 and drawn((0, 1))[2][0] == 0
    assert drawn(tuple(float(at == 760) for at in range(1000)))[0] == [7]
