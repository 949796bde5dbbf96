"""What each printing command does. The engine runs in this process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import structs

from explorer.checkpoint.locate import locate
from explorer.checkpoint.stored import stored_tree
from explorer.cli.attention_printing import AttentionPrinter
from explorer.cli.output import Output
from explorer.cli.output_printing import OutputPrinter
from explorer.cli.pictures import causes_picture, comparison_picture, tokens_picture
from explorer.engine import quick_start
from explorer.errors import Unavailable, check_index
from explorer.records.model import Tree, sample_in
from explorer.records.questions import HeadId, Kind, Method, ModelSpec, Parts, Prompt
from explorer.records.state import State
from explorer.records.status import IMPORTING
from explorer.records.tasks import OVER_VOCABULARY
from explorer.records.tokens import Reading
from explorer.render import palette
from explorer.render.lines import wrap
from explorer.render.outline import Outline
from explorer.render.tree import tree_panel
from explorer.tokenizing.cases import Case

if TYPE_CHECKING:
    from explorer.engine.loading import Loader
    from explorer.engine.model import Model
    from explorer.engine.run import Run

_WIDEST_PANEL = 140


class Printer:
    def __init__(self, spec: ModelSpec, as_json: bool = False) -> None:
        self._output = Output(as_json)
        self._width = min(self._output.width, _WIDEST_PANEL)
        self._checkpoint = locate(spec, self._output.progress)

    def tree(self, stored: bool) -> None:
        self._show_tree(stored_tree(self._checkpoint) if stored else self._loader.outline.tree())

    def tokens(self, prompt: Prompt, truncate: bool, position: int | None, with_embedding: bool = False) -> None:
        reader = self._loader.unloaded.reader
        reading = (
            self._to_run(prompt, truncate) if with_embedding else reader.read(prompt, "cut" if truncate else "keep")
        )
        position = reading.default_position if position is None else position
        check_index("position", position, len(reading.labels), "This text")
        record = reader.every_step(reading)
        if with_embedding:
            embedding = self._run(reading).embedding(position)
            record = structs.replace(
                record, embedding=embedding, notes=tuple(dict.fromkeys(record.notes + embedding.notes))
            )
        self._output.show(record, lambda: tokens_picture(record, position, self._width))

    def attention(self, prompt: Prompt | None, truncate: bool, kind: Kind | None) -> AttentionPrinter:
        """Without a prompt, of a repeated random sequence."""
        reading = self._to_run(prompt or Prompt(str(self._loader.unloaded.repeated_ids()), "ids"), truncate)
        return self._attention(self._run(reading), reading, kind)

    def output(self, prompt: Prompt, truncate: bool) -> OutputPrinter:
        return OutputPrinter(self._run(self._to_run(prompt, truncate)), self._output, self._width)

    def causes_over(
        self,
        cases: list[Case],
        notes: tuple[str, ...],
        method: Method,
        parts: Parts | None,
        options: Prompt,
        position: int | None,
        truncate: bool,
    ) -> None:
        def counted() -> Iterator[Case]:
            for number, case in enumerate(cases, start=1):
                self._output.working(f"prompt {number:,} of {len(cases):,}")
                yield case

        record = self._loaded().causes_over(counted(), method, parts, options, notes, position, truncate)
        self._output.show(record, lambda: causes_picture(record, self._width, self._output.colours))

    def compare(self, other: ModelSpec, prompt: Prompt | None, truncate: bool, position: int | None, top: int) -> None:
        report = self._output.progress
        checkpoint, loader = locate(other, report), self._loader
        from explorer.engine.compare.pair import Pair
        from explorer.engine.compare.party import Party

        gc.enable()
        pair = Pair(Party(loader.unloaded, loader, report), Party.of(checkpoint, report))
        record = pair.everything(prompt, "cut" if truncate else "refuse", position, top)
        self._output.show(record, lambda: comparison_picture(record, self._width, self._output.colours))

    def overview(self, state: State, truncate: bool) -> None:
        """The first four views in turn. One that this model doesn't have says why."""
        info = self._loader.unloaded.info()
        if info.text_problem:
            self._show_tree(self._loader.outline.tree())
            self._output.picture(wrap(info.text_problem, self._width, palette.WARNING))
            return
        prompt = sample_in(state.prompt, info.sample) if state.uses_sample else state.prompt
        reading = self._to_run(prompt, truncate)
        position = reading.default_position if state.position is None else state.position
        self._show_tree(self._loader.outline.tree())
        self.tokens(prompt, truncate, position)
        with self._if_available():
            run = self._run(reading)
            with self._if_available():
                printer = self._attention(run, reading, state.kind)
                at = state.decoder_position if state.kind in ("decoder", "cross") else position
                printer.head(HeadId(state.layer or printer.first_layer, state.head, state.kind), at)
            at = state.decoder_position if info.encoder_decoder else position if info.task in OVER_VOCABULARY else None
            OutputPrinter(run, self._output, self._width).predict(top=10, position=at)

    @contextmanager
    def _if_available(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as reason:
            self._output.picture(wrap(str(reason), self._width, palette.WARNING))

    @cached_property
    def _loader(self) -> "Loader":
        self._output.progress(IMPORTING)
        quick_start.import_libraries()
        from explorer.engine.loading import Loader

        return Loader(self._checkpoint, self._output.progress)

    def _to_run(self, prompt: Prompt, truncate: bool) -> Reading:
        return self._loader.unloaded.reader.read(prompt, "cut" if truncate else "refuse")

    def _run(self, reading: Reading) -> "Run":
        return self._loaded().run_reading(reading)

    def _loaded(self) -> "Model":
        model = self._loader.load()
        gc.freeze()
        gc.enable()
        return model

    def _show_tree(self, tree: Tree) -> None:
        self._output.show(tree, lambda: tree_panel(tree, Outline(tree).unfold(), self._width))

    def _attention(self, run: "Run", reading: Reading, kind: Kind | None) -> AttentionPrinter:
        answers = run.attending(kind)
        position = answers.last_query if kind in ("decoder", "cross") else reading.default_position
        return AttentionPrinter(answers, position, self._output, self._width)
