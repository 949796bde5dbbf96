"""Files as people save them give the rows of a clean one."""

import json

import duckdb
import pytest

from explorer.errors import ExplorerError
from explorer.inputs.data.columns import Wanted
from explorer.inputs.data.files import examples_in
from explorer.records.data import Columns, Problem

ROWS = [("good, and long", "1"), ("'tis the dogs'", "0"), ('#1; a "film"', "1")]
CLEAN = 'text,label\n"good, and long",1\n\'tis the dogs\',0\n"#1; a ""film""",1\n'
OBJECTS = [{"text": text, "label": int(label)} for text, label in ROWS]
LINES = "".join(json.dumps(one) + "\n" for one in OBJECTS)
SAME = {
    "clean.csv": CLEAN,
    "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": 'sep=;\nText;Label\ngood, and long;1\n\'tis the dogs\';0\n"#1; a ""film""";1',
    "title.csv": f"Review\nFilms, of March\n,\n\n{CLEAN}",
    "empty rows.csv": CLEAN.replace("\n", "\n\n,\n"),
    "spaced.csv": 'label, text\n1, "good, and long"\n0, \'tis the dogs\'\n1, "#1; a ""film"""\n',
    "two files joined.csv": CLEAN.replace(",0\n", ",0\ntext,label\n"),
    "unquoted.tsv": "id\tsentence\tlabel\n" + "".join(f"7\t{text}\t{label}\n" for text, label in ROWS),
    "list.json": json.dumps(OBJECTS, indent=2),
    "lines.json": LINES,
    "lines.jsonl": LINES.replace("\n", "\n\n"),
}


@pytest.fixture
def read(tmp_path):
    def read_file(name, content=None, **wanted):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with examples_in(tmp_path / name, Wanted("labelled", **wanted)) as (columns, examples):
            return columns, list(examples)

    return read_file


@pytest.mark.parametrize("name", SAME)
def test_it_gives_the_clean_files_rows(name, read):
    assert [(one.text, one.label) for one in read(name, SAME[name])[1]] == ROWS


def test_parquet_whatever_its_name(read, tmp_path):
    (tmp_path / "rows.jsonl").write_text(LINES)
    duckdb.read_json(str(tmp_path / "rows.jsonl")).write_parquet(str(tmp_path / "part[1].parquet"))
    assert [(one.text, one.label) for one in read("part[1].parquet")[1]] == ROWS


def test_commas_and_quotes_are_text_in_lines_and_in_one_column(read):
    texts = ["Hello, world", '"Great" film', "a;b"]
    assert [one.text for one in read("a.txt", "\n\n".join(texts))[1]] == texts
    assert [one.text for one in read("a.csv", "\n".join(["text", *texts]))[1]] == texts


def test_a_broken_row_is_named_by_its_line_and_costs_no_other(read):
    content = 'text,label\n"two\nlines",1\n"never closed,0\nfine,1\none, too many,0\n,1\n"last",0\n'
    examples = read("a.csv", content)[1]
    assert [one.line for one in examples if isinstance(one, Problem)] == [4, 6, 7]
    assert [one.text for one in examples if not isinstance(one, Problem)] == ["two\nlines", "fine", "last"]
    assert [type(one) is Problem for one in read("a.jsonl", '{"text": "a"}\n{oops\n3\n"b"\n')[1]] == [0, 1, 1, 0]


def test_obvious_columns_are_found_and_others_can_be_named(read):
    assert read("a.csv", "idx,premise,hypothesis,label\n")[0] == Columns("premise", "hypothesis", "label")
    assert read("a.csv", "My films\nStars,Body\n1,a\n", text="body", label="stars")[0] == Columns("Body", None, "Stars")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "My films\nstars;body\n1;a, b\n2;c\n", "--text-column. Its columns are 'stars', 'body'"),
        ("a.csv", "prompt,text\na,b\n", "--text-column"),
        ("a.csv", "text,class,sentiment\na,1,0\n", "--label-column"),
        ("a.csv", "A film\nAnother film\n", "Is 'A film' the header"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-16"),
        ("a.csv", "", "no rows"),
        ("a.json", '{\n"data": []}', "neither a JSON list"),
        ("a.parquet", CLEAN, "as Parquet"),
        ("a.xlsx", "PK", "Save it as CSV"),
        ("missing.csv", None, "No such file"),
    ],
)
def test_what_is_ambiguous_or_unreadable_says_why(name, content, message, read):
    with pytest.raises(ExplorerError, match=message):
        read(name, content)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", ",text,label\n0,I left.,statement\n1,Why?,question\n2,Go,command\n", ["I left.", "Why?", "Go"]),
        ("a.tsv", "text\tlabel\nLike, comment, subscribe\t1\nok\t0\n", ["Like, comment, subscribe", "ok"]),
        ("a.csv", "text\nLike, comment, subscribe\nok\n", ["Like, comment, subscribe", "ok"]),
        ("a.tsv", 'text\tlabel\n"It starts\t1\nfine\t0\nand ends"\t0\n', ['"It starts', "fine", 'and ends"']),
        ("a.tsv", 'text\tlabel\n"two\nlines"\t1\n', ["two\nlines"]),
        ("a.json", (json.dumps({"text": "a " * 3000}) + "\n") * 2, ["a " * 3000] * 2),
    ],
    ids=range(6),
)
def test_a_row_isnt_taken_for_the_header_or_joined_to_another(name, content, texts, read):
    assert [one.text for one in read(name, content)[1]] == texts


def test_what_could_be_misread_isnt_read(read):
    with pytest.raises(ExplorerError, match="Its columns are 'body', 'type'"):
        read("a.csv", "body,type\nNice,comment\nHello,post\n")
    with pytest.raises(ExplorerError, match="too long for a CSV"):
        read("a.csv", 'text\n"' + "a long line\n" * 20_000 + '"\n')
    assert "is a list" in read("a.jsonl", '{"text": "who", "label": ["John", "Mary"]}')[1][0].message
    assert read("a.csv", "premise,hypothesis\n", text="premise")[0].pair == "hypothesis"
