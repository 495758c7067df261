"""A timm encoder, a feature pyramid, and heads for classes, masks and boxes."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hilum.model.card import CHECKS, Heads
from hilum.training.network.base import Network, block, standardised
from hilum.training.network.encoder import new_encoder
from hilum.training.outputs import Outputs, cell_centres
from hilum.training.recipe import NetworkSettings

_EMBEDDING = 512
_RARE = -3.0  # the first logit of a box or a mask, so that early steps are not spent on the background


class Pyramid(Network):
    """A timm encoder with class heads and, unless its width is 0, a feature pyramid with the other heads."""

    def __init__(self, settings: NetworkSettings, heads: Heads, channels: int, size: int) -> None:
        super().__init__(heads)
        self.encoder, (c4, c8, c16, c32) = new_encoder(settings, channels, size)
        self.width = width = settings.width
        if width:
            self.top = block(c32, width, 1)
            self.merge16 = _Merge(width, c16, width)
            self.context = nn.ModuleList(block(width, width, dilation=dilation) for dilation in (2, 4))
            self.pool = block(c32 + width, _EMBEDDING, 1)
        self.dropout = nn.Dropout(0.2)
        # A column's name need not be a valid attribute, so the layers are found by their place.
        counts = [len(each) for each in heads.classes.values()]
        self.classes = nn.ModuleList(nn.Linear(_EMBEDDING if width else c32, count) for count in counts)
        self.auxiliary = nn.ModuleList(_auxiliary(c, sum(counts)) for c in (c16, c8)[: settings.auxiliary])
        if heads.masks:
            self.merge8 = _Merge(width, c8, width // 2)
            self.merge4 = _Merge(width // 2, c4, width // 4)
            self.masks = nn.ModuleDict({name: _output(width // 4, 4, 1, _RARE) for name in heads.masks})
        if heads.boxes:
            self.box_tower = block(width, width)
            self.box_score = _output(width, 1, 3, _RARE)
            self.box_reach = _output(width, 4, 3, -2.0)
        if heads.box_types:
            self.box_types = _output(width, len(heads.box_types), 1, 0.0)

    def forward(self, films: Tensor) -> Outputs:
        f4, f8, f16, f32 = self.encoder(standardised(films))[-4:]
        outputs = self._auxiliary_classes(f16, f8) if self.training else {}
        if self.width:
            p16 = self.merge16(self.top(f32), f16)
            for layer in self.context:
                p16 = p16 + layer(p16)
            f32 = self.pool(torch.cat([f32, _resized(p16, f32.shape[-1])], 1))
        outputs |= self._classes(f32)
        if self.heads.masks:
            outputs |= self._masks(self.merge4(self.merge8(p16, f8), f4), films.shape[-1] // 2)
        if self.heads.boxes:
            outputs |= self._boxes(self.box_tower(p16))
        return {name: output.float() for name, output in outputs.items()}

    def _classes(self, features: Tensor) -> Outputs:
        outputs = {"embedding": features.mean((2, 3))}
        for name, layer in zip(self.heads.classes, self.classes, strict=True):
            outputs[f"class.{name}"] = layer(self.dropout(outputs["embedding"]))
            if not self.training and name not in CHECKS:
                weights: Any = layer.weight
                maps = functional.conv2d(features, weights[..., None, None])
                outputs[f"map.{name}"] = maps - maps.mean(1, keepdim=True)
        return outputs

    def _auxiliary_classes(self, *levels: Tensor) -> Outputs:
        counts = [len(each) for each in self.heads.classes.values()]
        return {
            f"auxiliary{number}.{name}": logits
            for number, (head, level) in enumerate(zip(self.auxiliary, levels, strict=False))
            for name, logits in zip(self.heads.classes, head(level).split(counts, 1), strict=True)
        }

    def _masks(self, p4: Tensor, size: int) -> Outputs:
        return {
            f"mask.{name}": _resized(functional.pixel_shuffle(layer(p4), 2), size)[:, 0]
            for name, layer in self.masks.items()
        }

    def _boxes(self, tower: Tensor) -> Outputs:
        reach = self.box_reach(tower).float().sigmoid().flatten(2).transpose(1, 2)
        centres = cell_centres(tower.shape[-1], tower.device)
        outputs = {
            "box.score": self.box_score(tower).flatten(1),
            "box.corners": torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1),
        }
        if self.heads.box_types:
            outputs["box.types"] = self.box_types(tower).flatten(2).transpose(1, 2)
        return outputs


class _Merge(nn.Module):
    """Adds a coarse level of the pyramid to the encoder's next finer features."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.coarse, self.fine = block(coarse, width, 1), block(fine, width, 1)
        self.mix = block(width, width)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(self.fine(fine) + _resized(self.coarse(coarse), fine.shape[-1], "nearest"))


def _resized(features: Tensor, size: int, mode: str = "bilinear") -> Tensor:
    return features if features.shape[-1] == size else functional.interpolate(features, size, mode=mode)


def _auxiliary(channels: int, classes: int) -> nn.Module:
    """Three convolutions and a dense layer, which classify from the middle of the encoder."""
    blocks = block(channels, 64, 1), block(64, 64), block(64, 64)
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def _output(inputs: int, outputs: int, kernel: int, bias: float) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(torch.full((outputs,), bias))
    return layer
