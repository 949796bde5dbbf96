"""The pictures that `explorer predict`, `score` and `generate` print."""

from explorer.analyses.predict.draw.endings import endings_panel
from explorer.analyses.predict.draw.generation import generation_panel
from explorer.analyses.predict.draw.scores import scores_panel, scores_table
from explorer.analyses.predict.question import AskGeneration, AskPrediction, AskScores, Endings
from explorer.drawing import palette
from explorer.drawing.by_token import labels_panel
from explorer.drawing.candidates import prediction_panel
from explorer.drawing.canvas import Canvas, picture
from explorer.drawing.lines import Line, wrap
from explorer.records.generation import Generation
from explorer.records.prediction import Prediction
from explorer.records.scores import Scores
from explorer.records.tasks import TOKEN_LABELS


@picture.register
def prediction(question: AskPrediction, canvas: Canvas) -> list[Line]:
    record, width = canvas.ask(question, Prediction), canvas.width
    if record.task in TOKEN_LABELS and question.position is None:
        lines = list(labels_panel(record, width, None, canvas.colours))
    else:
        lines = [line for index in range(len(record.positions)) for line in prediction_panel(record, index, width)]
    for name, loss in (("whole text", record.loss), ("reply", record.reply_loss)):
        if loss is not None:
            lines += wrap(f"Loss of the {name}: {loss:.4f} nats per token.", width, palette.MUTED)
    return lines


@picture.register
def scored_text(question: AskScores, canvas: Canvas) -> list[Line]:
    if question.ending:
        return endings_panel(canvas.ask(question, Endings), canvas.width)
    record = canvas.ask(question, Scores)
    return scores_panel(record, canvas.width, None, canvas.colours) + scores_table(record, canvas.width)


@picture.register
def generated_text(question: AskGeneration, canvas: Canvas) -> list[Line]:
    return generation_panel(canvas.ask(question, Generation), canvas.width, None, canvas.colours)
