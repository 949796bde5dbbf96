"""How a token becomes the vector that the first block receives, and how alike tokens' vectors are."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from explorer.errors import Abandoned, Unavailable
from explorer.models.devices import offload
from explorer.records.token_steps import EmbeddingVector
from explorer.runtime import hooks
from explorer.runtime.capture import Capture, hidden_states
from explorer.runtime.hooks import ModuleCall, Tap
from explorer.runtime.locations import embedding_point

_ROWS_PER_PIECE = 8192
_TABLES = {"type": "segment", "segment": "segment", "pos": "position", "wpe": "position", "lang": "language"}


def stages(capture: Capture) -> list[tuple[str, str, Tensor]]:
    """Role, module and (token, width) values of each step that the model takes before its first block."""
    hf, found = capture.hf, list[tuple[str, str, Tensor]]()
    table = hf.get_input_embeddings()
    if not capture.layers:
        raise Unavailable(f"The embedding isn't available for {type(hf).__name__}: its blocks weren't found.")

    def keep(role: str, path: str, value: Any) -> None:
        if isinstance(value, Tensor) and value.is_floating_point() and value.ndim in (2, 3):
            rows = value.reshape(-1, value.shape[-1])
            if len(rows) in capture.text_lengths:
                found.append((role, path, rows[: capture.length].float().to("cpu", copy=True)))

    def before_blocks(call: ModuleCall) -> None:
        path, module, args, _, output = call
        roles = [role for role, _, _ in found]
        if (role := _role(path, module, module is table and "token" not in roles)) is None:
            return
        if role in ("normalised", "projected") and args and roles[-1:] in (["position"], ["segment"]):
            keep("sum", "", args[0])
        keep(role, path, output)

    def first_block(stream: Tensor) -> None:
        keep("result", "", stream)
        raise Abandoned

    steps = [
        (path, one) for path, one in hf.named_modules() if not any(one.children()) or "Position" in type(one).__name__
    ]
    with hooks.watching(steps, before_blocks), suppress(Abandoned):
        capture.forward([], [Tap(embedding_point(in_decoder=False), first_block)])
    if not found:
        raise Unavailable(f"The embedding isn't available for {type(hf).__name__}: it adds tokens before the text.")
    return found


def vectors_at(capture: Capture, found: list[tuple[str, str, Tensor]], position: int, id: int) -> list[EmbeddingVector]:
    table = _table(capture)
    row = table[id].float().cpu()
    vectors = []
    for role, path, values in found:
        if role == "token":
            vectors.append(EmbeddingVector("token", path, tuple(table.shape), row.numpy().copy()))
            if torch.equal(values[position], row):
                continue
            role = "scaled"  # Gemma's table multiplies what it looks up
        vectors.append(EmbeddingVector(role, path, tuple(values.shape), values[position].numpy().copy()))
    return vectors


def neighbours(capture: Capture, id: int, vocabulary: int, count: int) -> list[tuple[int, float]]:
    """The other rows of the table with the largest cosine."""
    table, count = _table(capture), max(count, 0)
    row = nn.functional.normalize(table[id].float(), dim=0)
    pieces = (piece.float() for piece in table[:vocabulary].split(_ROWS_PER_PIECE))
    cosines = torch.cat([piece @ row / piece.norm(dim=1).clamp_min(1e-12) for piece in pieces]).cpu()
    values, ids = cosines.topk(min(count + 1, len(cosines)))
    return [(other, value) for other, value in zip(ids.tolist(), values.tolist(), strict=True) if other != id][:count]


def cosines(capture: Capture, layer: int, start: int, end: int) -> Tensor:
    """(token from start to end, every token), in a layer's output."""
    unit = nn.functional.normalize(hidden_states(capture, layer).float(), dim=1)
    return (unit[start:end] @ unit.T).clamp(-1, 1).cpu()


def _table(capture: Capture) -> Tensor:
    module = capture.hf.get_input_embeddings()
    if not isinstance(module, nn.Embedding) or not module.weight.is_floating_point():
        raise Unavailable(f"This model's embeddings, a {type(module).__name__}, aren't a plain table of vectors.")
    return offload.values_of(module, "weight")


def _role(path: str, module: nn.Module, is_token_table: bool) -> str | None:
    kind, name = type(module).__name__, path.rpartition(".")[2].lower()
    if is_token_table:
        return "token"
    if isinstance(module, nn.Embedding) or ("Position" in kind and "Rotary" not in kind):
        return next((role for part, role in _TABLES.items() if part in name), "other table")
    return "normalised" if "Norm" in kind else "projected" if isinstance(module, nn.Linear) else None
