"""The networks: one for each stream of the input, fused late."""

from pathlib import Path

from hilum.model.card import Architecture, Heads, Input
from hilum.training.network.base import Network
from hilum.training.network.fusion import LateFusion
from hilum.training.network.pyramid import Pyramid
from hilum.training.network.unet import UNet
from hilum.training.papers.faster_rcnn import FasterRCNN
from hilum.training.papers.upscaling import Upscaling
from hilum.training.recipe import FASTER_RCNN, SHAPE, UNET, UPSCALING, NetworkSettings

__all__ = ["Network", "new_network", "saved_network"]


def new_network(settings: NetworkSettings, films: Input, heads: Heads) -> Network:
    if settings.decoder == FASTER_RCNN:
        return FasterRCNN(settings, heads, sum(films.channels), films.size)
    streams = [_stream(settings, heads, channels, films.size) for channels in films.channels]
    return streams[0] if len(streams) == 1 else LateFusion(streams, films.channels)


def _stream(settings: NetworkSettings, heads: Heads, channels: int, size: int) -> Network:
    if settings.encoder == UNET:
        return UNet(settings, heads, channels)
    return (Upscaling if settings.decoder == UPSCALING else Pyramid)(settings, heads, channels, size)


def saved_network(architecture: Architecture, films: Input, heads: Heads, weights: Path) -> Network:
    settings = NetworkSettings(**architecture.model_dump(include=SHAPE), pretrained=False)
    network = new_network(settings, films, heads)
    network.load(weights, heads)
    return network
