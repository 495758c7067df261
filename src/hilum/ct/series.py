"""A folder of DICOM slices as one array. Slices are ordered by where they lie, never by name or number."""

import filecmp
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom

from hilum.ct.volume import whole_units
from hilum.errors import HilumError
from hilum.film import find_films
from hilum.film.formats.dicom.header import number, read_header
from hilum.film.formats.dicom.stored import stored_values
from hilum.parallel import Progress, threaded

# Slices that differ in any of these are of different series, whatever their UIDs say.
_TRAITS = ("SeriesNumber", "Rows", "Columns", "SliceThickness", "ConvolutionKernel")
_SAME_MM = 0.01


@dataclass(frozen=True, eq=False)
class _Slice:
    """`steps` are the vectors from one row to the next and from one column to the next."""

    path: Path
    patient: str
    uid: str
    traits: tuple[str, ...]
    shape: tuple[int, int]
    position: np.ndarray
    steps: np.ndarray


def read_series(
    folder: Path, choice: int | None, progress: Progress
) -> tuple[np.ndarray, np.ndarray, str | None, Path]:
    """Hounsfield units, their affine to patient coordinates, which series of several, and a file of it."""
    slices = [found for path in find_films(folder)[0] if (found := _describe(path))]
    if not slices:
        raise HilumError(f"{folder} holds no DICOM CT slices")
    if len({found.patient for found in slices}) > 1:
        raise HilumError(f"{folder} holds the CTs of several patients; give one patient's folder")
    series = _split_into_series(slices)
    choice = 1 if choice is None else choice
    sizes = ", ".join(str(len(stack)) for stack in series)
    if not 1 <= choice <= len(series):
        raise HilumError(f"{folder} has no series {choice}, only {len(series)} (slices: {sizes})")
    stack, affine = _stack(series[choice - 1], folder)
    voxels = np.empty((len(stack), *stack[0].shape), np.int16)
    for index, plane in enumerate(threaded(_read_pixels, stack)):
        voxels[index] = plane
        progress("Reading slices", index + 1, len(stack))
    chosen = f"{choice} of {len(series)} (slices: {sizes})" if len(series) > 1 else None
    return voxels, affine, chosen, stack[0].path


def _describe(path: Path) -> _Slice | None:
    """None for a file that is no CT slice, such as a scout view, a dose report or a picture."""
    try:
        header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
        placed = header.get("ImagePositionPatient") and header.get("ImageOrientationPatient")
        if header.get("Modality") != "CT" or "LOCALIZER" in (header.get("ImageType") or ()) or not placed:
            return None
        directions = np.array(header.ImageOrientationPatient, float).reshape(2, 3)[::-1]
        steps = directions * np.array(header.PixelSpacing, float)[:, None]
        return _Slice(
            path,
            str(header.get("PatientID", "")),
            str(header.get("SeriesInstanceUID", "")),
            (*(str(header.get(name)) for name in _TRAITS), str(steps.round(3) + 0.0)),
            (header.Rows, header.Columns),
            np.array(header.ImagePositionPatient, float).reshape(3),
            steps,
        )
    except Exception as error:  # pydicom raises many kinds for a damaged file
        raise HilumError(f"{path} is a damaged DICOM file ({error})") from error


def _read_pixels(found: _Slice) -> np.ndarray:
    try:
        with found.path.open("rb") as file:
            header, rest = read_header(file)
            stored = stored_values(header, rest, None).reshape(found.shape)
    except Exception as error:  # each decoder has errors of its own
        raise HilumError(f"{found.path} has pixels that cannot be read ({error})") from error
    slope, intercept = number(header, "RescaleSlope", 1), number(header, "RescaleIntercept", 0)
    return whole_units(stored.astype(np.float32) * slope + intercept)


def _split_into_series(slices: list[_Slice]) -> list[list[_Slice]]:
    """The series, longest first. Where UIDs are blank, or new on every slice, folders stand in for them."""
    uids_tell = len({found.uid for found in slices}) < len(slices)
    series = defaultdict(list)
    for found in slices:
        series[found.uid if found.uid and uids_tell else found.path.parent, found.traits].append(found)
    return sorted(series.values(), key=len, reverse=True)


def _stack(slices: list[_Slice], folder: Path) -> tuple[list[_Slice], np.ndarray]:
    """The slices in order, without copies, and their affine, which is sheared if the gantry was tilted."""
    normal = np.cross(*slices[0].steps)
    if not np.linalg.norm(normal) > 0:
        raise HilumError(f"{slices[0].path} has no valid orientation and pixel spacing")
    normal /= np.linalg.norm(normal)
    stack: list[_Slice] = []
    for found in sorted(slices, key=lambda found: found.position @ normal):
        if not stack or (found.position - stack[-1].position) @ normal > _SAME_MM:
            stack.append(found)
        elif not filecmp.cmp(found.path, stack[-1].path, shallow=False):
            raise HilumError(
                f"{stack[-1].path} and {found.path} lie at the same level, and their headers do not tell "
                "their series apart; put each series in its own folder"
            )
    if len(stack) < 2:
        raise HilumError(f"the series in {folder} has only one slice")
    gaps = np.diff([found.position @ normal for found in stack])
    if gaps.max() > 1.3 * gaps.min():
        widest = gaps.argmax()
        raise HilumError(
            f"slices are missing from {folder}, or unevenly spaced: {stack[widest].path.name} and "
            f"{stack[widest + 1].path.name} are {gaps[widest]:.3g} mm apart, and others {gaps.min():.3g} mm"
        )
    step = (stack[-1].position - stack[0].position) / len(gaps)
    return stack, np.vstack([np.column_stack([step, *stack[0].steps, stack[0].position]), (0, 0, 0, 1)])
