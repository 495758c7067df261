"""Random numbers, one for each film of a batch, shaped to broadcast over its pixels."""

import torch
from torch import Tensor
from torch.nn import functional


def uniform(films: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(films), 1, 1, 1, device=films.device).uniform_(low, high)


def chosen(films: Tensor, chance: float) -> Tensor:
    return uniform(films, 0, 1) < chance


def sometimes(chance: float, changed: Tensor, films: Tensor) -> Tensor:
    return torch.where(chosen(films, chance), changed, films)


def field(films: Tensor, knots: int, channels: int = 1) -> Tensor:
    """A smooth random image for each film, of mean 0 and a deviation near 1."""
    noise = torch.randn(len(films), channels, knots, knots, device=films.device)
    return functional.interpolate(noise, films.shape[-2:], mode="bilinear", align_corners=True)
