"""Random numbers, one for each film of a batch, shaped to broadcast over its pixels."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def uniform(films: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(films), 1, 1, 1, device=films.device).uniform_(low, high)


def chosen(films: Tensor, probability: float) -> Tensor:
    return uniform(films, 0, 1) < probability


def some(films: Tensor, probability: float) -> Tensor:
    """The indices of that share of the films. Their number hardly varies, which spares a GPU new kernels."""
    return torch.randperm(len(films), device=films.device)[: int(probability * len(films) + torch.rand(()))]


def sometimes(probability: float, change: Callable[[Tensor], Tensor], films: Tensor) -> Tensor:
    return changed(some(films, probability), change, films)


def changed(indices: Tensor, change: Callable[[Tensor], Tensor], films: Tensor) -> Tensor:
    return films.index_copy(0, indices, change(films[indices])) if len(indices) else films


def field(films: Tensor, knots: int, channels: int = 1) -> Tensor:
    """A smooth random image for each film, of mean 0 and a deviation near 1."""
    noise = torch.randn(len(films), channels, knots, knots, device=films.device)
    return functional.interpolate(noise, films.shape[-2:], mode="bilinear", align_corners=True)
