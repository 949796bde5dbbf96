"""A file's rows, worst first, beside the figures over all of them. Any row opens in the other views."""

from pathlib import Path

from msgspec.structs import replace
from rich.segment import Segment

from explorer.analyses.evaluate.draw import headline, rows_panel, summary_panel
from explorer.analyses.evaluate.question import AskEvaluation, DataOptions, progress_of
from explorer.analyses.evaluate.results import SORTS, Evaluation, ScoredRow, Sort, in_order
from explorer.app.cursor import stepped
from explorer.app.scene import Scene
from explorer.app.state import Spot
from explorer.app.views.base import Dialog, Layout, Panels, View
from explorer.app.views.notices import CANCELLED, Notice, opening_notice
from explorer.app.widgets.form import Entry, Form
from explorer.drawing import palette, text
from explorer.drawing.lines import FRAME_WIDTH, Line, heading, note_lines, wrap
from explorer.drawing.progress import describe_progress
from explorer.errors import ExplorerError
from explorer.records.base import Record
from explorer.records.inputs import Given, Prompt
from explorer.records.options import absolute
from explorer.records.questions import Question
from explorer.records.status import Failure, Waiting

_ORDERS = {"worst": "worst first", "best": "best first", "row": "in the file's order", "longest": "longest first"}
_NO_DATA = Notice(
    "This view runs a file of many texts, and lists those that the model does worst on.",
    advice="Press f to open one: lines of text, CSV, TSV, JSON, JSON Lines or Parquet.",
)


class DataView(View):
    dispensable = ("token", "layer", "head", "edit", "file")
    split_from = 110

    def __init__(self) -> None:
        self._sort: Sort = "worst"
        self._selected = 0
        self._listed: tuple[tuple[object, ...], list[ScoredRow]] = (), []
        self._intact: tuple[AskEvaluation, Evaluation] | None = None
        """The latest figures with every head on."""

    def spot(self, scene: Scene) -> Spot:
        return Spot(row=self._selected, sort=None if self._sort == "worst" else self._sort)

    def open_at(self, spot: Spot, scene: Scene) -> None:
        self._selected, self._sort = spot.row, next((one for one in SORTS if one == spot.sort), "worst")

    def offers(self, word: str, scene: Scene) -> bool:
        return word in ("file", "open", "help", "quit", "retry", "download", "cancel") or (
            word not in ("token", "edit", "new") and scene.options(DataOptions).data is not None
        )

    def questions(self, scene: Scene, layout: Layout) -> list[Question]:
        question = _question(scene)
        return [question] if question and not scene.is_cancelled else []

    def absorb(self, scene: Scene) -> Scene:
        question, record = _question(scene), _answer(scene)
        if question and isinstance(record, Evaluation) and not record.is_partial and not scene.state.edits:
            self._intact = question, record
        return scene

    def draw(self, scene: Scene, layout: Layout) -> Panels | Notice:
        if isinstance(record := _found(scene), Notice):
            return record
        rows = self._rows(scene, record)
        selected, main, side = stepped(self._selected, 0, len(rows)), [], []
        if layout.main:
            options, width = scene.options(DataOptions), layout.main.width - FRAME_WIDTH
            count = f"{len(rows):,} with “{text.visible(options.filter)}”" if options.filter else None
            title = heading(text.visible(Path(options.data or "").name), text.dotted(_ORDERS[self._sort], count))
            above = [] if layout.side else wrap(headline(record), width, palette.CHOSEN)
            above += self._intact_lines(scene, record, width) + note_lines(record.notes, width, layout.main.height)
            main = rows_panel(
                record, rows, title, *layout.main, selected, above, self._footer(scene, record, len(rows))
            )
        if layout.side:
            side = summary_panel(record, *layout.side, rows[selected] if rows else None)
        return Panels(main, side)

    def _intact_lines(self, scene: Scene, record: Evaluation, width: int) -> list[Line]:
        if not (scene.state.edits and self._intact and self._intact[0] == _question(scene.choosing(edits=()))):
            return []
        if self._intact[1].modified != record.modified:
            return []
        return wrap(f"with every head on: {headline(self._intact[1])}", width, palette.MUTED)

    def _footer(self, scene: Scene, record: Evaluation, count: int) -> Line:
        if not record.is_partial:
            return [Segment(f"{min(self._selected + 1, count):,} of {count:,} · ( ) step in any view", palette.MUTED)]
        listed = f"the worst {len(record.rows)} are listed" if len(record.rows) < record.summary.rows else None
        state = "stopped · r goes on" if scene.is_cancelled else listed
        return [Segment(text.dotted(progress_of(record), state), palette.WARNING)]

    def _rows(self, scene: Scene, record: Evaluation) -> list[ScoredRow]:
        sought = (scene.options(DataOptions).filter or "").casefold()
        if self._listed[0] != (key := (record, self._sort, sought)):
            rows = (row for row in record.rows if not sought or _has(row, sought))
            self._listed = key, in_order(rows, self._sort)
        return self._listed[1]

    def move(self, scene: Scene, steps: int) -> Scene:
        if isinstance(record := _answer(scene), Evaluation):
            self._selected = stepped(self._selected, steps, len(self._rows(scene, record)))
        return scene

    def select(self, scene: Scene) -> Scene:
        opened = self._opened(scene, 0)
        return opened.choosing(view="predict") if opened else scene

    def step_row(self, scene: Scene, steps: int) -> Scene:
        return self._opened(scene, steps) or scene.choosing(remark="There are no rows yet. Press 9 for the Data view.")

    def _opened(self, scene: Scene, steps: int) -> Scene | None:
        """Of the list as it was last shown, since heads may have been switched off in another view."""
        if not (rows := self._listed[1]) or not scene.options(DataOptions).data:
            return None
        self._selected = stepped(self._selected, steps, len(rows))
        row, has_target = rows[self._selected], scene.task == "sequence-to-sequence"
        form = "chat" if scene.state.prompt.form == "chat" else "text"
        scene = scene.prompting(text=row.text, form=form, pair=row.pair, decoder_text=row.label if has_target else None)
        label = None if has_target or row.label is None else f"labelled {row.label}"
        hint = text.dotted(f"row {row.row}", label, f"{self._selected + 1:,} of {len(rows):,}, {_ORDERS[self._sort]}")
        return scene.choosing(position=None, decoder_position=None, key=None, set_aside=None, zoom=0, hint=hint)

    def sort(self, scene: Scene) -> Scene:
        self._sort, self._selected = SORTS[(SORTS.index(self._sort) + 1) % len(SORTS)], 0
        return scene

    def filter(self, scene: Scene) -> Dialog:
        def apply(scene: Scene, sought: str) -> Scene:
            self._selected = 0
            return scene.setting(filter=sought or None)

        entry = Entry("containing", scene.options(DataOptions).filter or "", "anything")
        help = "In the text or the label, in any case. The figures stay those of all rows."
        return Dialog(Form("filter the rows", help, [entry], lambda values: values[0], replaces=True), apply)

    def go_back(self, scene: Scene) -> Scene | None:
        return scene.setting(filter=None) if scene.options(DataOptions).filter else None

    def choose_file(self, scene: Scene) -> Dialog:
        def read(values: list[str]) -> list[str | None]:
            if not Path(file := absolute(values[0].strip())).is_file():
                raise ExplorerError(f"There is no file {file}.")
            return [file, *(name.strip() or None for name in values[1:])]

        def apply(scene: Scene, chosen: list[str | None]) -> Scene:
            self._selected, self._listed, self._intact = 0, ((), []), None
            options = dict(zip(("data", "text_column", "pair_column", "label_column"), chosen, strict=True))
            return scene.setting(**options, filter=None).without_answers_of(AskEvaluation)

        now = scene.options(DataOptions)
        columns = {"text": now.text_column, "second text": now.pair_column, "label": now.label_column}
        entries = [
            Entry("file", now.data or ""),
            *(Entry(name, one or "", "found by its name") for name, one in columns.items()),
        ]
        help = "Lines of text, CSV, TSV, JSON, JSON Lines or Parquet, and if need be its columns."
        return Dialog(Form("data", help, entries, read, replaces=True), apply)


