"""Where a command's results go: the terminal or a file, for one text or for each line of many."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import typer
from msgspec import json

from explorer import saving
from explorer.cli.output import OUT, Output, write
from explorer.cli.session import CommandSession
from explorer.cli.settings_file import preferences
from explorer.cli.text_input import TextOptions
from explorer.errors import BAD_INPUT, ExplorerError, Fatal, check_text, device_problem, message_of
from explorer.records.formats import Format, format_of
from explorer.records.inputs import ModelSpec
from explorer.records.questions import Question, RunQuestion
from explorer.service.protocol import FirstRun


class Delivery:
    def __init__(
        self, as_json: bool = False, file: Path | None = None, force: bool = False, each_line: bool = False
    ) -> None:
        self._file, self._force, self._each_line = None if str(file) == "-" else file, force, each_line
        self._format = _format(as_json or each_line, self._file)
        self._overwrite = False
        self._line: int | None = None
        self._growing: saving.GrowingFile | None = None
        self._has_result = False

    def once(
        self,
        spec: ModelSpec,
        work: Callable[[CommandSession], None],
        may_attach: bool = True,
        first: FirstRun | None = None,
    ) -> None:
        if self._each_line:
            raise ExplorerError("--each-line needs a file of texts. Give one with --file, or leave it out.")
        self._ask_before_overwriting()
        work(self._session(spec, may_attach, first))
        self._say_saved()

    def for_texts(self, spec: ModelSpec, texts: TextOptions, question: Question) -> None:
        if not self._each_line:
            given = texts.required()
            first = FirstRun(given, uses_sample=False) if isinstance(question, RunQuestion) else None
            self.once(spec, lambda session: session.show(question, given), first=first)
            return
        if (first_line := next(lines := texts.lines(), None)) is None:
            raise ExplorerError("There is no line with a text.")
        if texts.is_read_from(self._file or OUT):
            raise ExplorerError(
                f"{self._file or 'The output file'} has the texts. Save the results under another name."
            )
        self._ask_before_overwriting()
        session = self._session(spec)
        # So that a model which can't open isn't blamed on each line.
        if problem := session.info().text_problem:
            raise ExplorerError(problem)
        session.info(with_weights=question.needs == "weights")
        gc.enable()
        failed = 0
        with self._growing_file():
            for self._line, given in chain([first_line], lines):
                try:
                    check_text(given.prompt.text)
                    session.show(question, given)
                    self._has_result = True
                except Exception as error:
                    failed += 1
                    self._report_line(error)
        if failed:
            raise SystemExit(BAD_INPUT)

    def _session(self, spec: ModelSpec, may_attach: bool = True, first: FirstRun | None = None) -> CommandSession:
        return CommandSession(spec, Output(self._format, preferences().theme, self._write), may_attach, first)

    def _report_line(self, error: Exception) -> None:
        """Or stop, where no later line would fare better."""
        if isinstance(problem := device_problem(error) or error, Fatal | OSError):
            raise problem
        self._write(OUT, json.encode({"error": message_of(error)}) + b"\n")
        Output().say(f"Line {self._line}: {message_of(error)}")

    @contextmanager
    def _growing_file(self) -> Iterator[None]:
        if self._file is None:
            yield
            return
        self._growing = growing = saving.GrowingFile(self._file, self._overwrite)
        try:
            yield
        except BaseException:
            if self._has_result:
                Output().say(f"The results so far are in {growing.draft}.")
            else:
                growing.discard()
            raise
        if self._overwrite and not self._has_result:
            growing.discard()
            raise ExplorerError(f"No line had a result, so {self._file} is as it was.")
        growing.finish()
        self._say_saved()

    def _write(self, descriptor: int, content: bytes) -> None:
        if descriptor == OUT and self._line:
            content = b'{"line":%d,' % self._line + content.removeprefix(b"{")
        if descriptor != OUT or self._file is None:
            write(descriptor, content)
        elif self._growing:
            self._growing.write(content)
        else:
            saving.save(self._file, content, self._overwrite)

    def _ask_before_overwriting(self) -> None:
        if self._file and saving.exists(self._file):
            can_ask = sys.stdin.isatty() and sys.stderr.isatty()
            self._overwrite = self._force or (can_ask and typer.confirm(f"Overwrite {str(self._file)!r}?", err=True))
            if not self._overwrite:
                raise ExplorerError(
                    f"{self._file} exists, and wasn't overwritten. Choose another name, or give --force."
                )

    def _say_saved(self) -> None:
        if self._file:
            Output().say(f"Saved {self._file}.")


def _format(as_json: bool, file: Path | None) -> Format | None:
    """None is a picture for the terminal."""
    if file is None or (as_json and file.suffix.lower() in (".json", ".jsonl", ".ndjson")):
        return "json" if as_json else None
    if as_json:
        raise ExplorerError(f"--json and --each-line write JSON, so {file.name} should end in .json or .jsonl.")
    return format_of(file)
