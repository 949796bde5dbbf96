"""The prompt, from the command line or a file."""

import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from msgspec import structs

from explorer.cli import options as o
from explorer.errors import MAX_CHARACTERS, ExplorerError, check_text
from explorer.inputs.given_ids import parse_numbers
from explorer.records.inputs import Form, Given, Prompt
from explorer.records.options import File
from explorer.records.sites import ablations_of

_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
_CONVERT = "Save it as UTF-8, or convert it with iconv."


@dataclass(frozen=True)
class TextOptions:
    given: Given
    """Without its text."""
    source: str | Path | None

    def with_text(self, text: str, **changes: Any) -> Given:
        return structs.replace(self.given, prompt=structs.replace(self.given.prompt, text=text, **changes))

    def read(self) -> Given:
        """Its text may be empty."""
        text = read_text(self.source) if isinstance(self.source, Path) else self.source
        return self.with_text((text and check_text(text)) or "")

    def required(self) -> Given:
        self._check_given()
        check_text((given := self.read()).prompt.text)
        return given

    def lines(self) -> Iterator[tuple[int, Given]]:
        """Numbered, without the blank ones, and read as they are needed. Each is still to be checked."""
        self._check_given()
        lines = _lines_of(self.source) if isinstance(self.source, Path) else (self.source or "").split("\n")
        return ((at, self.with_text(line)) for at, line in enumerate(lines, 1) if line.strip())

    def is_read_from(self, output: Path | int) -> bool:
        """Whether a path or a descriptor is the very file that has the texts, under whatever name."""
        if not isinstance(self.source, Path):
            return False
        with suppress(OSError):
            own = os.fstat(sys.stdin.fileno()) if str(self.source) == "-" else self.source.stat()
            return stat.S_ISREG(own.st_mode) and os.path.samestat(own, os.stat(output))  # noqa: PTH116
        return False

    def _check_given(self) -> None:
        if self.source is None:
            raise ExplorerError(
                "There is no text. Give it after the model, in quotes, or use --file, --messages or --ids."
            )


def text_from(
    text: o.Text = None,
    *,
    file: o.File = None,
    messages: o.Messages = None,
    ids: o.Ids = None,
    mask: o.Mask = None,
    pair: o.Pair = None,
    decoder_text: o.DecoderText = None,
    continuation: o.Continuation = "",
    chat: o.Chat = False,
    bos: o.Bos = False,
    no_special_tokens: o.NoSpecialTokens = False,
    ablate: o.Ablate = "",
    truncate: o.Truncate = False,
) -> TextOptions:
    if mask is not None:
        if ids is None:
            raise ExplorerError("--mask is the attention mask of --ids. Give the ids too.")
        ids = json.dumps({"input_ids": parse_numbers(ids, "id"), "attention_mask": parse_numbers(mask, "mask value")})
    sources = {"a TEXT": text, "--file": file, "--messages": messages, "--ids": ids}
    if len(given := [name for name, source in sources.items() if source is not None]) > 1:
        raise ExplorerError(f"There is both {given[0]} and {given[1]}. Give one of them.")
    if file is not None and file.suffix.lower() in _TABLES:
        raise ExplorerError(
            f"{file} is a table, and --file would take its header and labels for text. Give it as --data, to "
            "explorer evaluate or the app. To read it as text all the same, pipe it to --file -."
        )
    if chat and ids is not None:
        raise ExplorerError("Ids go in as they are, so --chat can't apply. Leave one of them out.")
    if not all(id.isdecimal() and len(id) < 10 for id in continuation.replace(",", " ").split()):
        raise ExplorerError("--continuation takes token ids, such as 464,412.")
    form: Form = "messages" if messages else "ids" if ids is not None else "chat" if chat else "text"
    options = Prompt(
        "",
        form,
        (pair and check_text(pair)) or None,
        bos,
        not no_special_tokens,
        (decoder_text and check_text(decoder_text)) or None,
        tuple(map(int, continuation.replace(",", " ").split())),
    )
    return TextOptions(
        Given(options, "cut" if truncate else "refuse", ablations_of(ablate)), sources[given[0]] if given else None
    )


def read_text(file: Path) -> str:
    """The same text as if typed: no byte-order mark, no CRLF, and no editor's final newline."""
    with _opened(file, "strict") as stream:
        return _without_nul(stream.read(MAX_CHARACTERS + 2), file).removesuffix("\n")


def read_file(file: Path) -> File:
    if len(content := read_text(file)) > MAX_CHARACTERS:
        raise ExplorerError(f"{file} has more than {MAX_CHARACTERS:,} characters, which is the limit. Shorten it.")
    return File(str(file), "-" if str(file) == "-" else str(file.absolute()), content)


def _without_nul(text: str, file: Path) -> str:
    """Without a byte-order mark, English in UTF-16 is valid UTF-8 with a NUL beside each letter."""
    if "\0" in text:
        raise ExplorerError(f"{_name(file)} isn't UTF-8 text: it has NUL bytes, as UTF-16 does. {_CONVERT}")
    return text


def _name(file: Path) -> str:
    return "Standard input" if str(file) == "-" else str(file)


def _lines_of(file: Path) -> Iterator[str]:
    """A line that isn't UTF-8 is passed on with its bytes marked, so that it fails alone."""
    with _opened(file, "surrogateescape") as stream:
        is_first = True
        while line := stream.readline(MAX_CHARACTERS + 2):
            if is_first:  # in UTF-16, each later line would pass for a text
                _without_nul(line, file)
            if len(line) > MAX_CHARACTERS + 1:
                raise ExplorerError(
                    f"A line of {file} has more than {MAX_CHARACTERS:,} characters, which is the limit."
                )
            is_first = is_first and not line.strip()
            yield line.removesuffix("\n")


@contextmanager
def _opened(file: Path, errors: str) -> Iterator[TextIO]:
    source, name = sys.stdin.fileno() if str(file) == "-" else file, _name(file)
    try:
        with open(source, encoding="utf-8-sig", errors=errors, closefd=isinstance(source, Path)) as stream:
            yield stream
    except UnicodeError as error:
        raise ExplorerError(f"{name} isn't UTF-8 text: it may be UTF-16, or a code page. {_CONVERT}") from error
    except OSError as error:
        raise ExplorerError(f"Can't read {name}: {error.strerror}. Check the path.") from error
