"""The layers of one kind of attention in a run, and why a layer or a head can't be shown."""

from typing import NamedTuple

from explorer.errors import Unavailable, check_index
from explorer.records.sites import Kind
from explorer.runtime.attention.call import Call
from explorer.runtime.attention.interface_call import InterfaceCall
from explorer.runtime.attention.recorder import Written
from explorer.runtime.capture import Capture
from explorer.runtime.softmax_call import Reruns, SoftmaxCall

_TWO_VALUES = "This layer applies the same weights to two sets of values."


class SomeHeads(NamedTuple):
    """Some of a layer's heads, all from one call."""

    call: Call
    heads: slice


class Stack:
    def __init__(self, capture: Capture, kind: Kind | None) -> None:
        self.kind, self.name = kind, type(capture.hf).__name__
        self._owner = {None: "This model", "encoder": "The encoder"}.get(kind, "The decoder")
        in_decoder = kind in ("decoder", "cross")
        self.queries = capture.output_length if in_decoder else capture.length
        self.keys = self.queries if kind == "decoder" else capture.length
        if capture.attends_outside_blocks:
            raise self._unavailable("some of its attention is outside its stack of layers")
        self._layers: list[list[Call]] = []
        self._notes: list[tuple[str, ...]] = []
        reruns = Reruns(capture)
        for index, layer in enumerate(capture.layers):
            if layer.in_decoder == in_decoder:
                self._add(_calls_of(layer.calls, reruns, index))
        if not any(self._layers):
            raise self._unavailable(
                f"no {f'{kind} ' if kind else ''}layer takes a softmax over the whole text: "
                "it is recurrent, or its attention is linear or in bands"
            )
        self.heads = [sum(call.shape[0] for call in calls) for calls in self._layers]
        """By layer. Where a layer attends twice, its heads are numbered through both."""

    def calls(self, layer: int) -> list[Call]:
        check_index("layer", layer, len(self._layers), self._owner)
        if not self._layers[layer]:
            others = ", ".join(str(index) for index, heads in enumerate(self.heads) if heads)
            raise Unavailable(f"Layer {layer} has no attention to show. Choose one of these layers: {others}.")
        return self._layers[layer]

    def head(self, layer: int, head: int) -> SomeHeads:
        calls = self.calls(layer)
        check_index("head", head, self.heads[layer], f"Layer {layer}")
        own = head
        for call in calls:
            if own < call.shape[0]:
                break
            own -= call.shape[0]
        return self._checked(SomeHeads(call, slice(own, own + 1)), f"Head {layer}.{head}")

    def parts(self, layer: int, most: int) -> list[SomeHeads]:
        """All of a layer's heads, `most` at a time where the model allows so few."""
        parts = []
        for call in self.calls(layer):
            size, heads = max(most // call.granule, 1) * call.granule, call.shape[0]
            parts += [SomeHeads(call, slice(start, min(start + size, heads))) for start in range(0, heads, size)]
        return [self._checked(part, f"Layer {layer}") for part in parts]

    def notes(self, layer: int) -> tuple[str, ...]:
        return (*self._notes[layer], *dict.fromkeys(note for call in self.calls(layer) for note in call.notes()))

    def _add(self, found: list[Call | None]) -> None:
        # A decoder's block looks at its own text first, and then at the encoder's.
        found = found[:1] if self.kind == "decoder" else found[1:] if self.kind == "cross" else found
        calls = [call for call in found if call and call.shape[1:] == (self.queries, self.keys)]
        if len(calls) < len(found):
            # Nor are its other layers shown: in a model that pools or adds tokens, a shape can match by chance.
            raise self._unavailable("its queries and keys aren't just the text's tokens: it pools them, or adds others")
        repeats = len(calls) == 2 and _same_weights(*calls)
        several = f"This layer attends {len(calls)} times, and its heads are numbered through all of them."
        self._notes.append((_TWO_VALUES,) if repeats else ((several,) if len(calls) > 1 else ()))
        self._layers.append(calls[:1] if repeats else calls)

    def _checked(self, part: SomeHeads, subject: str) -> SomeHeads:
        if not part.call.is_exact(part.heads):
            raise Unavailable(
                f"{subject} isn't shown: the weights that we compute don't reproduce its output in {self.name}."
            )
        return part

    def _unavailable(self, reason: str) -> Unavailable:
        return Unavailable(f"Attention isn't available for {self.name}, because {reason}.")


def _calls_of(found: list[Call | Written | None], reruns: Reruns, layer: int) -> list[Call | None]:
    """Beside calls through the interface, a block's own softmax is about something else, such as earlier layers."""
    written = [call for call in found if isinstance(call, Written)]
    others = [call for call in found if not isinstance(call, Written)]
    return others or [SoftmaxCall(call.shape, reruns, layer, index) for index, call in enumerate(written)]


def _same_weights(first: Call, second: Call) -> bool:
    if not (isinstance(first, InterfaceCall) and isinstance(second, InterfaceCall)):
        return False
    return first.eager.query is second.eager.query and first.eager.key is second.eager.key
