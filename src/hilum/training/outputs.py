"""A network's named outputs, the keys of their labels and losses, and the grid on which its boxes lie."""

import torch
from torch import Tensor

from hilum.model.card import Heads
from hilum.vocabulary import LUNGS, OPACITY, PNEUMONIA

Outputs = dict[str, Tensor]

FIRST_MASKS = (LUNGS, OPACITY)
# Two keys of `Batch.known` that belong to no head: an upright frontal chest, and a film with pneumonia.
FILM_FLAGS = IS_FRONTAL, HAS_PNEUMONIA = "is.frontal", "has.pneumonia"


def mask_key(mask: str) -> str:
    """The key of a mask's label, loss and layer, which must differ from that of its finding's class head."""
    return mask if mask in FIRST_MASKS else f"{mask}_mask"


def boxes_key(finding: str) -> str:
    return "boxes" if finding == PNEUMONIA else f"{finding}_boxes"


def mask_channels(heads: Heads) -> tuple[str, ...]:
    """The masks in a batch, in order."""
    return tuple(dict.fromkeys([*FIRST_MASKS, *heads.masks]))


def cells_across(size: int) -> int:
    """The side of the grid of boxes, for an input of this size."""
    return size // 16


def cell_centres(cells: int, device: torch.device) -> Tensor:
    """`x, y` from 0 to 1 of each cell of a square grid, row by row."""
    steps = (torch.arange(cells, device=device, dtype=torch.float32) + 0.5) / cells
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)
