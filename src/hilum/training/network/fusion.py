"""Several streams of one film, each through its own network (Qi et al. 2021)."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from hilum.training.network.base import Network
from hilum.training.outputs import Outputs


class LateFusion(Network):
    """The streams' logits are summed, boxes and numbers averaged, and embeddings set end to end."""

    def __init__(self, streams: Sequence[Network], channels: list[int]) -> None:
        super().__init__(streams[0].heads)
        self.streams, self.channels = nn.ModuleList(streams), channels

    def forward(self, films: Tensor) -> Outputs:
        parts = films.split(self.channels, 1)
        each = [stream(part) for stream, part in zip(self.streams, parts, strict=True)]
        return {name: _fuse(name, [outputs[name] for outputs in each]) for name in each[0]}

    def last_layers(self, head: str) -> list[nn.Linear]:
        streams = (stream for stream in self.streams if isinstance(stream, Network))
        return (
            []
            if head in self.heads.numbers
            else [layer for each in streams for layer in each.last_layers(head)]
        )

    def early_layers(self, stride: int) -> set[str]:
        return {
            f"streams.{number}.{name}"
            for number, stream in enumerate(self.streams)
            for name in cast(Network, stream).early_layers(stride)
        }


def _fuse(name: str, outputs: list[Tensor]) -> Tensor:
    if name == "embedding":
        return torch.cat(outputs, 1)
    return torch.stack(outputs).sum(0) / (len(outputs) if name.startswith(("box.corners", "value.")) else 1)
