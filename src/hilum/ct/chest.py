"""A CT made ready for projection, and the films that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import cv2
import numpy as np

from hilum.ct import anatomy
from hilum.ct.lesions import dense_regions, flood, simulate
from hilum.ct.pose import Beam, Pose
from hilum.ct.projector import line_integrals
from hilum.ct.tone import radiograph
from hilum.ct.volume import AIR, Volume
from hilum.errors import HilumError
from hilum.film import Film

LesionMethod = Literal["threshold", "simulated"]

WATER = 0.02
"""The attenuation of water per mm, at the 60 keV or so of a chest beam."""

_BONE = 1.5  # ribs stand out more on a radiograph than their Hounsfield units say; chosen by eye
_MARGINS = np.array([(-40, 0, -35), (25, 0, 35)])  # mm of film around the lungs
_HIDING_MM = 30  # a lung is hidden where the ray crosses more heart or abdomen than this
_VISIBLE_LUNG_MM = 5


@dataclass(frozen=True, eq=False)
class Projection:
    """One synthetic film with its masks. Depths are in mm; a mask is None where the chest has none.

    `optical_depth` is -ln(I/I₀), before the tone curve. `lungs` is the lung as it is outlined on a
    radiograph, without what the heart and the diaphragm hide; `lung_depth` is of the whole lung.
    """

    film: Film
    beam: Beam
    optical_depth: np.ndarray = field(repr=False)
    lungs: np.ndarray | None = field(repr=False)
    lung_depth: np.ndarray | None = field(repr=False)
    lesion_depth: np.ndarray | None = field(repr=False)

    @property
    def opacity(self) -> np.ndarray | None:
        """The binary mask of the lesions: where their depth is at least half a millimetre."""
        return None if self.lesion_depth is None else self.lesion_depth > 0.5


@dataclass(frozen=True, eq=False)
class Chest:
    """What `prepare` makes of a CT.

    `attenuation` is in thousandths of water's. `frame` holds two corners of the part that a film shows.
    """

    attenuation: Volume
    lungs: Volume | None
    organs: Volume | None
    lesions: Volume | None
    frame: np.ndarray
    cut_sides: tuple[str, ...]

    def beam(self, pose: Pose, size: int) -> Beam:
        """The beam that fits the frame on a detector whose longer side has `size` pixels."""
        height, _, width = (self.frame[1] - self.frame[0]) * pose.magnification
        pixel_mm = max(width, height) / size
        return Beam(
            pose, self.frame.mean(axis=0), round(width / pixel_mm), round(height / pixel_mm), pixel_mm
        )

    def project(
        self, pose: Pose | None = None, *, size: int = 1024, seed: int | Sequence[int] = 0
    ) -> Projection:
        """The film at a pose, by default straight PA. `seed` draws its grain. Safe to call from threads."""
        check_size(size)
        beam = self.beam(pose or Pose(), size)
        optical_depth = line_integrals(self.attenuation, beam, extend=True) * (WATER / 1000)
        pixels = radiograph(
            optical_depth, beam.pixel_mm / beam.pose.magnification, np.random.default_rng(seed)
        )
        film = Film(pixels, "synthetic", (beam.pixel_mm,) * 2, "DX", beam.pose.view, "CHEST")
        lung_depth, organ_depth, lesion_depth = (
            None if mask is None else line_integrals(mask, beam)
            for mask in (self.lungs, self.organs, self.lesions)
        )
        lungs = (
            None if lung_depth is None or organ_depth is None else _lung_fields(lung_depth, organ_depth, beam)
        )
        return Projection(film, beam, optical_depth, lungs, lung_depth, lesion_depth)


def check_size(size: int) -> None:
    if not 64 <= size <= 4096:
        raise HilumError(f"a film's size must be from 64 to 4096 pixels, not {size}")


def prepare(
    ct: Volume,
    *,
    lungs: Volume | None = None,
    lesions: Volume | LesionMethod | None = None,
    seed: int = 0,
    plain: bool = False,
) -> Chest:
    """Remove the couch, find the lungs unless they are given, and find or insert lesions if asked to.

    Masks are on the CT's grid, as `load_labels` gives them. `seed` draws the simulated lesions.
    `plain` leaves the CT as it is, with its couch and with no more weight on bone.
    """
    if lungs is not None and not lungs.voxels.any():
        raise HilumError("the lung mask is empty")
    cells = anatomy.coarse(ct)
    body = anatomy.find_body(cells)
    if lungs is not None:
        lungs = anatomy.coarse(lungs)
    else:
        lungs = anatomy.find_lungs(cells, body)
        if isinstance(lesions, Volume) and lungs.voxels.any():  # a threshold misses consolidated lung
            lungs = lungs.holding(lungs.voxels | (anatomy.coarse(lesions).voxels > 0.5))
    has_lungs = bool((lungs.voxels > 0.5).any())
    if isinstance(lesions, str):
        if lesions not in get_args(LesionMethod):
            raise HilumError(f"lesions must be a mask, 'threshold' or 'simulated', not {lesions!r}")
        if not has_lungs:
            raise HilumError("no lungs were found in the CT, so it can have no lesions; give a lung mask")
        ct, lesions = (
            (ct, dense_regions(cells, lungs)) if lesions == "threshold" else flood(ct, simulate(lungs, seed))
        )
    frame = ct.corners
    if has_lungs:
        frame = (lungs.cropped().corners + _MARGINS).clip(*frame)
    return Chest(
        _attenuation(ct, None, 0) if plain else _attenuation(ct, body, _BONE),
        lungs.cropped() if has_lungs else None,
        anatomy.hiding_organs(lungs).cropped() if has_lungs else None,
        None if lesions is None else lesions.cropped(),
        frame,
        anatomy.cut_sides(cells, body, lungs),
    )


def _attenuation(ct: Volume, body: Volume | None, bone: float) -> Volume:
    """1000 · μ/μ_water = 1000 + HU, plus `bone` times the HU from 100 to 1000; nothing outside `body`."""
    slices, rows, columns = ct.voxels.shape
    # Each coronal plane is one block of memory, which is how the projector reads it.
    voxels = np.zeros((rows, slices, columns), np.uint16).swapaxes(0, 1)
    for index, plane in enumerate(ct.voxels):
        units = np.maximum(plane, AIR, dtype=np.float32)
        units += bone * (units - 100).clip(0, 900) - AIR
        if body is not None:  # the margin keeps the skin whole
            units *= cv2.dilate(anatomy.fine_slice(body, ct, index), np.ones((7, 7)))
        voxels[index] = np.rint(units)
    return ct.holding(voxels).cropped(margin=1)


def _lung_fields(lung_depth: np.ndarray, organ_depth: np.ndarray, beam: Beam) -> np.ndarray:
    seen = ((lung_depth > _VISIBLE_LUNG_MM) & (organ_depth < _HIDING_MM)).view(np.uint8)
    smooth = cv2.medianBlur(seen, 2 * int(4 / beam.pixel_mm) + 1)
    outlines, _ = cv2.findContours(smooth, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(outlines, key=cv2.contourArea)[-2:]
    return cv2.drawContours(np.zeros_like(seen), largest, -1, 1, cv2.FILLED).view(bool)
