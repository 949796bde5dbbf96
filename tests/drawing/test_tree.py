from rich.segment import Segment

from explorer.analyses.weights.draw.tree import tree_panel
from explorer.drawing import palette
from explorer.drawing.bars import column_chart
from explorer.drawing.outline import Outline
from explorer.records.model import TensorInfo, Tree
from tests.support.programs import plain

TENSORS = [TensorInfo("wte.weight", (10, 4), "float32")]
TENSORS += [TensorInfo(f"h.{layer}.mlp.weight", (4, 8 if layer == 5 else 2), "float32") for layer in range(6)]
TREE = Tree("Net", 112, TENSORS, tied={"head.weight": "wte.weight"})


def test_repeats_fold_but_a_block_that_differs_stays_open_and_tied_weights_count_once():
    lines = plain(tree_panel(TREE, Outline(TREE).unfold(), 76))[2:-1]
    assert [" ".join(line[2:-2].split()) for line in lines] == [
        "▾ Net 112",
        "├ ▸ wte float32 10×4 40",
        "├ ▾ h ×6 72",
        "│ ├ ▾ 0 8",
        "│ │ └ ▸ mlp float32 4×2 8",
        "│ ├ ▸ 1–4 4 more alike 32",
        "│ └ ▾ 5 32",
        "│ └ ▸ mlp float32 4×8 32",
        "└ ▸ head float32 10×4 tied",
    ]


def test_tied_weights_name_each_other():
    nodes = Outline(TREE).nodes
    assert (nodes["wte.weight"].twins, nodes["head.weight"].twins) == (("head.weight",), ("wte.weight",))


def test_a_search_needs_every_word_and_reaches_into_folds():
    assert [node.path for node in Outline(TREE).search("WEIGHT h.3")] == ["h.3.mlp.weight"]


def test_columns_are_as_tall_as_their_values():
    lines = column_chart([4, 2, 0, 1], 12, 5, ("a", "d"), marked=1)
    assert [line.rstrip() for line in plain(lines)] == [
        "      4 █",
        "        █",
        "        ██",
        "      0 ██ █",
        "        a  d",
    ]
    assert Segment("█", palette.ACCENT) in lines[2]


def test_a_single_outlier_shows_in_a_histogram():
    assert plain(column_chart([10**6, 0, 1], 11, 4, ("", ""), logarithmic=True))[2] == "      0 █ █"
