"""The arguments of a call through transformers' attention interface, and the model's eager function on part of them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from explorer.compat.torch_internals import Function
from explorer.errors import check_device
from explorer.models.devices.offload import at_hand
from explorer.runtime.overrides import evaluating
from explorer.runtime.windows import WindowMask

FAILURES = (RuntimeError, TypeError, ValueError, IndexError, AttributeError)
"""What an eager function raises when it can't work on a part."""

_CELLS_AT_ONCE = 1 << 22
_TRIAL = 32


@dataclass(frozen=True)
class Eager:
    function: Function
    fused: bool
    """Whether the model ran a fused kernel in its place."""
    module: nn.Module
    query: Tensor  # (1, head, token, width)
    key: Tensor  # (1, key head, token, width)
    value: Tensor  # (1, key head, token, width)
    mask: Tensor | None
    args: tuple[Any, ...]
    options: dict[str, Any]

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.query.shape[1], self.query.shape[2], self.key.shape[2]

    @property
    def group(self) -> int:
        """How many heads share a key head."""
        return max(self.query.shape[1] // self.key.shape[1], 1)

    @property
    def implicitly_causal(self) -> bool:
        """The fused kernel is given no mask where a flag can say the same."""
        flag = self.options.get("is_causal")
        causal = getattr(self.module, "is_causal", True) if flag is None else flag
        # One query sees every key, whatever the flag.
        return self.fused and self.mask is None and (self.shape[1] > 1 or self.shape[2] == 1) and bool(causal)

    def __call__(
        self, heads: slice, queries: slice | list[int], keys: int, weights_only: bool = False
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """On the first `keys`: the output (1, query, head, width), the weights (1, head, query, key), and the mask."""
        key_heads = slice(heads.start // self.group, heads.stop // self.group)
        # Fused kernels accumulate in float32, so float32 is closest to what the model did.
        dtype = torch.promote_types(self.query.dtype, torch.float32) if self.fused else self.query.dtype

        def select(value: Any) -> Any:
            """This part of a mask or a bias."""
            if not isinstance(value, Tensor) or value.ndim != 4:
                return value
            if isinstance(value, WindowMask):
                return value.rows(queries)[..., :keys]
            value = value[:, heads] if value.shape[1] == self.shape[0] else value
            return (value[:, :, queries] if value.shape[2] == self.shape[1] else value)[..., :keys]

        mask = select(self.mask)
        if self.implicitly_causal:
            tokens = torch.arange(max(self.shape[1:]), device=self.query.device)
            mask = (tokens[:keys] <= tokens[queries, None])[None, None]
        if mask is not None and mask.dtype == torch.bool:
            mask = torch.zeros_like(mask, dtype=dtype).masked_fill_(~mask, torch.finfo(dtype).min)
        with evaluating(self.module), at_hand(self.module):
            output, weights = self.function(
                self.module,
                self.query[:, heads, queries].to(dtype),
                self.key[:, key_heads, :keys].to(dtype),
                self.value[:, key_heads, :keys, : 1 if weights_only else None].to(dtype),
                mask,
                *self.args,
                **{name: select(option) for name, option in self.options.items()},
            )
        return output, weights, mask

    def output_in_blocks(self) -> Tensor | None:
        """The whole output, without the whole matrix. None where that is small, or the function needs all of it."""
        heads, queries, keys = self.shape
        if heads * queries * keys <= _CELLS_AT_ONCE or not self.splits():
            return None
        rows = max(_CELLS_AT_ONCE // (heads * keys), _TRIAL)
        blocks = (slice(start, start + rows) for start in range(0, queries, rows))
        return torch.cat([self(slice(0, heads), block, keys)[0] for block in blocks], dim=1)

    def splits(self) -> bool:
        """Whether a query's output is the same wherever its block begins, tried on the first few tokens."""
        heads, size = slice(0, self.shape[0]), min(_TRIAL, *self.shape[1:])
        try:
            whole, late = (self(heads, slice(start, size), size)[0] for start in (0, size // 2))
            tolerance = max(1e-5, 4 * torch.finfo(whole.dtype).eps) * float(whole.abs().max())
            return whole.shape[1] == size and torch.allclose(whole[:, size // 2 :], late, rtol=0, atol=tolerance)
        except FAILURES as error:
            check_device(error)
            return False


def bind(function: Function, fused: bool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Eager | None:
    """None for a call that isn't on one text's queries, keys and values."""

    def named(
        module: Any, query: Any, key: Any, value: Any, attention_mask: Any = None, *rest: Any, **more: Any
    ) -> Any:
        usual = all(isinstance(part, Tensor) and part.ndim == 4 and len(part) == 1 for part in (query, key, value))
        return Eager(function, fused, module, query, key, value, attention_mask, rest, more) if usual else None

    try:
        eager: Eager | None = named(*args, **kwargs)
    except TypeError:
        return None
    return eager


def bind_fused(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Eager | None:
    """For a model that calls torch's kernel itself, as a repository's own code often does. It has no eager function."""
    mask = None if attn_mask is None else attn_mask[(None,) * (4 - attn_mask.ndim)]
    options = {"is_causal": is_causal, "scale": scale or query.shape[-1] ** -0.5}
    return bind(_as_torch_defines_it, True, (nn.Module(), query, key, value, mask), options)


def _as_torch_defines_it(
    _: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, is_causal: bool
) -> tuple[Tensor, Tensor]:
    key, value = (part.repeat_interleave(query.shape[1] // part.shape[1], dim=1) for part in (key, value))
    scores = query @ key.mT * scale
    weights = (scores if mask is None else scores + mask).softmax(dim=-1)
    return (weights @ value).transpose(1, 2), weights