def _has(row: ScoredRow, sought: str) -> bool:
    return any(sought in one.casefold() for one in (row.text, row.pair, row.label) if one)


def _question(scene: Scene) -> AskEvaluation | None:
    """The rows are read with the editor's options, and whatever its text."""
    options, prompt = scene.options(DataOptions), scene.state.prompt
    if not options.data or scene.is_opening or not scene.info or scene.info.text_problem:
        return None
    plain = Prompt(form="chat" if prompt.form == "chat" else "text")
    given = Given(replace(plain, bos=prompt.bos, special_tokens=prompt.special_tokens), "cut", scene.state.edits)
    columns = options.text_column, options.pair_column, options.label_column
    return AskEvaluation(options.data, *columns, options.limit, given=given)


def _answer(scene: Scene) -> Record | None:
    return scene.answer_to(question) if (question := _question(scene)) else None


def _found(scene: Scene) -> Evaluation | Notice:
    if not scene.options(DataOptions).data:
        return _NO_DATA
    if scene.info and scene.info.text_problem:
        return Notice(scene.info.text_problem, palette.WARNING)
    if isinstance(answer := _answer(scene), Evaluation):
        return answer
    if scene.failure or scene.is_opening or not scene.info:
        return opening_notice(scene)
    if isinstance(answer, Failure):
        return Notice(answer.message, palette.WARNING, "Press f to choose the file and its columns, or r to try again.")
    if scene.is_cancelled:
        return CANCELLED
    return Notice(
        f"{describe_progress(answer.progress) if isinstance(answer, Waiting) else 'running'}…", advice="Esc stops."
    )
