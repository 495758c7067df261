"""A timm encoder, with features at strides 4 to 32."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import timm
import torch
from safetensors import SafetensorError
from timm.models import EfficientNetFeatures
from torch import nn

from hilum.errors import HilumError
from hilum.training.network.transformer import PATCH, Transformer
from hilum.training.recipe import IF_AVAILABLE, NetworkSettings, Recipe

STRIDES = [4, 8, 16, 32]  # those of the four levels that an encoder gives

_LEAST_LOADED = 0.9


def new_encoder(settings: NetworkSettings, channels: int, size: int) -> tuple[nn.Module, list[int]]:
    """The encoder for films of this size, and the channels of its last four levels."""
    if settings.is_transformer:
        tokens = _from_timm(settings, in_chans=channels, img_size=size, patch_size=PATCH, num_classes=0)
        transformer = Transformer(tokens, channels)
        return transformer, transformer.widths
    encoder = _from_timm(settings, in_chans=channels, features_only=True)
    if encoder.feature_info.reduction()[-4:] != STRIDES or encoder.default_cfg.get("fixed_input_size"):
        raise HilumError(
            f"the encoder {settings.encoder} must take any size and give strides 4, 8, 16 and 32, "
            "or be a plain vision transformer, named vit_..."
        )
    return encoder, encoder.feature_info.channels()[-4:]


def last_stage(encoder: nn.Module, blocks: int) -> nn.Sequential | None:
    """The first `blocks` of an EfficientNetV2's last stage, which go from stride 16 to 32."""
    if not blocks or not isinstance(encoder, EfficientNetFeatures):
        return None
    stage = cast(nn.Sequential, encoder.blocks[-1])
    halves = any(getattr(layer, "stride", None) == (2, 2) for layer in stage[0].children())
    return nn.Sequential(*islice(stage, blocks)) if halves else None


def _from_timm(settings: NetworkSettings, **options: Any) -> Any:
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier's weights go unused
    if settings.drop_path:
        options["drop_path_rate"] = settings.drop_path
    if isinstance(settings.pretrained, Path):
        options["pretrained_cfg_overlay"] = {"file": str(settings.pretrained)}
    create = partial(timm.create_model, settings.encoder, pretrained=bool(settings.pretrained), **options)
    try:
        encoder = create()
    except (RuntimeError, OSError, TypeError, SafetensorError) as error:
        raise HilumError(
            f"timm cannot give the encoder {settings.encoder}: {error} "
            "(network.pretrained may also be a file of its weights, or false)"
        ) from error
    if isinstance(settings.pretrained, Path) and _share_loaded(encoder, create) < _LEAST_LOADED:
        raise HilumError(
            f"{settings.pretrained} does not hold the weights of the encoder {settings.encoder}. "
            "To go on from a model of hilum's, give its folder as start_from."
        )
    return encoder


def _share_loaded(encoder: nn.Module, create: Callable[[], nn.Module]) -> float:
    """timm leaves random whatever a file lacks, so those kernels differ in a second encoder."""
    with torch.random.fork_rng(devices=[]):
        pairs = zip(encoder.parameters(), create().parameters(), strict=True)
    return fmean(torch.equal(first, second) for first, second in pairs if first.ndim > 1)


def with_weights_settled(recipe: Recipe, say: Callable[[str], None]) -> Recipe:
    """The recipe with `if-available` made true or false, so that the card tells how the network began."""
    if recipe.network.pretrained != IF_AVAILABLE:
        return recipe
    network = recipe.network.model_copy(update={"pretrained": not recipe.start_from})
    try:
        new_encoder(network, 1, recipe.input.size)
    except HilumError:
        network = network.model_copy(update={"pretrained": False})
        new_encoder(network, 1, recipe.input.size)
        say(
            f"The weights of {network.encoder} cannot be had, so it starts from random ones and will learn "
            "far less. network.pretrained may be a file of them."
        )
    return recipe.model_copy(update={"network": network})
