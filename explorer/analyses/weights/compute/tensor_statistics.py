"""Statistics of a tensor, a piece at a time, so that a large one is never copied whole."""

import math

import torch
from torch import Tensor

from explorer.analyses.weights.question import TensorStatistics

_PIECE = 1 << 20


def describe(name: str, tensor: Tensor, rows: int, columns: int, notes: tuple[str, ...]) -> TensorStatistics:
    pieces = tensor.reshape(-1).split(_PIECE)
    count = zeros = nans = 0
    low, high, total = math.inf, -math.inf, 0.0
    for piece in pieces:
        values = _finite(piece)
        if len(values) < len(piece):
            nans += int(piece.isnan().sum())
        if len(values):
            smallest, largest = values.aminmax()
            low, high = min(low, float(smallest)), max(high, float(largest))
            count, total = count + len(values), total + float(values.sum())
            zeros += len(values) - int(values.count_nonzero())
    if not count:
        low = high = math.nan
    mean = total / count if count else math.nan

    squares, histogram = 0.0, torch.zeros(columns, dtype=torch.float64)
    for values in map(_finite, pieces if count else ()):
        histogram += _histogram(values, columns, low, high)
        squares += float((centred := values - mean) @ centred)
    deviation = math.sqrt(squares / count) if count else math.nan
    infinities = tensor.numel() - count - nans
    magnitudes = _magnitudes(tensor, rows, columns).numpy()
    counts = histogram.long().numpy()
    return TensorStatistics(name, low, high, mean, deviation, zeros, nans, infinities, counts, magnitudes, notes=notes)


def _finite(piece: Tensor) -> Tensor:
    values = piece.cpu().double()
    return values if values.sum().isfinite() else values[values.isfinite()]


def _histogram(values: Tensor, bins: int, low: float, high: float) -> Tensor:
    """The counts of `histc`, which takes several times as long."""
    if not 0 < (high - low) * bins < math.inf:
        return values.histc(bins, low, high)
    return (values - low).mul_(bins).div_(high - low).int().clamp_(max=bins - 1).bincount(minlength=bins)


def _magnitudes(tensor: Tensor, rows: int, columns: int) -> Tensor:
    """The last dimension runs across, and all others down."""
    if not tensor.numel():
        return torch.zeros(1, 1)
    matrix = tensor.reshape(-1, tensor.shape[-1] if tensor.ndim else 1)
    bands = matrix.tensor_split(min(rows, len(matrix)))
    by_row = torch.stack([torch.maximum(band.amax(0), -band.amin(0)) for band in bands]).float().cpu()
    cells = torch.stack([band.amax(1) for band in by_row.tensor_split(min(columns, matrix.shape[1]), dim=1)], dim=1)
    return cells.masked_fill(cells.isinf(), math.nan)
