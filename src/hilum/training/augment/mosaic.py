"""Four films in one, so that a detector sees more and smaller lesions in a step."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from hilum.training.augment.sampling import chosen
from hilum.training.batch import Batch

_CORNERS = [(0, 0), (1, 0), (0, 1), (1, 1)]


def mosaic(batch: Batch, probability: float) -> Batch:
    """Tile some films with the three before them. A mosaic has the masks and boxes that all four had."""
    known = {name: torch.stack(_four(flags)).all(0) for name, flags in batch.known.items()}
    tiled = chosen(batch.films, probability).flatten() & known["boxes"]

    def either(changed: Tensor, plain: Tensor) -> Tensor:
        return torch.where(tiled.view(-1, *[1] * (plain.ndim - 1)), changed, plain)

    def tiled_boxes(boxes: Tensor) -> Tensor:
        corners = (boxes.new_tensor(corner * 2) for corner in _CORNERS)
        moved = [(each + corner) / 2 for each, corner in zip(_four(boxes), corners, strict=True)]
        return either(torch.cat(moved, 1), functional.pad(boxes, (0, 0, 0, 3 * boxes.shape[1])))

    known |= {name: torch.zeros_like(tiled) for name in batch.numbers}
    return replace(
        batch,
        films=either(_tile(batch.films), batch.films),
        masks=either(_tile(batch.masks), batch.masks),
        boxes=tiled_boxes(batch.boxes),
        finding_boxes={name: tiled_boxes(each) for name, each in batch.finding_boxes.items()},
        types=torch.cat(_four(batch.types), 1),
        classes={name: allowed | tiled[:, None] for name, allowed in batch.classes.items()},
        known={name: either(known[name], flags) for name, flags in batch.known.items()},
    )


def _four(values: Tensor) -> list[Tensor]:
    return [values.roll(shift, 0) for shift in range(4)]


def _tile(images: Tensor) -> Tensor:
    a, b, c, d = _four(functional.avg_pool2d(images, 2))
    return torch.cat([torch.cat([a, b], -1), torch.cat([c, d], -1)], -2)
