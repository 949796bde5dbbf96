"""What a tensor holds, and what a module does in a run."""

import torch

from explorer.analyses.weights.compute import tensor_statistics
from explorer.analyses.weights.compute.parts import readable_parameter, source_of
from explorer.analyses.weights.question import (
    Activation,
    Activity,
    AskActivation,
    AskActivity,
    AskNonFinite,
    AskSource,
    AskTensor,
    FirstNonFinite,
    SourceCode,
    TensorStatistics,
)
from explorer.errors import Unavailable, checked_position
from explorer.models import mapped
from explorer.models.inspection import module_at
from explorer.runtime import watching
from explorer.runtime.capture import Capture
from explorer.runtime.finite import notes_on
from explorer.runtime.run import RecordedRun
from explorer.service.ask import answer
from explorer.service.context import Context

_UNITS = 8


@answer.register
def source(question: AskSource, context: Context) -> SourceCode:
    return source_of(context.model.hf, question.module)


@answer.register
def tensor(question: AskTensor, context: Context) -> TensorStatistics:
    model = context.loaded()
    with mapped.unchanged(model.hf):
        values = readable_parameter(model.hf, question.name, model.quantised)
        return tensor_statistics.describe(question.name, values, question.rows, question.columns, model.notes)


@answer.register
def activation(question: AskActivation, context: Context) -> Activation:
    run = context.run(question)
    capture, watched = _watch(run, question.module, question.layer, context)
    if (output := watched.output) is None:
        raise Unavailable(f"{question.module} gave no tensor in this run: the model doesn't call it.")
    output = output.float() if output.dtype == torch.bfloat16 else output
    values = output.squeeze(0) if output.ndim > 1 else output
    labels = run.text.tokens.labels
    # A decoder's rows are another text's tokens.
    is_by_token = capture is run.capture and watched.by_token(len(labels)) is not None and len(values) == len(labels)
    layer = watching.in_own_stack(capture, watched.layer)
    return Activation(question.module, layer, values.numpy().copy(), labels if is_by_token else None, notes=run.notes)


@answer.register
def activity(question: AskActivity, context: Context) -> Activity:
    run = context.run(question)
    position = checked_position(question.position, len(run.id.ids))
    capture, watched = _watch(run, question.module, question.layer, context)
    # `position` is in the encoder's text, and a decoder's rows are another text's tokens.
    values = watched.by_token(len(run.id.ids)) if capture is run.capture else None
    norms, units, notes = None, [], run.notes
    if values is not None:
        at_position = values[position].float()
        largest = at_position.abs().topk(min(_UNITS, len(at_position))).indices.tolist()
        units = [(index, float(at_position[index])) for index in largest]
        lengths = torch.linalg.vector_norm(values, dim=1, dtype=torch.promote_types(values.dtype, torch.float32))
        norms, notes = lengths.numpy(), notes + notes_on(lengths)
    shapes = watched.input_shapes, watched.output_shapes
    layer = watching.in_own_stack(capture, watched.layer)
    return Activity(question.module, layer, watched.calls, *shapes, position, norms, units, notes=notes)


@answer.register
def first_non_finite(question: AskNonFinite, context: Context) -> FirstNonFinite:
    run = context.run(question)
    path, layer = watching.first_non_finite(capture := run.decoded()[0]) or (None, None)
    return FirstNonFinite(path, watching.in_own_stack(capture, layer), notes=run.notes)


def _watch(run: RecordedRun, module: str, layer: int | None, context: Context) -> tuple[Capture, watching.Watched]:
    """The latest is kept, so that moving along the text costs nothing."""
    hf = run.model.hf
    in_encoder = run.has_decoder and module_at(hf, module) in hf.get_encoder().modules()
    capture = run.capture if in_encoder else run.decoded()[0]
    key = module, watching.layer_of(capture, module, layer)
    return capture, context.keep("watched", lambda: watching.watch(capture, *key), key)
