"""A radiograph in memory."""

from dataclasses import dataclass, field

import numpy as np

from hilum.errors import HilumError
from hilum.film.display import Display

MAX_PIXELS = 100_000_000


class FilmError(HilumError):
    """A file gives no film. The reason holds neither its path nor anything about the patient."""


class UnclearInputError(FilmError):
    """What a program passed is not one film in any form. The message says what to pass."""


def check_size(width: int, height: int, frames: int = 1) -> tuple[int, int]:
    """The size that a header states, if it is that of one image that can be decoded safely."""
    if frames > 1:
        raise FilmError(f"the file holds {frames} images, not one film; save each as a file of its own")
    if width * height > MAX_PIXELS:
        raise FilmError(f"the image is {width} × {height} pixels, over the limit of 100 megapixels")
    if min(width, height) < 1:
        raise FilmError("the image has no pixels")
    return width, height


@dataclass(frozen=True, eq=False)
class Film:
    """A radiograph as it is meant to be seen.

    `pixels` is float32 `(row, column)`, 0 to 1, bone bright. `spacing` is the size of a pixel in mm,
    between rows and between columns. The other fields come from a DICOM header, where there is one.
    `mirrored` is its word that the pixels, once upright, have the patient's left on the left.
    `magnification` is how much `spacing` overstates sizes in the patient: 1 where it is calibrated to the
    patient, and None where that is not known, so that sizes are at the detector. `age` is in years.
    `display` is how a grey DICOM film's stored values became `pixels`.
    """

    pixels: np.ndarray = field(repr=False)
    source: str = ""
    spacing: tuple[float, float] | None = None
    modality: str | None = None
    view: str | None = None
    body_part: str | None = None
    mirrored: bool = False
    magnification: float | None = None
    age: float | None = None
    display: Display | None = field(default=None, repr=False)

    @property
    def width(self) -> int:
        return self.pixels.shape[1]

    @property
    def height(self) -> int:
        return self.pixels.shape[0]
