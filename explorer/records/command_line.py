"""The command that gives a result, or opens the app in a state."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from explorer.errors import ExplorerError
from explorer.records.inputs import Given, ModelSpec, Prompt, Sampling
from explorer.records.sites import names_of


def command_line(
    words: Sequence[str], models: Sequence[ModelSpec], given: Given | None, options: dict[str, Any]
) -> str:
    """For bash or zsh. No text in it can be taken for an option or for the shell's own.

    The `words` come straight after `explorer`. A prompt without a text gives only its options.
    """
    given, piped = given or Given(Prompt(), "refuse"), ""
    prompt, arguments = given.prompt, [model.name for model in models]
    options = _changed(models[0], ModelSpec(models[0].name)) | _of_given(given) | options
    if prompt.form == "messages":
        piped, options["messages"] = f"printf %s {_quoted(prompt.text)} | ", "-"
    elif prompt.form == "ids":
        options["ids"] = prompt.text
    elif prompt.text:
        arguments.append(prompt.text)
    flags = list(_words(options))
    # After --, nothing is an option.
    ordered = [*flags, "--", *arguments] if any(one.startswith("-") for one in arguments) else [*arguments, *flags]
    return f"{piped}explorer {' '.join(map(_quoted, [*words, *ordered]))}"


def sampling_options(sampling: Sampling) -> dict[str, Any]:
    options = _changed(sampling, Sampling())
    if sampling.top_k or sampling.top_p:
        options["temperature"] = sampling.temperature  # or those alone would make it 1
    return options


def check_alike(model: ModelSpec, other: ModelSpec) -> None:
    if not other.name or other != model.beside(other.name):
        raise ExplorerError("No command opens these two models with different options.")


def _changed(given: Struct, usual: Struct) -> dict[str, Any]:
    return {name: value for name, value in structs.asdict(given).items() if value != getattr(usual, name)}


def _of_given(given: Given) -> dict[str, Any]:
    prompt = given.prompt
    options = {
        "chat": prompt.form == "chat",
        "pair": prompt.pair,
        "bos": prompt.bos,
        "no_special_tokens": not prompt.special_tokens,
        "decoder_text": prompt.decoder_text,
        "continuation": ",".join(map(str, prompt.continuation)),
        "ablate": ",".join(names_of(given.edits)),
        "truncate": given.overflow == "cut",
    }
    return {name: value for name, value in options.items() if value}


def _words(options: dict[str, Any]) -> Iterator[str]:
    for name, given in options.items():
        for value in given if isinstance(given, tuple) else [given]:
            flag = f"--{name.replace('_', '-')}"
            yield from [flag] if value is True else [flag, str(value)]


def _quoted(word: str) -> str:
    if "\0" in word:
        raise ExplorerError("The text has a NUL character, which no command line can hold.")
    if word.isprintable():
        return shlex.quote(word)
    # Pasted as they are, control characters would act on the terminal.
    escaped = (
        one
        if one.isprintable() and one not in "\\'!"
        else "".join(f"\\{byte:03o}" for byte in one.encode(errors="surrogateescape"))
        for one in word
    )
    return f"$'{''.join(escaped)}'"
