"""A CT made ready for projection, and the films that it gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import cv2
import numpy as np

from hilum.ct import anatomy
from hilum.ct.lesions import Severity, dense_regions, flood, flooded_region, simulate
from hilum.ct.outlines import added_density, visible_lesions, visible_lungs
from hilum.ct.pose import Beam, Pose
from hilum.ct.projector import line_integrals
from hilum.ct.tone import REALISTIC, Tone, radiograph
from hilum.ct.volume import AIR, Volume
from hilum.errors import HilumError
from hilum.film import Film
from hilum.geometry import bounds

LesionMethod = Literal["threshold", "simulated"]

WATER = 0.02
"""The attenuation of water per mm, at the 60 keV or so of a chest beam."""

_BONE = 1.5  # ribs stand out more on a radiograph than their Hounsfield units say; chosen by eye
_MARGINS = np.array([(-40, 0, -35), (25, 0, 35)])  # mm of film around the lungs
_SKIN = np.ones((7, 7))  # a margin around the body's outline, which keeps the skin whole
_LEAST_DEPTH_MM = 0.5


@dataclass(frozen=True, eq=False)
class Projection:
    """One synthetic film with its masks. Depths are in mm; a mask is None where the chest has none.

    `optical_depth` is -ln(I/I₀), before the tone curve. `lungs` is the lung as it is outlined on a
    radiograph, without what the heart and the diaphragm hide; `lung_depth` is of the whole lung.
    `opacity` is the part of the lesions that shows within `lungs`; `lesion_depth` is of all of them.
    """

    film: Film
    beam: Beam
    optical_depth: np.ndarray = field(repr=False)
    lungs: np.ndarray | None = field(repr=False)
    lung_depth: np.ndarray | None = field(repr=False)
    lesion_depth: np.ndarray | None = field(repr=False)
    opacity: np.ndarray | None = field(repr=False)

    @property
    def full_opacity(self) -> np.ndarray | None:
        """Wherever a ray crosses a lesion, even if that is too faint to see or lies behind the heart."""
        return None if self.lesion_depth is None else self.lesion_depth > _LEAST_DEPTH_MM


@dataclass(frozen=True, eq=False)
class Chest:
    """What `prepare` makes of a CT.

    `attenuation` is in thousandths of water's, and `lesion_density` is what the lesions add to aerated
    lung, as a share of water's. `frame` holds two corners of the part that a film shows.
    """

    attenuation: Volume
    lungs: Volume | None
    organs: Volume | None
    lesions: Volume | None
    frame: np.ndarray
    cut_sides: tuple[str, ...]
    lesion_density: Volume | None = None

    def beam(self, pose: Pose, size: int) -> Beam:
        """The beam that fits the frame on a detector whose longer side has `size` pixels."""
        height, _, width = (self.frame[1] - self.frame[0]) * pose.magnification
        pixel_mm = max(width, height) / size
        return Beam(
            pose, self.frame.mean(axis=0), round(width / pixel_mm), round(height / pixel_mm), pixel_mm
        )

    def project(
        self,
        pose: Pose | None = None,
        *,
        size: int = 1024,
        seed: int | Sequence[int] = 0,
        tone: Tone = REALISTIC,
    ) -> Projection:
        """The film at a pose, by default straight PA. `seed` draws its grain. Safe to call from threads."""
        check_size(size)
        beam = self.beam(pose or Pose(), size)
        optical_depth = line_integrals(self.attenuation, beam, extend=True) * (WATER / 1000)
        pixels = radiograph(
            optical_depth, beam.pixel_mm / beam.pose.magnification, np.random.default_rng(seed), tone
        )
        film = Film(pixels, "synthetic", (beam.pixel_mm,) * 2, "DX", beam.pose.view, "CHEST")
        lung_depth, organ_depth, lesion_depth = (
            None if mask is None else line_integrals(mask, beam)
            for mask in (self.lungs, self.organs, self.lesions)
        )
        lungs = opacity = None
        if lung_depth is not None and organ_depth is not None:
            lungs = visible_lungs(lung_depth, organ_depth, beam.pixel_mm)
        if lesion_depth is not None and self.lesion_density is not None:
            region = (lesion_depth > _LEAST_DEPTH_MM) & (True if lungs is None else lungs)
            opacity = visible_lesions(region, line_integrals(self.lesion_density, beam), beam.pixel_mm)
        return Projection(film, beam, optical_depth, lungs, lung_depth, lesion_depth, opacity)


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
    if isinstance(lesions, str) and lesions not in get_args(LesionMethod):
        raise HilumError(f"lesions must be a mask, 'threshold' or 'simulated', not {lesions!r}")
    if lungs is not None and not lungs.voxels.any():
        raise HilumError("the lung mask is empty")
    # Each volume is let go as soon as something smaller can stand for it.
    lungs = None if lungs is None else anatomy.coarse(lungs)
    cells = anatomy.coarse(ct)
    body = anatomy.find_body(cells)
    if lungs is None:
        lungs = anatomy.find_lungs(cells, body)
    has_lungs = bool((lungs.voxels > 0.5).any())
    if isinstance(lesions, Volume) and has_lungs:  # a threshold, or the lungs' label, misses consolidation
        lungs = lungs.holding(np.maximum(lungs.voxels, anatomy.coarse(lesions).voxels > 0.5))
    if isinstance(lesions, str) and not has_lungs:
        raise HilumError("no lungs were found in the CT, so it can have no lesions; give a lung mask")
    slices: Iterable[np.ndarray] = ct.voxels
    if lesions == "threshold":
        lesions = dense_regions(cells, lungs)
    elif lesions == "simulated":
        fluid = simulate(lungs, seed, Severity.draw(seed))
        slices, lesions = flood(ct, fluid), flooded_region(ct, fluid, dense_regions(cells, lungs))
    lesions = _compact(lesions) if isinstance(lesions, Volume) else None
    cut_sides = anatomy.cut_sides(cells, body, lungs)
    del cells
    organs = _compact(anatomy.hiding_organs(lungs)) if has_lungs else None
    lungs = _compact(lungs) if has_lungs else None
    frame = ct.corners if lungs is None else (lungs.corners + _MARGINS).clip(*ct.corners)
    attenuation = _attenuation(ct, slices, None, 0) if plain else _attenuation(ct, slices, body, _BONE)
    density = None if lesions is None else added_density(lesions, attenuation)
    return Chest(attenuation, lungs, organs, lesions, frame, cut_sides, density)


def _compact(mask: Volume) -> Volume:
    """The mask's bounding box, in memory of its own."""
    box = mask.cropped()
    return box.holding(box.voxels.copy())


def _attenuation(ct: Volume, slices: Iterable[np.ndarray], body: Volume | None, bone: float) -> Volume:
    """1000 · μ/μ_water = 1000 + HU, plus `bone` times the HU from 100 to 1000; nothing outside `body`."""
    count, rows, columns = ct.voxels.shape
    front, back = 0, rows
    if body is not None:
        outline = cv2.resize(body.voxels.max(axis=0).astype(np.float32), (columns, rows))
        _, top, _, bottom = bounds(outline > 0).astype(int)
        front, back = max(top - len(_SKIN), 0), min(bottom + len(_SKIN), rows)
    # Each coronal plane is one block of memory, which is how the projector reads it.
    voxels = np.empty((back - front, count, columns), np.uint16).swapaxes(0, 1)
    for index, plane in enumerate(slices):
        units = np.maximum(plane[front:back], AIR, dtype=np.float32)
        units += bone * (units - 100).clip(0, 900) - AIR
        if body is not None:
            units *= cv2.dilate(anatomy.fine_slice(body, ct, index)[front:back], _SKIN)
        voxels[index] = np.rint(units)
    return Volume(voxels, ct.spacing, ct.origin + ct.spacing * (0, front, 0)).cropped(margin=1)
