"""A network's named outputs, and the grid on which its boxes lie."""

import torch
from torch import Tensor

Outputs = dict[str, Tensor]


def cell_centres(cells: int, device: torch.device) -> Tensor:
    """`x, y` from 0 to 1 of each cell of a square grid, row by row."""
    steps = (torch.arange(cells, device=device, dtype=torch.float32) + 0.5) / cells
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)
