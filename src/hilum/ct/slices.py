"""One DICOM CT slice: where it lies, what it belongs to, and its Hounsfield units."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pydicom

from hilum.ct.volume import whole_units
from hilum.errors import HilumError
from hilum.film.formats.dicom.header import number, numbers, read_header, take_stream_size
from hilum.film.formats.dicom.stored import stored_values

# Slices that differ in any of these are of different series, whatever their UIDs say.
_TRAITS = ("SeriesNumber", "Rows", "Columns", "SliceThickness", "ConvolutionKernel")
_ACQUISITION = ("AcquisitionNumber", "TemporalPositionIdentifier")


@dataclass(frozen=True, eq=False)
class Slice:
    """`steps` are the vectors from one row to the next and from one column to the next.

    Within a series, `acquisition` tells one pass over the patient from another, and `sequence` rises with
    time.
    """

    path: Path
    patient: str
    uid: str
    traits: tuple[str, ...]
    acquisition: tuple[int, int, bool]
    sequence: tuple[float, float]
    shape: tuple[int, int]
    position: np.ndarray
    steps: np.ndarray

    @cached_property
    def level(self) -> float:
        """How far the slice lies along its normal, in mm."""
        normal = np.cross(*self.steps)
        return float(self.position @ normal / np.linalg.norm(normal))

    def units(self) -> np.ndarray:
        try:
            with self.path.open("rb") as file:
                header, rest = read_header(file)
                stored = stored_values(header, rest, None).reshape(self.shape)
        except Exception as error:  # each decoder has errors of its own
            raise HilumError(f"{self.path} has pixels that cannot be read ({error})") from error
        slope, intercept = number(header, "RescaleSlope", 1), number(header, "RescaleIntercept", 0)
        return whole_units(stored.astype(np.float32) * slope + intercept)


class UnplacedSliceError(HilumError):
    """A CT image does not say where it lies."""


def read_slice(path: Path) -> Slice | None:
    """None for a file that is no CT slice, such as a scout view, a dose report or a picture."""
    try:
        with path.open("rb") as file:
            header = pydicom.dcmread(file, force=True, stop_before_pixels=True)
            kinds = header.get("ImageType") or ()
            if header.get("Modality") != "CT" or "LOCALIZER" in kinds or not header.get("Rows"):
                return None
            take_stream_size(header, file)
        traits = [str(header.get(name)) for name in _TRAITS]
        patient, uid = (str(header.get(name, "")) for name in ("PatientID", "SeriesInstanceUID"))
    except Exception as error:  # pydicom raises many kinds for a damaged file
        raise HilumError(f"{path} is a damaged DICOM file ({error})") from error
    position, directions, mm = (
        np.array(numbers(header, name))
        for name in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    complete = (len(position), len(directions), len(mm)) == (3, 6, 2)
    steps = directions.reshape(2, 3)[::-1] * mm[:, None] if complete else np.zeros((2, 3))
    if not np.cross(*steps).any():
        raise UnplacedSliceError(f"{path} has no valid position, orientation and pixel spacing")
    acquired, phase = (int(number(header, name, 0)) for name in _ACQUISITION)
    return Slice(
        path,
        patient,
        uid,
        (*traits, str(steps.round(3) + 0.0)),
        (acquired, phase, "DERIVED" in kinds),
        (number(header, "AcquisitionTime", 0), number(header, "InstanceNumber", 0)),
        (header.Rows, header.Columns),
        position,
        steps,
    )
