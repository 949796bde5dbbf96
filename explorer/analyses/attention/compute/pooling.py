"""Shrinks matrices to fit a picture. A cell keeps its largest weight, so that one strong link stays visible."""

import torch
from torch import Tensor

from explorer.analyses.attention.results import MASKED


class Pool:
    """Takes a few rows at a time. Row `r` of `n` falls in cell `r * cells // n`, and so does a column."""

    def __init__(self, heads: int, shape: tuple[int, int], most: tuple[int, int]) -> None:
        self._rows, self._cells = shape[0], (min(shape[0], most[0]), min(shape[1], most[1]))
        self._by_row = torch.full((heads, self._cells[0], shape[1]), MASKED)

    def add(self, heads: slice, first: int, weights: Tensor, masked: Tensor) -> None:
        """Both are (head, row, column), from row `first` on. Columns that they lack are masked."""
        cells, end = self._cells[0], first + weights.shape[1]
        lowest, highest = first * cells // self._rows, (end - 1) * cells // self._rows
        if cells < self._rows:
            edges = [-(-cell * self._rows // cells) - first for cell in range(lowest + 1, highest + 1)]
            weights = torch.stack([part.amax(dim=1) for part in weights.tensor_split(edges, dim=1)], dim=1)
            as_bytes = masked.view(torch.uint8)  # far quicker to reduce than booleans
            masked = torch.stack([part.amin(dim=1) for part in as_bytes.tensor_split(edges, dim=1)], dim=1).bool()
        target = self._by_row[heads, lowest : highest + 1, : weights.shape[2]]
        torch.maximum(target, weights.masked_fill(masked, MASKED).cpu(), out=target)

    def cells(self) -> Tensor:
        """(head, row, column)."""
        heads, rows, columns = self._by_row.shape
        cell_of = (torch.arange(columns) * self._cells[1] // columns).expand_as(self._by_row)
        return torch.full((heads, rows, self._cells[1]), MASKED).scatter_reduce_(2, cell_of, self._by_row, "amax")

    def largest(self, first_column: int) -> Tensor:
        """(head,) from that column on. 1 where there is no weight, so that it can always end a scale."""
        values = self._by_row[:, :, first_column:].nan_to_num(0).flatten(1)
        largest = values.amax(dim=1) if values.numel() else values.new_zeros(len(values))
        return largest.where(largest > 0, 1)


def shrunk(cells: Tensor, most: tuple[int, int]) -> Tensor:
    """Cells that are already pooled, (head, row, column), in fewer still."""
    pool = Pool(len(cells), (cells.shape[1], cells.shape[2]), most)
    pool.add(slice(None), 0, cells, cells < 0)
    return pool.cells()
