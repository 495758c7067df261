"""Making unreadable films from good ones, since few real ones are at hand."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from hilum.model.card import CHECKS
from hilum.training.augment.pose import warp
from hilum.training.augment.sampling import changed, field, some, sometimes, uniform
from hilum.training.batch import Batch
from hilum.training.outputs import IS_FRONTAL

_OTHER = CHECKS["posture"].index("other")


def corrupt(batch: Batch) -> Batch:
    """Turn, invert or distort about one film in ten, and say so in the heads `posture` and `polarity`.

    A corrupted chest loses its other labels. A film that is no chest stays so however it is turned.
    """
    films, chest = batch.films, batch.known[IS_FRONTAL]
    to_distort = some(films, 0.03)
    distorted = torch.zeros_like(chest).index_fill(0, to_distort, True).view(-1, 1, 1, 1)
    often = (~chest.view_as(distorted) | distorted) * 0.3
    turns = torch.randint_like(distorted, 1, 4, dtype=torch.long) * (uniform(films, 0, 1) < 0.04 + often)
    inverted = uniform(films, 0, 1) < 0.03 + often / 2 + (turns > 0) * 0.15

    films = changed(to_distort, _distort, films)
    for turn in (1, 2, 3):
        films = torch.where(turns == turn, films.rot90(turn, (2, 3)), films)
    films = torch.where(inverted, 1 - films, films)

    other, turns, inverted = ~chest | distorted.flatten(), turns.flatten(), inverted.flatten()
    corrupted = chest & (other | (turns > 0) | inverted)
    classes = {name: allowed | corrupted[:, None] for name, allowed in batch.classes.items()}
    classes["posture"] = functional.one_hot(turns.masked_fill(other, _OTHER), _OTHER + 1).bool()
    classes["polarity"] = torch.stack([~inverted, inverted], 1) | other[:, None]
    known = {name: flags & ~corrupted for name, flags in batch.known.items()}
    return replace(batch, films=films, classes=classes, known=known)


def _distort(films: Tensor) -> Tensor:
    """A detail, one side alone (much like a lateral), the belly, a warp past recognition, or noise."""
    kind = torch.randint(5, (len(films), 1, 1, 1), device=films.device)
    detail, side, belly, warped, noise = (kind == each for each in range(5))
    part = uniform(films, 0.15, 0.38)
    width = torch.where(detail, part, torch.where(side, uniform(films, 0.38, 0.5), uniform(films, 0.6, 1)))
    height = torch.where(detail | belly, part, uniform(films, 0.7, 1))
    x = (1 - width) * torch.where(side, uniform(films, -1, 1).sign(), uniform(films, -1, 1))
    y = (1 - height) * torch.where(belly, 1.0, uniform(films, -1, 1))
    angle = detail * uniform(films, -math.pi, math.pi)
    cos, sin = angle.cos(), angle.sin()
    sampling = torch.stack([cos * width, -sin * height, x, sin * width, cos * height, y], -1).view(-1, 2, 3)
    films = warp(films, sampling, warped * 0.6 * field(films, 5, 2))
    clouds = field(films, 4) * uniform(films, 0, 0.3) + field(films, 24) * uniform(films, 0, 0.15)
    films = torch.where(noise, 0.5 + clouds + torch.randn_like(films) * uniform(films, 0, 0.4) ** 2, films)
    low, high = films.amin((2, 3), keepdim=True), films.amax((2, 3), keepdim=True)
    films = (films - low) / (high - low + 1e-3)
    return sometimes(0.3, lambda films: films * (field(films, 4) > -0.2), films)
