"""Where the X-ray source and the detector stand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hilum.errors import HilumError

View = Literal["PA", "AP"]

_STEEPEST = 30  # degrees; the projector takes one sample in each coronal plane, too few for a steeper ray


@dataclass(frozen=True)
class Pose:
    """A frontal view. Distances are from the point that the beam is aimed at.

    `rotation` moves the source towards the patient's left, and `tilt` towards the head, in degrees.
    """

    view: View = "PA"
    rotation: float = 0.0
    tilt: float = 0.0
    source_mm: float = 1800.0
    detector_mm: float = 250.0

    def __post_init__(self) -> None:
        if self.view not in ("PA", "AP"):
            raise HilumError(f"the view must be PA or AP, not {self.view!r}")
        if not (abs(self.rotation) <= _STEEPEST and abs(self.tilt) <= _STEEPEST):
            raise HilumError(f"rotation and tilt must be within {_STEEPEST} degrees of a frontal view")
        if not (self.source_mm >= 600 and self.detector_mm >= 0):
            raise HilumError("the source must be at least 600 mm away, and the detector on the other side")

    @property
    def magnification(self) -> float:
        return 1 + self.detector_mm / self.source_mm

    def axes(self) -> np.ndarray:
        """Unit vectors towards the source, along the film's rows, and down its columns.

        Rows run to the patient's left in either view, which is how films are hung.
        """
        angles = np.radians([self.rotation, self.tilt])
        (sin_r, sin_t), (cos_r, cos_t) = np.sin(angles), np.cos(angles)
        back = 1 if self.view == "PA" else -1
        return np.array(
            [
                (-sin_t, back * cos_t * cos_r, cos_t * sin_r),
                (0, -back * sin_r, cos_r),
                (cos_t, back * sin_t * cos_r, sin_t * sin_r),
            ]
        )


@dataclass(frozen=True, eq=False)
class Beam:
    """A pose aimed at a point in the patient, with a detector of square pixels."""

    pose: Pose
    aim: np.ndarray
    width: int
    height: int
    pixel_mm: float

    @property
    def source(self) -> np.ndarray:
        return self.aim + self.pose.source_mm * self.pose.axes()[0]

    @property
    def rays(self) -> np.ndarray:
        """The matrix that takes `(column, row, 1)` to the vector from the source to that pixel's centre."""
        to_source, across, down = self.pose.axes()
        across, down = across * self.pixel_mm, down * self.pixel_mm
        central = -(self.pose.source_mm + self.pose.detector_mm) * to_source
        first = central - across * (self.width - 1) / 2 - down * (self.height - 1) / 2
        return np.column_stack([across, down, first])


def sweep(count: int, seed: int = 0, views: Sequence[View] = ("PA", "AP")) -> list[Pose]:
    """Poses drawn evenly from ±10° of rotation and ±5° of tilt; views, and 1.8 m and 1 m, take turns."""
    angles = np.random.default_rng(seed).uniform((-10, -5), (10, 5), (count, 2)).round(2).tolist()
    return [
        Pose(views[index % len(views)], rotation, tilt, (1800.0, 1000.0)[index // len(views) % 2])
        for index, (rotation, tilt) in enumerate(angles)
    ]


@dataclass(frozen=True)
class Sweep:
    """A `sweep` that is drawn anew for each CT."""

    count: int
    views: Sequence[View] = ("PA", "AP")

    def __len__(self) -> int:
        return self.count

    def draw(self, seed: int) -> list[Pose]:
        return sweep(self.count, seed, self.views)
