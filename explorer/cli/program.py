"""Chooses the command, and turns how it ends into an exit status."""

import errno
import os
import sys
from contextlib import suppress
from typing import Any

import typer
from typer.core import TyperCommand

from explorer import registry
from explorer.cli import completing
from explorer.errors import BAD_INPUT, ExplorerError, device_problem, message_of
from explorer.redaction import crash_report
from explorer.version import __version__

_COMPLETING = "_EXPLORER_COMPLETE"
_OTHER_COMMANDS = (
    "New here? Try: explorer tour\n\n"
    f"The other commands are {', '.join(completing.commands())}. "
    "Each has its own --help. Most print a view, or save it with --output. "
    "explorer --version prints the version."
)


def run(arguments: list[str]) -> int:
    try:
        if arguments == ["--version"]:
            print(f"explorer {__version__}", flush=True)
            return 0
        _program_for(arguments or _being_completed())(arguments, prog_name="explorer")
    except SystemExit as end:
        return int(end.code or 0)
    except Exception as error:
        with suppress(OSError, ExplorerError):  # standard error can be on a full disk too
            return _report(error)
        return BAD_INPUT
    return 0


def _report(error: Exception) -> int:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):  # in Typer's own printing
        error = ExplorerError(f"Can't write the output: {error.strerror}.")
    if not isinstance(error, ExplorerError) and not device_problem(error):
        print(crash_report(error), file=sys.stderr, flush=True)
        return 1
    from explorer.cli.output import Output

    Output().say(message_of(error))
    return BAD_INPUT


def _program_for(arguments: list[str]) -> typer.Typer:
    """Anything that isn't a command's name is a model to open in the app. Only what is asked for is built."""
    name = arguments[0] if arguments and arguments[0] in completing.commands() else None
    program = typer.Typer(add_completion=name is None or _COMPLETING in os.environ, pretty_exceptions_enable=False)
    if name in (None, "tour"):
        from explorer.cli import app_commands

        command = getattr(app_commands, name or "app")
    else:
        from explorer.cli import commands

        command = commands.serve if name == "serve" else commands.command_from(registry.commands()[name])
    if name:
        program.callback()(lambda: None)
    program.command(name, cls=_Command, epilog=None if name else _OTHER_COMMANDS)(command)
    return program


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that is given twice, all but the last value would be dropped without a word."""
        given = [] if ctx.resilient_parsing else self.make_parser(ctx).parse_args(list(args))[2]
        for option in dict.fromkeys(given):
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise ExplorerError(f"{option.opts[0]} is given more than once, and takes one value. Keep one of them.")
        return super().parse_args(ctx, args)


def _being_completed() -> list[str]:
    """The words before the one that Tab was pressed on."""
    if "COMP_WORDS" in os.environ and _COMPLETING in os.environ:
        return os.environ["COMP_WORDS"].split()[1 : int(os.environ.get("COMP_CWORD", "0"))]
    return os.environ.get("_TYPER_COMPLETE_ARGS", "").rpartition(" ")[0].split()[1:]
