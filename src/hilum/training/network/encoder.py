"""A timm encoder, with features at strides 4 to 32."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm

from hilum.errors import HilumError
from hilum.training.recipe import IF_AVAILABLE, NetworkSettings, Recipe


def new_encoder(settings: NetworkSettings, channels: int) -> Any:
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier's weights go unused
    options: dict[str, Any] = {"drop_path_rate": settings.drop_path} if settings.drop_path else {}
    if isinstance(settings.pretrained, Path):
        options["pretrained_cfg_overlay"] = {"file": str(settings.pretrained)}
    try:
        encoder: Any = timm.create_model(
            settings.encoder,
            pretrained=bool(settings.pretrained),
            features_only=True,
            in_chans=channels,
            **options,
        )
    except (RuntimeError, OSError, TypeError) as error:
        raise HilumError(
            f"timm cannot give the encoder {settings.encoder}: {error} "
            "(network.pretrained may also be a file of its weights, or false)"
        ) from error
    if encoder.feature_info.reduction()[-4:] != [4, 8, 16, 32] or encoder.default_cfg.get("fixed_input_size"):
        raise HilumError(
            f"the encoder {settings.encoder} must take any size, and give strides 4, 8, 16 and 32"
        )
    return encoder


def with_weights_settled(recipe: Recipe, say: Callable[[str], None]) -> Recipe:
    """The recipe with `if-available` made true or false, so that the card tells how the network began."""
    if recipe.network.pretrained != IF_AVAILABLE:
        return recipe
    network = recipe.network.model_copy(update={"pretrained": not recipe.start_from})
    try:
        new_encoder(network, 1)
    except HilumError:
        network = network.model_copy(update={"pretrained": False})
        new_encoder(network, 1)
        say(
            f"The weights of {network.encoder} cannot be had, so it starts from random ones and will learn "
            "far less. network.pretrained may be a file of them."
        )
    return recipe.model_copy(update={"network": network})
