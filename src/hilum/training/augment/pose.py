"""Moving a film, and its masks and boxes with it."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from hilum.training.augment.sampling import chosen, uniform
from hilum.training.batch import Batch
from hilum.training.outputs import Outputs, cells_across
from hilum.training.recipe import Augment


def vary_pose(batch: Batch, settings: Augment) -> Batch:
    """Turn, zoom, stretch, shear, shift and mirror each film. One in eight is shrunk or turned further."""
    films = batch.films
    angle = math.radians(settings.rotate) * uniform(films, -1, 1) * (1 + chosen(films, 1 / 8))
    zoom = settings.zoom * (uniform(films, -1, 1) - chosen(films, 1 / 8) * uniform(films, 0, 2.5))
    stretch = settings.zoom * uniform(films, -0.4, 0.4)
    mirror = 1 - 2.0 * chosen(films, settings.flip)
    flip_vertical = 1 - 2.0 * chosen(films, settings.flip_vertical)
    shear = math.tan(math.radians(settings.shear)) * uniform(films, -1, 1)
    shift = torch.cat([2 * settings.shift * uniform(films, -1, 1) for _ in "xy"], 1).flatten(1)
    x, y, cos, sin = (
        mirror * (zoom + stretch).exp(),
        flip_vertical * (zoom - stretch).exp(),
        angle.cos(),
        angle.sin(),
    )
    forward = torch.stack([cos * x, (cos * shear - sin) * y, sin * x, (sin * shear + cos) * y], -1)
    return _move(batch, forward.view(-1, 2, 2), shift)


def _move(batch: Batch, forward: Tensor, shift: Tensor) -> Batch:
    """Multiply each place, counted from the centre in half widths, by `forward`, then add `shift`."""
    a, b, c, d = forward.flatten(1).unbind(1)  # torch's own inverse would stall a GPU
    back = (torch.stack([d, -b, -c, a], 1) / (a * d - b * c)[:, None]).view(-1, 2, 2)
    sampling = torch.cat([back, -back @ shift[..., None]], -1)
    return replace(
        batch,
        films=warp(batch.films, sampling),
        masks=warp(batch.masks, sampling),
        boxes=_move_boxes(batch.boxes, forward, shift),
        finding_boxes={name: _move_boxes(each, forward, shift) for name, each in batch.finding_boxes.items()},
        targets=_move_targets(batch.targets, sampling, forward, shift, cells_across(batch.films.shape[-1])),
    )


def _move_targets(targets: Outputs, sampling: Tensor, forward: Tensor, shift: Tensor, cells: int) -> Outputs:
    """Move a teacher's masks, and bring the boxes of its grid onto the student's, which is `cells` across.

    A cell between several of the teacher's takes their boxes in proportion to their scores.
    """

    def on_grid(values: Tensor) -> Tensor:
        planes = values.mT.unflatten(2, (math.isqrt(values.shape[1]), -1))
        return warp(planes, sampling, size=cells).flatten(2).mT

    moved = dict(targets)
    if masks := [name for name in targets if name.startswith("mask.")]:
        planes = warp(torch.stack([targets[name] for name in masks], 1), sampling)
        moved |= dict(zip(masks, planes.unbind(1), strict=True))
    for name in (name for name in targets if name.startswith("box.score")):
        corners, weight = name.replace("score", "corners", 1), targets[name][..., None]
        score = on_grid(weight)
        mean = on_grid(weight * targets[corners]) / score.clamp(min=1e-9)
        moved |= {name: score[..., 0], corners: _move_boxes(mean, forward, shift)}
    if "box.types" in targets:
        moved["box.types"] = on_grid(targets["box.types"])
    return moved


def warp(images: Tensor, sampling: Tensor, bend: Tensor | None = None, size: int | None = None) -> Tensor:
    """Fill each pixel from where the affine `sampling` puts it, plus `bend`; both count from -1 to 1."""
    size = size or images.shape[-1]
    steps = (torch.arange(size, device=images.device) + 0.5) * (2 / size) - 1
    x, y, offset = sampling[:, None, None].unbind(-1)
    grid = x * steps[:, None] + (y * steps[:, None, None] + offset)
    grid = grid if bend is None else grid + bend.permute(0, 2, 3, 1)
    return functional.grid_sample(images, grid, align_corners=False)


def _move_boxes(boxes: Tensor, forward: Tensor, shift: Tensor) -> Tensor:
    """The bounds of the moved ellipse in each box, since those of its moved corners would grow."""
    centre = (boxes[..., :2] + boxes[..., 2:] - 1) @ forward.mT + shift[:, None]
    half = ((boxes[..., 2:] - boxes[..., :2]).square() @ forward.square().mT).sqrt()
    return ((torch.cat([centre - half, centre + half], -1) + 1) / 2).clamp(0, 1)
