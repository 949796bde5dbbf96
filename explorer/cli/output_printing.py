"""What the commands `predict`, `score`, `generate`, `lens` and `causes` print."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from explorer.analyses.causes.results import Aim
from explorer.analyses.lens.draw.curves import lens_curves_panel
from explorer.analyses.lens.draw.grid import columns_that_fit, lens_grid_panel, ranks_panel, window_start
from explorer.analyses.lens.question import Lens
from explorer.analyses.predict.draw.endings import endings_panel
from explorer.analyses.predict.draw.generation import generation_panel
from explorer.analyses.predict.draw.scores import scores_panel, scores_table
from explorer.cli.output import Output
from explorer.cli.pictures import causes_picture
from explorer.drawing import palette
from explorer.drawing.by_token import labels_panel
from explorer.drawing.candidates import prediction_panel
from explorer.drawing.lines import Line, wrap
from explorer.records.generation import Generation
from explorer.records.inputs import Choice, Method, Parts, Prompt, Sampling
from explorer.records.prediction import Prediction
from explorer.records.tasks import TOKEN_LABELS
from explorer.runtime.jobs import finished

if TYPE_CHECKING:
    from explorer.runtime.run import Run


class OutputPrinter:
    def __init__(self, run: "Run", output: Output, width: int) -> None:
        self._run, self._output, self._width = run, output, width

    def predict(
        self, top: int, position: int | None, track: Sequence[Choice] = (), sampling: Sampling | None = None
    ) -> None:
        record = self._run.predict(top, position, track=track, sampling=sampling)
        self._output.show(record, lambda: self._prediction_picture(record, position))

    def score(self, track: Sequence[Choice]) -> None:
        record, width, colours = self._run.score(track=track), self._width, self._output.colours
        self._output.show(record, lambda: scores_panel(record, width, None, colours) + scores_table(record, width))

    def endings(self, endings: Sequence[str]) -> None:
        record = self._run.endings(endings)
        self._output.show(record, lambda: endings_panel(record, self._width))

    def generate(self, sampling: Sampling, count: int, top: int) -> None:
        written = 0

        def show_progress(_: Callable[[], Generation]) -> None:
            nonlocal written
            written += 1
            self._output.working(f"generating · {written:,} of at most {count:,} tokens")

        record = self._run.generator(sampling).write(count, top, watcher=show_progress)
        self._output.show(record, lambda: generation_panel(record, self._width, None, self._output.colours))

    def causes(self, method: Method | None, aim: Aim, baseline: Prompt | None, parts: Parts | None) -> None:
        self._output.working("finding causes")
        record = finished(self._run.finding_causes(method, aim, baseline, parts))
        self._output.show(record, lambda: causes_picture(record, self._width, self._output.colours))

    def lens(self, top: int, position: int | None, track: Sequence[Choice] = ()) -> None:
        record = self._run.lens(position, top, track=track)
        self._output.show(record, lambda: self._lens_picture(record))

    def _prediction_picture(self, record: Prediction, position: int | None) -> list[Line]:
        if record.task in TOKEN_LABELS and position is None:
            lines = list(labels_panel(record, self._width, None, self._output.colours))
        else:
            lines = [
                line for index in range(len(record.positions)) for line in prediction_panel(record, index, self._width)
            ]
        for name, loss in (("whole text", record.loss), ("reply", record.reply_loss)):
            if loss is not None:
                lines += wrap(f"Loss of the {name}: {loss:.4f} nats per token.", self._width, palette.MUTED)
        return lines

    def _lens_picture(self, record: Lens) -> list[Line]:
        width, colours, lines = self._width, self._output.colours, []
        if record.position is not None:
            size = columns_that_fit(width)
            start = window_start(record.position, size, len(self._run.decoder_ids or self._run.id.ids))
            lines += lens_grid_panel(
                self._run.lens_grid(start, start + size), record.task, width, None, colours, record.position
            )
        return [*lines, *ranks_panel(record, width, colours), *lens_curves_panel(record, width)]
