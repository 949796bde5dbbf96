"""The model's own head, run on each layer's output."""

from explorer.analyses.lens.compute.layers import LayerReadout
from explorer.analyses.lens.question import AskLens, AskLensGrid, Lens, LensGrid
from explorer.runtime.jobs import Job
from explorer.service.ask import answer
from explorer.service.context import Context


@answer.register
def lens(question: AskLens, context: Context) -> Lens:
    readout = context.run(question).outputs_at(question.position).readout
    layers = context.keep("lens", lambda: LayerReadout(readout), readout)
    return layers.at(readout.one_position(question.position), question.top, readout.tracked_ids(question.track))


@answer.register
def lens_grid(question: AskLensGrid, context: Context) -> Job[LensGrid]:
    readout = context.run(question).outputs.readout
    return context.keep("lens", lambda: LayerReadout(readout), readout).grid(question.start, question.end)
