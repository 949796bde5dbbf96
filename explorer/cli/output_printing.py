"""What the commands `predict`, `score`, `generate`, `lens` and `causes` print."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from explorer.cli.output import Output
from explorer.cli.pictures import causes_picture
from explorer.records.generation import Generation
from explorer.records.questions import Method, Parts, Sampling
from explorer.records.tasks import TOKEN_LABELS
from explorer.render import palette
from explorer.render.lines import wrap
from explorer.render.output.by_token import labels_panel
from explorer.render.output.candidates import prediction_panel
from explorer.render.output.endings import endings_panel
from explorer.render.output.generation import generation_panel
from explorer.render.output.lens_curves import lens_curves_panel
from explorer.render.output.lens_grid import columns_that_fit, lens_grid_panel, ranks_panel, window_start
from explorer.render.output.scores import scores_panel, scores_table

if TYPE_CHECKING:
    from explorer.engine.run import Run


class OutputPrinter:
    def __init__(self, run: "Run", output: Output, width: int, as_json: bool) -> None:
        self._run, self._output, self._width, self._as_json = run, output, width, as_json

    def predict(
        self, top: int, position: int | None, track: Sequence[str] = (), sampling: Sampling | None = None
    ) -> None:
        record = self._run.predict(top, position, track=track, sampling=sampling)
        if self._as_json:
            self._output.json(record)
            return
        if record.task in TOKEN_LABELS and position is None:
            lines = list(labels_panel(record, self._width, None, self._output.colours))
        else:
            lines = [
                line for index in range(len(record.positions)) for line in prediction_panel(record, index, self._width)
            ]
        for name, loss in (("whole text", record.loss), ("reply", record.reply_loss)):
            if loss is not None:
                lines += wrap(f"Loss of the {name}: {loss:.4f} nats per token.", self._width, palette.MUTED)
        self._output.picture(lines, record.notes)

    def score(self, track: Sequence[str]) -> None:
        record = self._run.score(track=track)
        if self._as_json:
            self._output.json(record)
            return
        lines = scores_panel(record, self._width, None, self._output.colours)
        self._output.picture(lines + scores_table(record, self._width), record.notes)

    def endings(self, endings: Sequence[str]) -> None:
        record = self._run.endings(endings)
        if self._as_json:
            self._output.json(record)
        else:
            self._output.picture(endings_panel(record, self._width), record.notes)

    def generate(self, sampling: Sampling, count: int, top: int) -> None:
        written = 0

        def show_progress(_: Callable[[], Generation]) -> None:
            nonlocal written
            written += 1
            self._output.working(f"generating · {written:,} of at most {count:,} tokens")

        record = self._run.writer(sampling).write(count, top, watcher=show_progress)
        if self._as_json:
            self._output.json(record)
            return
        self._output.picture(generation_panel(record, self._width, None, self._output.colours), record.notes)

    def causes(
        self,
        method: Method,
        target: str | None,
        versus: str | None,
        baseline: str | None,
        position: int | None,
        parts: Parts | None,
    ) -> None:
        self._output.working(f"finding causes by {method}")
        record = self._run.causes(
            method, target=target, versus=versus, baseline=baseline, position=position, parts=parts
        )
        if self._as_json:
            self._output.json(record)
        else:
            self._output.picture(causes_picture(record, self._width, self._output.colours), record.notes)

    def lens(self, top: int, position: int | None, track: Sequence[str] = ()) -> None:
        record, width, colours = self._run.lens(position, top, track=track), self._width, self._output.colours
        if self._as_json:
            self._output.json(record)
            return
        lines = []
        if record.position is not None:
            size = columns_that_fit(width)
            start = window_start(record.position, size, len(self._run.decoder_ids or self._run.id.ids))
            lines += lens_grid_panel(
                self._run.lens_grid(start, start + size), record.task, width, None, colours, record.position
            )
        self._output.picture(
            [*lines, *ranks_panel(record, width, colours), *lens_curves_panel(record, width)], record.notes
        )
