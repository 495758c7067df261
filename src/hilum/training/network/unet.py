"""The plain U-Net of depth 3 with which the transfer-to-transfer paper finds lungs."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hilum.model.card import Heads
from hilum.training.network.base import Network, block, standardised
from hilum.training.outputs import Outputs, mask_key
from hilum.training.recipe import NetworkSettings

_DEPTH = 3


class UNet(Network):
    """Gives masks alone. Its first level has `width` channels, and each deeper one twice the last."""

    def __init__(self, settings: NetworkSettings, heads: Heads, channels: int) -> None:
        super().__init__(heads)
        widths = [settings.width * 2**level for level in range(_DEPTH + 1)]
        self.down = nn.ModuleList(map(_level, [channels, *widths], widths))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.up = nn.ModuleList(_level(2 * width, width) for width in widths[-2::-1])
        self.masks = nn.ModuleDict({mask_key(name): nn.Conv2d(widths[0], 1, 1) for name in heads.masks})

    def forward(self, films: Tensor) -> Outputs:
        skips: list[Tensor] = []
        for level in self.down:
            skips.append(level(functional.max_pool2d(skips[-1], 2) if skips else standardised(films)))
        features = bottom = skips.pop()
        for grow, level in zip(self.grow, self.up, strict=True):
            features = level(torch.cat([grow(features), skips.pop()], 1))
        masks = {
            f"mask.{n}": functional.avg_pool2d(self.masks[mask_key(n)](features), 2)[:, 0]
            for n in self.heads.masks
        }
        return {name: output.float() for name, output in {"embedding": bottom.mean((2, 3)), **masks}.items()}


def _level(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(block(inputs, outputs), block(outputs, outputs))
