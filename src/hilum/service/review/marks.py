"""What a person marks on a film."""

from typing import Annotated, Any, Literal, Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from hilum.data import Box
from hilum.geometry import resize
from hilum.vocabulary import PNEUMONIA

MASK_SIDE = 1024
MOST_BOXES = 1000
MOST_FINDINGS = 200

Presence = Literal["present", "absent", "unknown"]

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=r"^\P{Cc}*$")
]


def is_default(value: object) -> bool:
    """For `exclude_if`: a field that is empty, zero or false is left out of the JSON."""
    return not value


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class MarkedBox(_Strict):
    """A box in the film's pixels. Its `origin` is `model` until a person accepts or changes it."""

    box: tuple[float, float, float, float]
    type: Name = "opacity"
    origin: Literal["person", "model"] | None = None
    score: float | None = Field(default=None, ge=0, le=1)
    rater: str | None = None

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        x0, y0, x1, y1 = (round(side, 3) for side in self.box)  # as a manifest keeps them
        if not (-1e9 < x0 < x1 < 1e9 and -1e9 < y0 < y1 < 1e9):
            raise ValueError("a box is x0, y0, x1, y1, and has an area")
        return self

    @classmethod
    def of(cls, box: Box) -> Self:
        return cls(box=box[:4], type=box.type, origin=box.origin, score=box.score, rater=box.rater)

    def as_box(self) -> Box:
        return Box(*self.box, self.type, self.origin, self.score, self.rater)


class Mask(_Strict):
    """A mask over the whole film. `runs` count pixels, row by row: outside, inside, outside and so on."""

    width: int = Field(gt=0, le=MASK_SIDE)
    height: int = Field(gt=0, le=MASK_SIDE)
    runs: list[Annotated[int, Field(ge=0)]]

    @model_validator(mode="after")
    def _fills_the_picture(self) -> Self:
        if sum(self.runs) != self.width * self.height:
            raise ValueError("a mask's runs must add up to its width times its height")
        return self

    @classmethod
    def of(cls, pixels: np.ndarray, film_width: int, film_height: int) -> Self:
        """A mask of any resolution, on the grid on which that film's is painted."""
        width, height = mask_size(film_width, film_height)
        inside = resize(cv2.convertScaleAbs(pixels.astype(np.uint8), alpha=255), width, height).ravel() > 127
        changes = np.flatnonzero(np.diff(inside, prepend=False))
        return cls(width=width, height=height, runs=np.diff([0, *changes, inside.size]).tolist())

    @property
    def empty(self) -> bool:
        return not any(self.runs[1::2])

    def pixels(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.runs)) % 2 == 1, self.runs).reshape(self.height, self.width)


def mask_size(film_width: int, film_height: int) -> tuple[int, int]:
    shrink = min(MASK_SIDE / max(film_width, film_height), 1)
    return max(round(film_width * shrink), 1), max(round(film_height * shrink), 1)


Boxes = Annotated[list[MarkedBox] | None, Field(max_length=MOST_BOXES)]


class FindingMarks(_Strict):
    """What is marked of one finding. A field is null while nobody has changed or accepted it.

    `presence` is a person's answer, and `unknown` says that they cannot tell. A finding for which a person
    has drawn a box or painted a mask is present, whatever the answer.
    """

    presence: Presence | None = None
    boxes: Boxes = None
    mask: Mask | None = None


class Marks(_Strict):
    """`boxes` and `mask` are pneumonia's, and may also be sent as those of `findings.pneumonia`.

    `boxes` is null while nobody has looked, and `mask` until a person has accepted or painted one. `rating`,
    1 to 5, is for reader studies. `done` says that the person has finished with the film. A film that is
    `set_aside` is not offered for review, and is left out of every export.
    """

    boxes: Boxes = None
    mask: Mask | None = None
    rating: int | None = Field(default=None, ge=1, le=5)
    done: bool = False
    findings: dict[Name, FindingMarks] = Field(default={}, max_length=MOST_FINDINGS, exclude_if=is_default)
    set_aside: bool = Field(default=False, exclude_if=is_default)

    @model_validator(mode="before")
    @classmethod
    def _pneumonia_in_one_place(cls, data: Any) -> Any:
        findings = data.get("findings") if isinstance(data, dict) else None
        if not (isinstance(findings, dict) and isinstance(own := findings.get(PNEUMONIA), dict)):
            return data
        located = {key: own[key] for key in ("boxes", "mask") if own.get(key) is not None}
        rest = {key: value for key, value in own.items() if key not in located}
        return data | located | {"findings": findings | {PNEUMONIA: rest}}
