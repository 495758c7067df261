"""A presentation state's greyscale pipeline, which a viewer uses in place of the film's own."""

import numpy as np
from pydicom import Dataset

from hilum.film.display import Display, Rescale, Window
from hilum.film.formats.dicom.header import number

_TABLE_BITS = 16


def set_greyscale(state: Dataset, display: Display | None, header: Dataset, negative: bool) -> None:
    """Show the film as hilum saw it. `negative` says that it was inverted once more to be read."""
    if display:
        rescale, voi = _steps(display, header)
        state.RescaleSlope, state.RescaleIntercept = _decimal(rescale.slope), _decimal(rescale.intercept)
        state.RescaleType = "US"
        state.SoftcopyVOILUTSequence = [voi]
    state.PresentationLUTShape = "INVERSE" if bool(display and display.inverted) != negative else "IDENTITY"


def _steps(display: Display, header: Dataset) -> tuple[Rescale, Dataset]:
    """A rescale and a linear window stay as they are. Anything else becomes one table of the stored values,
    because viewers differ on a table that follows another step, and many ignore a window's function.
    """
    voi, rescale, window = Dataset(), display.modality, display.voi
    fits_a_table = number(header, "BitsAllocated", _TABLE_BITS) <= _TABLE_BITS
    if not (isinstance(rescale, Rescale) and isinstance(window, Window)) or (
        isinstance(window, Window) and window.sigmoid and fits_a_table
    ):
        voi.VOILUTSequence = [_table(display, signed=number(header, "PixelRepresentation", 0) == 1)]
        return Rescale(), voi
    if window.sigmoid:
        voi.WindowCenter, voi.WindowWidth = _decimal(window.centre), _decimal(window.width)
        voi.VOILUTFunction = "SIGMOID"
    else:
        voi.WindowCenter, voi.WindowWidth = _decimal(window.centre + 0.5), _decimal(window.width + 1)
    return rescale, voi


def _table(display: Display, signed: bool) -> Dataset:
    """Level stretches at either end are left out, as a value beyond an end gets that end's entry."""
    levels = np.arange(2**_TABLE_BITS) - signed * 2 ** (_TABLE_BITS - 1)
    entries = np.rint(display.voi(display.modality(levels)) * (2**_TABLE_BITS - 1)).astype("<u2")
    steps = np.flatnonzero(entries[1:] != entries[:-1])
    first, end = (int(steps[0]), int(steps[-1]) + 2) if steps.size else (0, 2)
    table = Dataset()
    descriptor = [(end - first) % 2**16, int(levels[first]), _TABLE_BITS]
    table.add_new("LUTDescriptor", "SS" if signed else "US", descriptor)
    table.add_new("LUTData", "OW", entries[first:end].tobytes())
    return table


def _decimal(value: float) -> str:
    return f"{value:.9g}"
