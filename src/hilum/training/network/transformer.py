"""A vision transformer, given the four levels of features that a pyramid needs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hilum.training.network.base import block

PATCH = 16

_EDGES, _UNPACKED = 64, 128
_DECAY = 0.8  # each block learns at this share of the rate of the one above it


class Transformer(nn.Module):
    """Tokens give the levels at strides 16 and 32. A few convolutions add the edges that patches blur."""

    def __init__(self, tokens: Any, channels: int) -> None:
        super().__init__()
        self.tokens, width = tokens, tokens.embed_dim
        self.widths = [_EDGES, _EDGES + _UNPACKED, 2 * width, width]
        self.edges4 = nn.Sequential(
            block(channels, _EDGES // 2, stride=2), block(_EDGES // 2, _EDGES, stride=2)
        )
        self.edges8 = block(_EDGES, _EDGES, stride=2)
        self.unpack = nn.Sequential(nn.Conv2d(width, 4 * _UNPACKED, 1), nn.PixelShuffle(2))

    def forward(self, films: Tensor) -> list[Tensor]:
        depth = len(self.tokens.blocks)
        early, late, last = self.tokens.forward_intermediates(
            films, [depth // 2 - 1, 3 * depth // 4 - 1, depth - 1], norm=True, intermediates_only=True
        )
        f4 = self.edges4(films)
        f8 = torch.cat([self.edges8(f4), self.unpack(early)], 1)
        return [f4, f8, torch.cat([late, last], 1), functional.avg_pool2d(last, 2)]

    def rates(self, top: float) -> dict[nn.Parameter, float]:
        """Each weight's share of the learning rate: all for the new layers, and `top` for the last block."""
        rates = dict.fromkeys(self.parameters(), 1.0)
        rates |= dict.fromkeys(self.tokens.parameters(), top * _DECAY ** len(self.tokens.blocks))
        rates |= dict.fromkeys(self.tokens.norm.parameters(), top)
        for below, layer in enumerate(reversed(self.tokens.blocks)):
            rates |= dict.fromkeys(layer.parameters(), top * _DECAY**below)
        return rates
