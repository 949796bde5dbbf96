"""One command's questions to a model, here or in a server, and the printing of their answers."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from msgspec.structs import replace

from explorer import registry
from explorer.cli.output import Output
from explorer.compat.plotext_internals import import_plotext
from explorer.drawing import palette
from explorer.drawing.canvas import Canvas, picture
from explorer.drawing.lines import wrap
from explorer.errors import ExplorerError, Unavailable
from explorer.records.base import Record
from explorer.records.inputs import Given, ModelSpec, Prompt, RunId
from explorer.records.model import ModelInfo, sample_in
from explorer.records.questions import AskEncoding, AskInfo, Question, RunQuestion
from explorer.records.status import Waiting
from explorer.records.tokens import Encoding
from explorer.service.attaching import attach
from explorer.service.link import Link
from explorer.service.protocol import FirstRun
from explorer.service.results import command_for
from explorer.service.waiting import ask_here, ask_server

_WIDEST_PANEL = 140


class CommandSession:
    def __init__(self, spec: ModelSpec, output: Output, may_attach: bool = True, first: FirstRun | None = None) -> None:
        self._spec, self._output = spec, output
        self._width = min(output.width, _WIDEST_PANEL)
        found = attach(spec, is_command=True, first_run=first) if may_attach else ""
        if remark := found.remark if isinstance(found, Link) else found:
            output.say(remark)
        if isinstance(found, Link):
            self._ask = ask_server(found, self._tell, output.say, meanwhile=self._import_drawing_libraries)
        else:
            self._ask = ask_here(spec, self._tell)

    def info(self, with_weights: bool = False) -> ModelInfo:
        record = self._ask(AskInfo(with_weights))
        assert isinstance(record, ModelInfo)
        return record

    def repeated(self, given: Given) -> Given:
        """Random tokens and the same again, in place of its text."""
        if problem := (info := self.info()).text_problem:
            raise ExplorerError(problem)
        plain = Prompt(decoder_text=given.prompt.decoder_text)
        if given.prompt != plain:
            self._output.say("--repeated gives its own ids, so the options for a text aren't used.")
        return replace(given, prompt=replace(plain, text=str(info.repeated_ids), form="ids"))

    def show(self, question: Question, given: Given | None = None) -> None:
        """Prints its data or its picture."""
        question = replace(question, given=given, is_result=True)
        if given and isinstance(question, RunQuestion) and not question.in_place_of_text:
            question = replace(question, run=self._run_id(given))
        if self._output.wants_data:
            self._output.data(self._ask(question))
            return
        import_module(".draw", type(question).__module__.rpartition(".")[0])
        canvas = Canvas(
            lambda one: self._ask(replace(one, given=given, is_result=True)), self._width, self._output.colours
        )
        lines, provenance = picture(question, canvas), canvas.answers[-1].provenance
        notes = [note for record in canvas.answers for note in record.notes]
        self._output.picture(
            lines, notes, provenance and replace(provenance, command=command_for(question, self._spec))
        )

    def overview(self, given: Given, uses_sample: bool, options: Mapping[str, Any]) -> None:
        """The first views in turn. One that this model doesn't have says why."""
        info, run = self.info(), RunId(())
        if not info.text_problem:
            given = replace(given, prompt=sample_in(given.prompt, info.sample)) if uses_sample else given
            run = self._run_id(given)
        reasons = [info.text_problem]
        for overview in filter(None, (analysis.overview for analysis in registry.analyses().values())):
            question = overview(run, options, info)
            try:
                if question.text == "none":
                    self.show(question)
                elif not info.text_problem:
                    self.show(question, given)
            except Unavailable as reason:
                if str(reason) not in reasons:
                    reasons.append(str(reason))
                    self._output.picture(wrap(str(reason), self._width, palette.WARNING))
        if info.text_problem:
            self._output.picture(wrap(info.text_problem, self._width, palette.WARNING))

    def _import_drawing_libraries(self) -> None:
        """That takes about as long as a server does over a short text."""
        if not self._output.wants_data:
            import_module("numpy")
            import_plotext()

    def _run_id(self, given: Given) -> RunId:
        encoding = self._ask(AskEncoding(given=given))
        assert isinstance(encoding, Encoding)
        return RunId.of(encoding.input, given.edits)

    def _tell(self, question: Question | None, so_far: Record) -> None:
        if isinstance(so_far, Waiting):
            self._output.progress(so_far.progress)
        elif question:
            self._output.working(question.status(so_far))
