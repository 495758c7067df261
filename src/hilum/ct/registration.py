"""Affine registration of one film's lungs to another's, by mutual information.

Lengths are shares of the lungs' height, since a film's pixel size is seldom known.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from hilum.ct.anatomy import hull
from hilum.errors import needs_extra
from hilum.geometry import bounds, resize

_MARGIN = 0.03  # the pleura, the heart's border and the domes are cut out with the lungs
_COARSE, _FINE = (0.03, 0.03, 700), (0.008, 0.006, 2500)  # blur, first step, and the number of samples
_BACKGROUND = 0.12  # coarser shading comes from scatter and processing, which differ between X-ray units
_DETAIL = (0.008, 0.02)  # the scales of ribs and vessels
_BINS = 24
_MOST_STRETCH, _MOST_TURN = 1.6, 25  # one axis over the other; degrees


@dataclass(frozen=True, eq=False)
class LungField:
    """An upright film of a few hundred pixels, bone bright, and the mask of its lungs."""

    pixels: np.ndarray
    lungs: np.ndarray

    @cached_property
    def height(self) -> float:
        """That of the lungs, in pixels."""
        _, top, _, bottom = bounds(self.lungs)
        return float(bottom - top)

    @cached_property
    def background(self) -> np.ndarray:
        height, width = self.pixels.shape
        small = resize(self.pixels, width // 4, height // 4)
        return resize(cv2.GaussianBlur(small, (0, 0), _BACKGROUND * self.height / 4), width, height)

    def mirrored(self) -> "LungField":
        return LungField(self.pixels[:, ::-1].copy(), self.lungs[:, ::-1].copy())

    def blurred(self, scale: float) -> np.ndarray:
        return cv2.GaussianBlur(self.pixels, (0, 0), scale * self.height)

    def region(self, margin: float) -> np.ndarray:
        """The lungs and a margin around them."""
        outside = cv2.distanceTransform((~self.lungs).view(np.uint8), cv2.DIST_L2, 3)
        return outside <= margin * self.height


@dataclass(frozen=True, eq=False)
class Fit:
    """`matrix` (2, 3) takes a pixel `(column, row, 1)` of the real film to the synthetic one.

    `information` is in nats, and `lung_overlap` is Dice's. Both are 0 for an implausible fit.
    """

    matrix: np.ndarray
    information: float
    lung_overlap: float


def pull(image: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample an image from the synthetic film's pixel grid to the real film's, as float32."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image.astype(np.float32, copy=False), matrix, shape[::-1], flags=flags)


def register(real: LungField, synthetic: LungField) -> Fit:
    """The best fit from several starts, since dense lung is often missing from the real film's mask."""
    starts = _starts(real.lungs, synthetic.lungs)
    rough = [_maximise_information(real, synthetic, start, *_COARSE) for start in starts]
    return refine(real, synthetic, max(rough, key=lambda fit: fit.information).matrix)


def refine(real: LungField, synthetic: LungField, start: np.ndarray) -> Fit:
    """The best fit near one that is already close."""
    return _maximise_information(real, synthetic, start, *_FINE)


def likeness(real: LungField, synthetic: LungField, matrix: np.ndarray) -> float:
    """The correlation of the lungs' detail, 0 to 1. Coarser shadows are much the same in any two chests."""
    moved = LungField(pull(synthetic.pixels, matrix, real.lungs.shape), real.lungs)
    one, other = (_detail(field)[real.region(_MARGIN)] for field in (real, moved))
    return max(float(one @ other / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-12)), 0.0)


def _detail(field: LungField) -> np.ndarray:
    """Band-passed and normalised by local contrast, so that the diaphragm or a tube does not dominate."""
    detail = np.subtract(*map(field.blurred, _DETAIL))
    return detail / np.sqrt(LungField(detail**2, field.lungs).blurred(0.04) + 1e-8)


def _starts(real: np.ndarray, synthetic: np.ndarray) -> list[np.ndarray]:
    """Initial matrices that align the lungs' bounding boxes, also if a mask lacks the bases or one lung."""
    here, there = (bounds(mask).reshape(2, 2) - 0.5 for mask in (real, synthetic))
    across, down = np.ptp(there, axis=0) / np.ptp(here, axis=0)
    tries = [((across, down), 0), ((across, across), 0), ((down, down), 0), ((down, down), 1)]
    return [np.c_[np.diag(scale), there[corner] - scale * here[corner]] for scale, corner in tries]


def _maximise_information(
    real: LungField, synthetic: LungField, start: np.ndarray, blur: float, step: float, samples: int
) -> Fit:
    region = real.region(_MARGIN)
    # Zero the outside. With a mask, the optimiser could gain by sliding most samples out of it.
    cut_out = (synthetic.blurred(blur) - synthetic.background) * hull(synthetic.region(3 * _MARGIN))
    fixed = real.blurred(blur) - real.background
    try:
        matrix, information = _descend(fixed, region, cut_out, start, step * real.height, samples)
    except RuntimeError:  # the images no longer overlap, or one is uniform
        return Fit(start, 0.0, 0.0)
    if not _is_plausible(matrix[:, :2]):
        return Fit(start, 0.0, 0.0)
    moved = pull(synthetic.lungs, matrix, region.shape) > 0.5
    return Fit(matrix, information, float(2 * (moved & real.lungs).sum() / (moved.sum() + real.lungs.sum())))


def _descend(
    fixed: np.ndarray, region: np.ndarray, moving: np.ndarray, start: np.ndarray, step: float, samples: int
) -> tuple[np.ndarray, float]:
    """SimpleITK's matrix and Mattes's mutual information over `region`. The first `step` is in pixels."""
    with needs_extra("ct"):
        import SimpleITK

    points = np.argwhere(region)[:, ::-1]
    # In this unit, a step in any of the six parameters moves the lungs about as far.
    unit = float(points.std(axis=0).mean())

    def image(array: np.ndarray, padding: int = 0) -> SimpleITK.Image:
        made = SimpleITK.GetImageFromArray(np.pad(array, padding))
        made.SetSpacing([1 / unit] * 2)
        made.SetOrigin([-padding / unit] * 2)
        return made

    centre = points.mean(axis=0)
    shift = start @ (*centre, 1) - centre
    transform = SimpleITK.AffineTransform(start[:, :2].ravel().tolist(), shift / unit, centre / unit)
    method = SimpleITK.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)  # sums in a fixed order, so that every run gives the same mask
    method.SetMetricAsMattesMutualInformation(_BINS)
    method.SetMetricFixedMask(image(region.view(np.uint8)))
    method.SetMetricSamplingStrategy(method.REGULAR)
    method.SetMetricSamplingPercentage(min(samples / len(points), 1), seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetOptimizerAsRegularStepGradientDescent(step / unit, step / unit / 12, 40, 0.5, 1e-9)
    method.SetInitialTransform(transform, inPlace=True)
    method.Execute(image(fixed), image(moving, len(moving) // 8))
    linear, offset = np.reshape(transform.GetMatrix(), (2, 2)), transform.TransformPoint((0, 0))
    return np.c_[linear, np.multiply(offset, unit)], -method.GetMetricValue()


def _is_plausible(linear: np.ndarray) -> bool:
    (a, b), (c, d) = linear
    turn = abs(np.degrees(np.arctan2(c - b, a + d)))
    return bool(a * d > b * c and np.linalg.cond(linear) < _MOST_STRETCH and turn < _MOST_TURN)
