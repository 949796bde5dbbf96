"""What each printing command does."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec import structs

from explorer.analyses.causes.cases import Case
from explorer.analyses.causes.results import Aim
from explorer.analyses.weights.draw.tree import tree_panel
from explorer.cli.attention_printing import AttentionPrinter
from explorer.cli.output import Output
from explorer.cli.output_printing import OutputPrinter
from explorer.cli.pictures import causes_picture, comparison_picture, tokens_picture
from explorer.cli.sources import Files, Held
from explorer.drawing import palette
from explorer.drawing.lines import wrap
from explorer.drawing.outline import Outline
from explorer.errors import Unavailable, check_index
from explorer.inputs.tokenizer import Overflow
from explorer.models.checkpoint.stored import stored_tree
from explorer.records.heads import Score
from explorer.records.inputs import Choice, HeadId, Method, ModelSpec, Parts, Prompt, Sampling, baseline_of
from explorer.records.model import Tree, sample_in
from explorer.records.sites import Kind
from explorer.records.state import State
from explorer.records.tasks import OVER_VOCABULARY
from explorer.records.tokens import Encoding

if TYPE_CHECKING:
    from explorer.analyses.compare.compute.pair import Pair
    from explorer.runtime.run import Run

_WIDEST_PANEL = 140


class Printer:
    """Each public method is a command, and its arguments can be sent to a server."""

    def __init__(self, source: Files | Held, output: Output) -> None:
        self._source, self._output = source, output
        self._width = min(output.width, _WIDEST_PANEL)
        self._pair: Pair | None = None

    def prepare(self, with_weights: bool) -> None:
        """So that a model which can't open isn't blamed on each line of a file."""
        self._source.unloaded.reader  # noqa: B018
        if with_weights:
            self._source.loaded  # noqa: B018

    def tree(self, stored: bool) -> None:
        self._show_tree(stored_tree(self._source.checkpoint) if stored else self._source.outline.tree())

    def tokens(self, prompt: Prompt, truncate: bool, position: int | None, with_embedding: bool = False) -> None:
        reader = self._source.unloaded.reader
        if with_embedding:
            encoding = self._to_run(prompt, truncate)
        else:
            encoding = reader.read_for_steps(prompt, "cut" if truncate else "keep")
        position = encoding.default_position if position is None else position
        check_index("position", position, len(encoding.labels), "This text")
        record = reader.every_step(encoding)
        if with_embedding:
            embedding = self._run(encoding).embedding(position)
            record = structs.replace(
                record, embedding=embedding, notes=tuple(dict.fromkeys(record.notes + embedding.notes))
            )
        self._output.show(record, lambda: tokens_picture(record, position, self._width))

    def attention(
        self, prompt: Prompt, truncate: bool, layer: int | None, head: HeadId, position: int | None, key: int | None
    ) -> None:
        printer = self._attending(prompt, truncate, head.kind)
        printer.head(structs.replace(head, layer=printer.layer_or_first(layer)), position, key)

    def arithmetic(
        self, prompt: Prompt, truncate: bool, layer: int | None, head: HeadId, position: int | None, key: int | None
    ) -> None:
        printer = self._attending(prompt, truncate, head.kind)
        printer.arithmetic(printer.layer_or_first(layer), head.head or 0, position, key)

    def heads(
        self,
        prompt: Prompt,
        truncate: bool,
        kind: Kind | None,
        by: Score | None,
        position: int | None,
        key: int | None,
    ) -> None:
        self._attending(prompt, truncate, kind).table(by, position, key)

    def grid(self, prompt: Prompt, truncate: bool, kind: Kind | None) -> None:
        self._attending(prompt, truncate, kind).grid()

    def predict(
        self, prompt: Prompt, truncate: bool, top: int, position: int | None, track: list[Choice], sampling: Sampling
    ) -> None:
        self._outputs(prompt, truncate).predict(top, position, track, sampling if sampling.temperature else None)

    def score(self, prompt: Prompt, truncate: bool, track: list[Choice]) -> None:
        self._outputs(prompt, truncate).score(track)

    def endings(self, prompt: Prompt, truncate: bool, endings: list[str]) -> None:
        self._outputs(prompt, truncate).endings(endings)

    def generate(self, prompt: Prompt, truncate: bool, sampling: Sampling, count: int, top: int) -> None:
        self._outputs(prompt, truncate).generate(sampling, count, top)

    def lens(self, prompt: Prompt, truncate: bool, top: int, position: int | None, track: list[Choice]) -> None:
        self._outputs(prompt, truncate).lens(top, position, track)

    def causes(
        self, prompt: Prompt, truncate: bool, method: Method | None, aim: Aim, baseline: str | None, parts: Parts | None
    ) -> None:
        other = None if baseline is None else baseline_of(prompt, baseline)
        self._outputs(prompt, truncate).causes(method, aim, other, parts)

    def causes_over(
        self,
        cases: list[Case],
        notes: tuple[str, ...],
        method: Method | None,
        aim: Aim,
        parts: Parts | None,
        options: Prompt,
        truncate: bool,
    ) -> None:
        unloaded = self._source.unloaded
        from explorer.analyses.causes.compute.many import ManyPrompts

        overflow: Overflow = "cut" if truncate else "refuse"
        many = ManyPrompts(cases, method, aim.metric, parts, options, aim.position, overflow, notes)
        many.check(unloaded)
        record = many.causes(
            self._source.loaded, lambda done: self._output.working(f"prompt {done + 1:,} of {len(cases):,}")
        )
        self._output.show(record, lambda: causes_picture(record, self._width, self._output.colours))

    def compare(self, other: ModelSpec, prompt: Prompt | None, truncate: bool, position: int | None, top: int) -> None:
        if self._pair is None:
            checkpoint, first = self._source.locate(other), self._source.compared()
            from explorer.analyses.compare.compute.compared_model import ComparedModel
            from explorer.analyses.compare.compute.pair import Pair

            self._pair = Pair(first, ComparedModel.of(checkpoint, self._output.progress, first))
        record = self._pair.everything(prompt, "cut" if truncate else "refuse", position, top)
        self._output.show(record, lambda: comparison_picture(record, self._width, self._output.colours))

    def overview(self, state: State, truncate: bool) -> None:
        """The first four views in turn. One that this model doesn't have says why."""
        info = self._source.unloaded.info()
        if info.text_problem:
            self._show_tree(self._source.outline.tree())
            self._output.picture(wrap(info.text_problem, self._width, palette.WARNING))
            return
        prompt = sample_in(state.prompt, info.sample) if state.uses_sample else state.prompt
        encoding = self._to_run(prompt, truncate)
        position = encoding.default_position if state.position is None else state.position
        self._show_tree(self._source.outline.tree())
        self.tokens(prompt, truncate, position)
        with self._if_available():
            run = self._run(encoding)
            with self._if_available():
                printer = self._attention(run, encoding, state.kind)
                at = state.decoder_position if state.kind in ("decoder", "cross") else position
                printer.head(HeadId(printer.layer_or_first(state.layer or None), state.head, state.kind), at)
            at = state.decoder_position if info.encoder_decoder else position if info.task in OVER_VOCABULARY else None
            OutputPrinter(run, self._output, self._width).predict(top=10, position=at)

    @contextmanager
    def _if_available(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as reason:
            self._output.picture(wrap(str(reason), self._width, palette.WARNING))

    def _attending(self, prompt: Prompt, truncate: bool, kind: Kind | None) -> AttentionPrinter:
        """Without a text, of a repeated random sequence."""
        if not prompt.text:
            prompt = Prompt(
                str(self._source.unloaded.repeated_ids()), "ids", decoder_text=prompt.decoder_text, off=prompt.off
            )
        encoding = self._to_run(prompt, truncate)
        return self._attention(self._run(encoding), encoding, kind)

    def _outputs(self, prompt: Prompt, truncate: bool) -> OutputPrinter:
        return OutputPrinter(self._run(self._to_run(prompt, truncate)), self._output, self._width)

    def _to_run(self, prompt: Prompt, truncate: bool) -> Encoding:
        return self._source.unloaded.reader.read(prompt, "cut" if truncate else "refuse")

    def _run(self, encoding: Encoding) -> "Run":
        return self._source.loaded.run_encoding(encoding, still_wanted=self._source.still_wanted)

    def _show_tree(self, tree: Tree) -> None:
        self._output.show(tree, lambda: tree_panel(tree, Outline(tree).unfold(), self._width))

    def _attention(self, run: "Run", encoding: Encoding, kind: Kind | None) -> AttentionPrinter:
        answers = run.attending(kind)
        position = answers.last_query if kind in ("decoder", "cross") else encoding.default_position
        return AttentionPrinter(answers, position, self._output, self._width)
