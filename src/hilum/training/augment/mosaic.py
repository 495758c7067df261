"""Four films in one, so that a detector sees more and smaller lesions in a step."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from hilum.training.augment.sampling import chosen
from hilum.training.batch import Batch

_CORNERS = [(0, 0), (1, 0), (0, 1), (1, 1)]


def mosaic(batch: Batch, chance: float) -> Batch:
    """Tile some films with the three before them. A mosaic has no class, and the labels that all four had."""
    known = {name: torch.stack(_four(flags)).all(0) for name, flags in batch.known.items()}
    tiled = chosen(batch.films, chance).flatten() & known["boxes"]

    def either(changed: Tensor, plain: Tensor) -> Tensor:
        return torch.where(tiled.view(-1, *[1] * (plain.ndim - 1)), changed, plain)

    corners = (batch.boxes.new_tensor(corner * 2) for corner in _CORNERS)
    boxes = torch.cat(
        [(each + corner) / 2 for each, corner in zip(_four(batch.boxes), corners, strict=True)], 1
    )
    return replace(
        batch,
        films=either(_tile(batch.films), batch.films),
        masks=either(_tile(batch.masks), batch.masks),
        boxes=either(boxes, functional.pad(batch.boxes, (0, 0, 0, 3 * batch.boxes.shape[1]))),
        types=torch.cat(_four(batch.types), 1),
        classes={name: allowed | tiled[:, None] for name, allowed in batch.classes.items()},
        known={name: either(known[name], flags) for name, flags in batch.known.items()},
    )


def _four(values: Tensor) -> list[Tensor]:
    return [values.roll(shift, 0) for shift in range(4)]


def _tile(images: Tensor) -> Tensor:
    a, b, c, d = _four(functional.avg_pool2d(images, 2))
    return torch.cat([torch.cat([a, b], -1), torch.cat([c, d], -1)], -2)
