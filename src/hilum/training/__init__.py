"""The network, the loop and export. The only package that imports torch."""

from typing import TYPE_CHECKING, Any

from hilum.training.recipe import Recipe, load_recipe

if TYPE_CHECKING:
    from hilum.training.run import train

__all__ = ["Recipe", "load_recipe", "train"]


def __getattr__(name: str) -> Any:
    """`train` is imported on first use, so that a recipe is checked without waiting for torch."""
    if name != "train":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hilum.training.run import train

    return train
