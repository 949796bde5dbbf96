"""The command that opens the app in a state."""

import shlex
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, structs

from explorer.errors import ExplorerError
from explorer.records.inputs import ModelSpec, Prompt, Sampling
from explorer.records.saved_view import SavedView, saved_view
from explorer.records.state import State


def command_line(state: State) -> str:
    """For bash or zsh. No text in it can be taken for an option or for the shell's own."""
    assert state.model is not None
    model, prompt, piped = state.model, state.prompt, ""
    options = _changed(model, ModelSpec(model.name)) | _of_prompt(prompt) | _changed(state.sampling, Sampling())
    options |= _changed(saved_view(state), SavedView())
    if state.sampling.top_k or state.sampling.top_p:
        options["temperature"] = state.sampling.temperature  # or those alone would make it 1
    if state.compared:
        if state.compared.spec != model.beside(state.compared.spec.name):
            raise ExplorerError("No command opens these two models with different options.")
        options["compare"] = state.compared.spec.name
    arguments = [model.name]
    if prompt.form == "messages":
        piped, options["messages"] = f"printf %s {_quoted(prompt.text)} | ", "-"
    elif prompt.form == "ids":
        options["ids"] = prompt.text
    elif not state.uses_sample:
        arguments.append(prompt.text)
    words = list(_words(options))
    # After --, nothing is an option.
    ordered = [*words, "--", *arguments] if any(one.startswith("-") for one in arguments) else [*arguments, *words]
    return f"{piped}explorer {' '.join(map(_quoted, ordered))}"


def _changed(given: Struct, usual: Struct) -> dict[str, Any]:
    return {name: value for name, value in structs.asdict(given).items() if value != getattr(usual, name)}


def _of_prompt(prompt: Prompt) -> dict[str, Any]:
    options = {
        "chat": prompt.form == "chat",
        "pair": prompt.pair,
        "bos": prompt.bos,
        "no_special_tokens": not prompt.special_tokens,
        "decoder_text": prompt.decoder_text,
        "continuation": ",".join(map(str, prompt.continuation)),
        "ablate": ",".join(map(str, prompt.off)),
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
