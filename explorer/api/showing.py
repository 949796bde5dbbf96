"""`explorer.show`: the app runs in a child process, and a thread of the user's program answers it."""

import io
import os
import socket
import subprocess
import sys
import termios
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from typing import Any, Unpack, cast

from explorer import registry
from explorer.api.loading import load
from explorer.api.model import Model
from explorer.app.options import opened
from explorer.app.state import State
from explorer.cli.settings_file import preferences
from explorer.errors import ExplorerError
from explorer.models.model import LoadedModel
from explorer.models.quiet import quietly
from explorer.records.inputs import BatchRow, ModelSpec
from explorer.records.prompts import PromptOptions, given_of
from explorer.records.tasks import Task
from explorer.runtime.numerics import default_numerics
from explorer.service.channel import Channel
from explorer.service.connection import Connection
from explorer.service.host import Host
from explorer.service.protocol import frame

# The main screen with its cursor, line wrapping and plain pasting, and no reports of focus.
_USUAL_SCREEN = b"\x1b[0m\x1b[?1049l\x1b[?25h\x1b[?7h\x1b[?2004l\x1b[?1004l"
_OTHER_INPUTS = ("decoder_input", "inputs_embeds", "pixel_", "input_features", "global_attention")


def show(
    model: Any,
    tokenizer: Any = None,
    text: str | Mapping[str, Any] | None = None,
    *,
    view: str = "model",
    layer: int = 0,
    head: int = 0,
    position: int | None = None,
    task: Task | None = None,
    **options: Unpack[PromptOptions],
) -> None:
    """Open the app on a model in memory, until `q`. The model isn't copied, and afterwards it is as it was."""
    if view not in registry.analyses():
        raise ExplorerError(f"{view!r} isn't a view. Choose {', '.join(registry.analyses())}.")
    if isinstance(model, Model) and isinstance(tokenizer, str | Mapping) and text is None:
        tokenizer, text = None, tokenizer
    preferences.cache_clear()
    preferences()  # a mistake in the settings is raised here, and not in the child
    if isinstance(model, Model) and task not in (None, model.task):
        raise ExplorerError(f"This model was loaded for {model.task}. Give the task to explorer.load.")
    hint = ""
    if isinstance(text, Mapping):
        options, text = cast(PromptOptions, {**_model_inputs(text), **options}), None
        if "row" not in options:
            hint = "This is row 0 of the batch. Choose another with row=."
    is_given = text is not None or any(options.get(name) is not None for name in ("messages", "ids", "input_ids"))
    given = given_of(text if is_given else "", False, **options)
    with _terminal() as terminal:
        shown = model if isinstance(model, Model) else load(model, tokenizer, task=task)
        name = f"{shown.hf.config.name_or_path or type(shown.hf).__name__} (in memory)"
        cursor = {"layer": int(layer), "head": int(head), "position": position if position is None else int(position)}
        state = opened(
            {"view": view, **cursor}, State(ModelSpec(name), given.prompt, not is_given, edits=given.edits, hint=hint)
        )
        # Its weights may have been trained since they were read, so its files say nothing about it.
        _lend(replace(shown.loaded, checkpoint=None, stamps=None), state, terminal)


def _model_inputs(batch: Mapping[str, Any]) -> dict[str, Any]:
    """A collator's batch also has labels and the like, which aren't input."""
    if "input_ids" not in batch:
        raise ExplorerError("This batch has no input_ids. Give what the tokenizer returned, or a text.")
    if other := next((name for name in batch if name.startswith(_OTHER_INPUTS)), None):
        raise ExplorerError(f"A batch's {other} can't be shown. Take it out of the batch.")
    return {name: batch[name] for name in BatchRow.__struct_fields__ if name in batch}


def _lend(model: LoadedModel, state: State, terminal: int) -> None:
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-m", "explorer.cli.visitor", str(theirs.fileno())]
        # readline, which a debugger loads, sets these, and the app would keep that size for good.
        env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        app = subprocess.Popen(
            command, pass_fds=[theirs.fileno()], env=env, stdin=terminal, stdout=terminal, stderr=terminal
        )
    channel, host = Channel(ours), Host("This program can't use it again until it is restarted.")
    channel.send(frame(state))
    answering = threading.Thread(target=Connection(host, channel).serve, daemon=True)
    with default_numerics(), quietly(), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        try:
            answering.start()
            host.borrow(model)
            app.wait()
        finally:
            app.terminate()
            app.wait()
            host.settled.set()
            answering.join()  # the pass that is under way takes its hooks off
    if app.returncode < 0:
        with suppress(OSError):
            os.write(terminal, _USUAL_SCREEN)
    if app.returncode:
        raise ExplorerError(f"The app ended with status {app.returncode}. The model is as it was.")


@contextmanager
def _terminal() -> Iterator[int]:
    """A training script's own output often goes to a log."""
    own = next(filter(os.isatty, (0, 1, 2)), None)
    try:
        terminal = os.open("/dev/tty", os.O_RDWR) if own is None else os.dup(own)
    except OSError as error:
        raise ExplorerError("There is no terminal to show the app in. Use explorer.load for results.") from error
    modes = termios.tcgetattr(terminal)
    try:
        yield terminal
    finally:
        with suppress(termios.error):  # in case the app was killed
            termios.tcsetattr(terminal, termios.TCSANOW, modes)
        os.close(terminal)
