"""The prompt, from the command line or a file."""

import sys
from pathlib import Path

from explorer.cli import options as o
from explorer.errors import MAX_CHARACTERS, ExplorerError, check_text
from explorer.records.questions import Form, Prompt
from explorer.tokenizing.prompts import heads_of


def prompt_from(
    text: o.Text = None,
    *,
    file: o.File = None,
    messages: o.Messages = None,
    ids: o.Ids = None,
    pair: o.Pair = None,
    decoder_text: o.DecoderText = None,
    chat: o.Chat = False,
    bos: o.Bos = False,
    no_special_tokens: o.NoSpecialTokens = False,
    ablate: o.Ablate = "",
) -> tuple[Prompt, bool]:
    """Also says whether any text was given."""
    sources = {"a TEXT": text, "--file": file, "--messages": messages, "--ids": ids}
    if len(given := [name for name, source in sources.items() if source is not None]) > 1:
        raise ExplorerError(f"There is both {given[0]} and {given[1]}. Give one of them.")
    if chat and ids is not None:
        raise ExplorerError("Ids go in as they are, so --chat can't apply. Leave one of them out.")
    form: Form = "messages" if messages else "ids" if ids is not None else "chat" if chat else "text"
    source = read_text(path) if (path := file or messages) else text if ids is None else ids
    prompt = Prompt(
        (source and check_text(source)) or "",
        form,
        (pair and check_text(pair)) or None,
        bos,
        not no_special_tokens,
        (decoder_text and check_text(decoder_text)) or None,
        off=heads_of(ablate),
    )
    return prompt, bool(given)


def read_text(file: Path) -> str:
    """The same text as if typed: no byte-order mark, no CRLF, and no editor's final newline."""
    source, name = (sys.stdin.fileno(), "Standard input") if str(file) == "-" else (file, str(file))
    try:
        with open(source, encoding="utf-8-sig", closefd=isinstance(source, Path)) as stream:
            return stream.read(MAX_CHARACTERS + 2).removesuffix("\n")
    except UnicodeDecodeError as error:
        raise ExplorerError(f"{name} isn't UTF-8 text. Save it as UTF-8, or convert it with iconv.") from error
    except OSError as error:
        raise ExplorerError(f"Can't read {name}: {error.strerror}. Check the path.") from error
