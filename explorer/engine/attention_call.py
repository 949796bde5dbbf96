"""One recorded attention call, from which the model's own eager function computes any rows of any head."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from explorer.engine.patching import Function

_PROBE_ROWS = 8


@dataclass(frozen=True)
class _Inputs:
    module: nn.Module
    query: Tensor  # (1, head, token, width)
    key: Tensor  # (1, key head, token, width)
    value: Tensor  # (1, key head, token, width)
    mask: Tensor | None
    args: tuple[Any, ...]
    options: dict[str, Any]


def _bind(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any = None, *args: Any, **options: Any
) -> _Inputs:
    return _Inputs(module, query, key, value, attention_mask, args, options)


class AttentionCall:
    def __init__(
        self, eager: Function, fused: bool, args: tuple[Any, ...], kwargs: dict[str, Any], output: Tensor
    ) -> None:
        self._eager, self._fused, self._args, self._kwargs = eager, fused, args, kwargs
        # A few rows of the real output are enough to check our weights against.
        self._probes = torch.linspace(0, output.shape[1] - 1, _PROBE_ROWS, device=output.device).long().unique()
        self._probe_outputs = output[0, self._probes]  # (probe, head, width)
        self._routes: dict[int, slice | None] = {}

    @cached_property
    def _inputs(self) -> _Inputs:
        return _bind(*self._args, **self._kwargs)

    @property
    def heads(self) -> int:
        return self._inputs.query.shape[1]

    def is_square(self, length: int) -> bool:
        """Whether its queries and keys are exactly the text's tokens."""
        tensors = (self._inputs.query, self._inputs.key)
        return all(tensor.ndim == 4 and (tensor.shape[0], tensor.shape[2]) == (1, length) for tensor in tensors)

    def is_exact(self, head: int) -> bool:
        """Whether our weights × the values give what this head really output."""
        return self._route(head) is not None

    def rows(self, head: int, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The weights, and which of them are masked: both (position, key)."""
        heads = self._route(head)
        assert heads is not None
        weights, masked = self._compute(head, heads, positions.to(self._probes.device))
        return weights.float().cpu(), masked.cpu()

    def _route(self, head: int) -> slice | None:
        """The fewest heads that the eager function must be given to get this one right."""
        if head not in self._routes:
            size = self._group_size
            group = slice(head // size * size, head // size * size + size)
            # A function that reads per-head parameters from its module, such as sinks, needs all heads.
            candidates = (group, slice(0, self.heads))
            self._routes[head] = next((heads for heads in candidates if self._reproduces(head, heads)), None)
        return self._routes[head]

    @property
    def _group_size(self) -> int:
        return self.heads // self._inputs.key.shape[1]

    def _reproduces(self, head: int, heads: slice) -> bool:
        try:
            weights, _ = self._compute(head, heads, self._probes)
            values = self._inputs.value[0, head // self._group_size]  # (key, width)
            ours, real = weights.float() @ values.float(), self._probe_outputs[:, head].float()
            tolerance = max(1e-3, 4 * torch.finfo(values.dtype).eps) * float(real.nan_to_num(0, 0, 0).abs().max())
            return torch.allclose(ours, real, rtol=0, atol=tolerance, equal_nan=True)
        except (RuntimeError, TypeError, ValueError, IndexError, AttributeError):
            return False

    def _compute(self, head: int, heads: slice, positions: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self._inputs
        key_heads = slice(heads.start // self._group_size, heads.stop // self._group_size)
        # Fused kernels accumulate in float32, so float32 is closest to what the model did.
        dtype = torch.promote_types(inputs.query.dtype, torch.float32) if self._fused else inputs.query.dtype

        def select(value: Any) -> Any:
            """These heads and rows of a mask or a bias."""
            if not isinstance(value, Tensor) or value.ndim != 4:
                return value
            value = value[:, heads] if value.shape[1] == self.heads else value
            return value[:, :, positions] if value.shape[2] == inputs.query.shape[2] else value

        mask = select(inputs.mask)
        if mask is None and self._implicitly_causal():
            mask = (torch.arange(inputs.key.shape[2], device=positions.device) <= positions[:, None])[None, None]
        if mask is not None and mask.dtype == torch.bool:
            mask = torch.where(mask, 0.0, torch.finfo(dtype).min).to(dtype)

        _, weights = self._eager(
            inputs.module,
            inputs.query[:, heads, positions].to(dtype),
            inputs.key[:, key_heads].to(dtype),
            inputs.value[:, key_heads].to(dtype),
            mask,
            *inputs.args,
            **{name: select(option) for name, option in inputs.options.items()},
        )
        hidden = torch.tensor(False, device=weights.device) if mask is None else mask <= torch.finfo(mask.dtype).min / 2
        index = head - heads.start
        return weights[0, index], hidden.expand_as(weights)[0, index]

    def _implicitly_causal(self) -> bool:
        """The fused kernel is given no mask where a flag can say the same."""
        flag = self._inputs.options.get("is_causal")
        return self._fused and bool(getattr(self._inputs.module, "is_causal", True) if flag is None else flag)
