"""Places in a model, and what can be done to them. All are hashable, so a run can be named by its edits."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self, cast

from msgspec import Struct

from explorer.errors import ExplorerError

Kind = Literal["encoder", "decoder", "cross"]
"""Which of an encoder-decoder's stacks, where `cross` is the decoder's attention to the encoder. Otherwise None."""

Action = Literal["zero", "replace", "add"]


class Site(Struct, frozen=True):
    """`Site("head", 9, 6)` is head 6 of layer 9, and `Site("residual", 3, position=-1)` the last token after layer 3.

    A head is its output before the layer's projection, a neuron one input of the MLP's last projection, and a router
    the experts that it chose. The embedding is what the first block receives.
    """

    part: Literal["embedding", "residual", "head", "mlp", "neuron", "router", "module", "logits"]
    layer: int = 0
    index: int | None = None
    """Which head or neuron. None is all of the layer's, side by side."""
    kind: Kind | None = None
    position: int | None = None
    """None is every position, and a negative one counts from the end."""
    path: str = ""
    """Of a module, whose first output is meant."""

    def __post_init__(self) -> None:
        if self.index is not None and self.part not in ("head", "neuron"):
            raise ExplorerError(f"Only a head or a neuron has an index, and not a {self.part}.")

    @property
    def in_decoder(self) -> bool:
        return self.kind in ("decoder", "cross")

    def __str__(self) -> str:
        number = f"{self.layer}.{'*' if self.index is None else self.index}"
        names = {"head": number, "neuron": f"n{number}", "module": self.path, "embedding": "embedding"}
        name = names.get(self.part, f"{self.part}{self.layer}")
        if self.kind:
            name = f"{self.kind}:{name}"
        return name if self.position is None else f"{name}@{self.position}"


class Vector(Struct, frozen=True):
    """(width,), or (position, width) for another at each position. As bytes, it is hashed by its content."""

    shape: tuple[int, ...]
    float32: bytes

    @classmethod
    def of(cls, array: Any) -> Self:
        """From NumPy."""
        return cls(tuple(array.shape), array.astype("float32").tobytes())


class Edit(Struct, frozen=True):
    """`Edit(site)` zeroes it, `Edit(site, "replace", means)` is mean ablation, and `Edit(site, "add", v)` steers."""

    site: Site
    action: Action = "zero"
    vector: Vector | None = None

    def __post_init__(self) -> None:
        if (self.vector is None) != (self.action == "zero"):
            raise ExplorerError("Replacing and adding need a vector, and zeroing takes none.")

    @property
    def is_everywhere_alike(self) -> bool:
        return self.site.position is None and (self.vector is None or len(self.vector.shape) == 1)


def ablations_of(given: str | Iterable[str | tuple[int, int]]) -> tuple[Edit, ...]:
    """From `9.9,9.6`, or a list of such names or of (layer, head). An encoder-decoder's can be `cross:2.0`."""
    edits = []
    for part in given.replace(",", " ").split() if isinstance(given, str) else given:
        # A float can't name a head: 10.1 and 10.10 are the same number.
        name = ".".join(map(str, part)) if isinstance(part, tuple | list) else part if isinstance(part, str) else ""
        if not (found := re.fullmatch(r"(?:(encoder|decoder|cross):)?([0-9]{1,6})\.([0-9]{1,6})", name)):
            raise ExplorerError(f"{part!r} doesn't name a head. Write layer 9, head 6 as the text 9.6.")
        edits.append(Edit(Site("head", int(found[2]), int(found[3]), cast(Kind | None, found[1]))))
    return tuple(dict.fromkeys(edits))


def names_of(edits: Sequence[Edit]) -> list[str]:
    """The reverse of `ablations_of`. No other edit has a spelling, and none must be written down as an ablation."""
    names = [str(edit.site) for edit in edits]
    if ablations_of(names) != tuple(edits):
        raise ExplorerError("Only heads that are switched off can be written down.")
    return names
