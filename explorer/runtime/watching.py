"""What one module took and gave in a run. Nothing of this is kept by the run: the module is watched in a replay."""

from dataclasses import dataclass, field

from torch import Tensor

from explorer.errors import Unavailable
from explorer.models.inspection import module_at
from explorer.runtime import hooks
from explorer.runtime.capture import Capture
from explorer.runtime.finite import all_finite
from explorer.runtime.hooks import ModuleCall, tensors_in

_MOST_LOGITS = 1 << 27


@dataclass
class Watched:
    layer: int | None
    calls: int = 0
    input_shapes: list[tuple[int, ...]] = field(default_factory=list)
    output_shapes: list[tuple[int, ...]] = field(default_factory=list)
    output: Tensor | None = None
    """The first tensor of the first call's output."""

    def by_token(self, length: int) -> Tensor | None:
        """(token, unit), where it is clear which axis is the tokens'."""
        if self.output is None or self.output.ndim < 2 or not self.output.is_floating_point():
            return None
        if self.output.ndim == 2 and self.layer is None:
            return None  # outside a block, a table such as DeBERTa's relative positions can be as long as the text
        axes = [axis for axis, size in enumerate(self.output.shape[:-1]) if size == length]
        if len(axes) != 1 and length > 1:
            return None
        return self.output.movedim(axes[0], 0).reshape(length, -1) if axes else None


def layer_of(capture: Capture, path: str, wanted: int | None) -> int | None:
    """The layer in which a module runs. Of a shared block's layers, the wanted one or else the first."""
    module = module_at(capture.hf, path)
    owners = {block for block in capture.blocks.modules if module in block.modules()}
    layers = [index for index, layer in enumerate(capture.layers) if layer.block in owners]
    return wanted if wanted in layers else next(iter(layers), None)


def in_own_stack(capture: Capture, layer: int | None) -> int | None:
    """A decoder's layers count from zero too."""
    if layer is None or not capture.layers[layer].in_decoder:
        return layer
    return sum(other.in_decoder for other in capture.layers[:layer])


def watch(capture: Capture, path: str, layer: int | None) -> Watched:
    module = module_at(capture.hf, path)
    head = capture.hf.get_output_embeddings() if capture.has_logits else None
    needs_logits = any(part is head for part in module.modules())
    if needs_logits and not _can_hold_logits(capture):
        raise Unavailable("This module's output is every token's logits, too many to hold. Predict shows any one's.")
    watched = Watched(layer)

    def start_again() -> None:
        watched.calls = 0

    def note(call: ModuleCall) -> None:
        if layer is not None and capture.blocks.current != layer:
            return
        watched.calls += 1
        if watched.calls == 1:
            outputs = list(tensors_in(call.output))
            watched.input_shapes = [tuple(tensor.shape) for tensor in tensors_in((call.args, call.kwargs))]
            watched.output_shapes = [tuple(tensor.shape) for tensor in outputs]
            # Copied, because the model may go on to change it in place.
            watched.output = outputs[0].to("cpu", copy=True) if outputs else None

    with hooks.watching([(path, module)], note):
        capture.replay(None if needs_logits else [], really=layer, before_full_pass=start_again)
    return watched


def first_non_finite(capture: Capture) -> tuple[str, int | None] | None:
    """The path and layer of the first module to finish with an output that isn't finite."""
    found: list[tuple[str, int | None]] = []

    def check(call: ModuleCall) -> None:
        first = next(tensors_in(call.output), None)
        if not found and first is not None and first.is_floating_point() and not all_finite(first):
            found.append((call.path, capture.blocks.current))

    with hooks.watching(capture.hf.named_modules(), check):
        capture.forward(None if _can_hold_logits(capture) else [capture.output_length - 1])
    return next(iter(found), None)


def _can_hold_logits(capture: Capture) -> bool:
    return capture.output_length * capture.vocabulary <= _MOST_LOGITS
