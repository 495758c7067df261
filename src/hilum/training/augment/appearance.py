"""Changing how a film looks but not where things are, so that a network cannot learn a hospital's look."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from hilum.training.augment.sampling import chosen, field, sometimes, uniform
from hilum.training.recipe import Augment


def vary_appearance(films: Tensor, settings: Augment) -> Tensor:
    """Each channel changes on its own, which also varies the saturation of a coloured input."""
    planes = films.reshape(-1, 1, *films.shape[-2:])
    for probability, change in (
        (settings.tone, _tone),
        (settings.marks, lambda planes: _mark(_mark(planes))),
        (settings.shrink, _shrink),
        (settings.texture, _focus),
        (settings.texture / 2, lambda planes: planes + torch.randn_like(planes) * uniform(planes, 0, 0.025)),
        (settings.texture / 2, _compress),
    ):
        planes = sometimes(probability, change, planes) if probability else planes
    return planes.clamp(0, 1).reshape(films.shape)


def blank_outside(films: Tensor, lungs: Tensor) -> Tensor:
    """Grey out all but the lungs `(n, rows, columns)`, the heart between them, and a margin of 2% to 8%."""
    margin = int(torch.randint(1, 5, ()))
    near = functional.adaptive_max_pool2d(lungs[:, None], 48)
    near = functional.max_pool2d(near, 2 * margin + 1, 1, margin)
    between = near.cummax(-1).values.minimum(near.flip(-1).cummax(-1).values.flip(-1))
    keep = functional.interpolate(between, films.shape[-2:], mode="bilinear")
    keep = torch.where(chosen(films, 0.5), keep.round(), keep)
    found = (lungs.mean((1, 2)) > 0.05).view(-1, 1, 1, 1)
    return torch.where(found, keep * films + (1 - keep) * uniform(films, 0, 0.8), films)


def _tone(films: Tensor) -> Tensor:
    """Gamma, an S-curve either way, uneven exposure, and a narrower window."""
    films = films.clamp(0, 1) ** uniform(films, -0.55, 0.55).exp()
    films = films + uniform(films, -0.07, 0.07) * torch.sin(2 * math.pi * films)
    films = films * (1 + field(films, 3) * uniform(films, 0, 0.08))
    return (films * uniform(films, 0.95, 1.12) - uniform(films, -0.03, 0.06)).clamp(0, 1)


def _shrink(films: Tensor) -> Tensor:
    """A film that was stored at 112 to 256 pixels, and has been enlarged again."""
    size = films.shape[-1]
    small = functional.interpolate(films, min(int(torch.randint(112, 257, ())), size), mode="area")
    return functional.interpolate(small, size, mode="bilinear")


def _focus(films: Tensor) -> Tensor:
    """Anything from the blur of a small file enlarged to a vendor's edge enhancement."""
    count = len(films)
    taps = torch.arange(-4, 5, device=films.device)
    kernel = (-0.5 * (taps / uniform(films, 0.5, 1.5)).square()).softmax(-1)
    padded = functional.pad(films, (4, 4, 4, 4), mode="replicate").transpose(0, 1).contiguous()
    blurred = functional.conv2d(functional.conv2d(padded, kernel, groups=count), kernel.mT, groups=count)
    return torch.lerp(blurred.transpose(0, 1), films, uniform(films, -1.2, 2.2).clamp(min=0))


def _compress(films: Tensor) -> Tensor:
    """Add what JPEG does to a file of anything from half to one and a half times the input's size."""
    size = films.shape[-1]
    stored = functional.interpolate(films, 8 * math.ceil(size * (0.5 + torch.rand(())) / 8), mode="bilinear")
    return films + functional.interpolate(_jpeg(stored) - stored, size, mode="bilinear")


def _jpeg(films: Tensor) -> Tensor:
    """JPEG's loss: the cosine transform of each block of 8 by 8, rounded more coarsely the finer it is."""
    k = torch.arange(8, device=films.device)
    basis = torch.cos((2 * k + 1) * k[:, None] * math.pi / 16)
    basis = basis / basis.norm(dim=1, keepdim=True)
    basis = torch.kron(basis, basis)
    blocks = functional.pixel_unshuffle(films, 8).permute(0, 2, 3, 1)
    step = (1 + (k + k[:, None]).flatten() / 2) * uniform(films, 0.005, 0.07)
    blocks = ((blocks @ basis.T / step).round() * step) @ basis
    return functional.pixel_shuffle(blocks.permute(0, 3, 1, 2), 8)


def _mark(films: Tensor) -> Tensor:
    """A burned-in label: a strip of strokes, on a black ground or none, most often near an edge."""
    size = films.shape[-1]
    steps = (torch.arange(size, device=films.device) + 0.5) / size
    x, y = (0.5 + 0.46 * torch.sin(uniform(films, -1.6, 1.6)) for _ in "xy")
    half_width, half_height = uniform(films, 0.015, 0.14), uniform(films, 0.01, 0.03)
    strip = ((steps - x).abs() < half_width) & ((steps[:, None] - y).abs() < half_height)
    strokes = field(films, size // 4) > 0.3
    films = films * ~(strip & chosen(films, 0.3))
    return torch.where(strip & strokes, uniform(films, -0.5, 4).clamp(0, 1), films)
