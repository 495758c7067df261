"""What hilum says about one film: a line of `readings.jsonl`, with its masks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hilum.errors import HilumError, explain
from hilum.film.film import Film

Side = Literal["right", "left"]
Level = Literal["upper", "middle", "lower"]
Decision = Literal["positive", "negative", "uncertain"]

UNTYPED = "opacity"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, allow_inf_nan=False)


class Pneumonia(_Record):
    """`doubt` says why the decision is `uncertain`."""

    probability: float = Field(ge=0, le=1)
    threshold: float | None = None
    decision: Decision | None = None
    doubt: str | None = None


class Lesion(_Record):
    """`box` is `x0, y0, x1, y1` in the film's pixels, `size_mm` its width and height.

    `type_probability` is how likely the lesion, if it is one, is of the `type` that it was given.
    """

    box: tuple[float, float, float, float]
    score: float
    type: str = UNTYPED
    type_probability: float | None = None
    side: Side | None = None
    zone: Level | None = None
    place: Literal["peripheral", "central"] | None = None
    size_mm: tuple[float, float] | None = None


class Severity(_Record):
    """Geographic extent, 0 to 8, and the opaque share of both lungs, of each lung and of six zones."""

    extent: float | None = None
    involved: float | None = None
    lungs: dict[Side, float] | None = None
    zones: dict[str, float] | None = None


class Explanation(_Record):
    """Whose class activation map a reading has, and the share of that map that lies in the lungs."""

    head: str
    label: str
    in_lungs: float | None = None

    @property
    def subject(self) -> str:
        return self.head if self.label == "1" else f"{self.head}: {self.label}"


class Reading(_Record):
    """One film's findings. A field that the model cannot give is None, and is left out of the JSON.

    `corrections` says how the film was set right before it was read. `masks` holds the paths of saved masks.
    The arrays and the film stay in memory: `lungs` and `opacity` are boolean, at the film's size,
    and `heat` is the class activation map at that size, in bytes.
    """

    format: Literal[1] = 1
    source: str
    status: Literal["ok", "unsuitable", "error"] = "ok"
    reason: str | None = None
    width: int | None = None
    height: int | None = None
    model: str | None = None
    corrections: tuple[str, ...] | None = None
    pneumonia: Pneumonia | None = None
    classes: dict[str, dict[str, float]] | None = None
    lesions: tuple[Lesion, ...] | None = None
    lesion_threshold: float | None = None
    severity: Severity | None = None
    explanation: Explanation | None = None
    masks: dict[str, str] | None = None

    film: Film | None = Field(default=None, exclude=True, repr=False)
    lungs: np.ndarray | None = Field(default=None, exclude=True, repr=False)
    opacity: np.ndarray | None = Field(default=None, exclude=True, repr=False)
    heat: np.ndarray | None = Field(default=None, exclude=True, repr=False)
    embedding: np.ndarray | None = Field(default=None, exclude=True, repr=False)

    def to_json(self) -> str:
        """The reading as a line of `readings.jsonl`."""
        return self.model_dump_json(exclude_none=True)

    def overlay(self, size: int = 1024) -> np.ndarray:
        """The film with its findings drawn on it, as uint8 RGB, `size` pixels on its long side."""
        from hilum.report.overlay import overlay

        return overlay(self, size)

    def _repr_html_(self) -> str:
        from hilum.report.worklist import notebook_html

        return notebook_html(self)


def load_readings(path: Path) -> Iterator[Reading]:
    """The readings in a `readings.jsonl`, without their arrays."""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                yield Reading.model_validate_json(line)
            except ValidationError as error:
                cause = "give one reading to a line, not a list" if line[:1] == b"[" else explain(error)
                raise HilumError(f"{path}, line {number}: {cause}") from error
