"""The network, the loop and export. The only package that imports torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hilum.training.recipe import Recipe, load_recipe

if TYPE_CHECKING:
    from hilum.training.run import train
    from hilum.training.torch_api import FilmDataset, load_network

__all__ = ["FilmDataset", "Recipe", "load_network", "load_recipe", "train"]

# Imported on first use, so that a recipe is checked without waiting for torch.
_HOMES = {"FilmDataset": "torch_api", "load_network": "torch_api", "train": "run"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
