"""Enhancements: functions from a film's pixels to an image of the same height and width.

Each takes float32 `(row, column)`, 0 to 1, and gives float32, 0 to 1: grey, or `(row, column, 3)` for those
in `COLOURED`. Lengths scale with the image, so a film looks the same at any resolution.
"""

from collections.abc import Callable

import numpy as np

from hilum.film.enhance.contrast import clahe, local_contrast, pseudo_colour, remove_text, unsharp
from hilum.film.enhance.local_phase import elea, lpe, lwpa, multi_feature

ENHANCEMENTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "remove-text": remove_text,
    "lce": local_contrast,
    "clahe": clahe,
    "unsharp": unsharp,
    "pseudo-colour": pseudo_colour,
    "local-phase": multi_feature,
    "lwpa": lwpa,
    "lpe": lpe,
    "elea": elea,
}
COLOURED = frozenset({"pseudo-colour", "local-phase"})
"""The enhancements that give three channels, so that no other can follow them."""

__all__ = [
    "COLOURED",
    "ENHANCEMENTS",
    "clahe",
    "elea",
    "local_contrast",
    "lpe",
    "lwpa",
    "multi_feature",
    "pseudo_colour",
    "remove_text",
    "unsharp",
]
