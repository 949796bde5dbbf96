"""Predictions, scores and generation."""

from explorer.analyses.predict.compute.endings import rank_endings
from explorer.analyses.predict.question import AskGeneration, AskPrediction, AskScores, Endings
from explorer.records.generation import Generation
from explorer.records.prediction import Prediction
from explorer.records.scores import Scores
from explorer.runtime.jobs import Job
from explorer.service.ask import answer
from explorer.service.context import Context


@answer.register
def prediction(question: AskPrediction, context: Context) -> Job[Prediction]:
    run = context.run(question)
    return run.predict(question.position, question.top, question.track, question.sampling, question.loss)


@answer.register
def scores(question: AskScores, context: Context) -> Job[Scores] | Job[Endings]:
    run = context.run(question)
    return rank_endings(run, question.ending) if question.ending else run.outputs.scores(question.track)


@answer.register
def generation(question: AskGeneration, context: Context) -> Generation:
    generator = context.run(question).generator(question.sampling)
    return generator.write(question.max_new_tokens, question.top, question.drawn, context.watch)
