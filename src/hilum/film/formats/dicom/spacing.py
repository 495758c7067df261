"""The size of a DICOM film's pixels, and whether that is in the patient or at the detector (PS3.3 10.7)."""

from pydicom import Dataset, uid

from hilum.film.formats.dicom.header import DETECTOR_SPACINGS, FUNCTIONAL_GROUPS, code, number, numbers

_MACROS = ("PixelMeasuresSequence", "FramePixelDataPropertiesSequence")
_SPACING_MM = (0.02, 5.0)  # finer than any detector, to coarser than any thumbnail
_ADULT_FIELD_MM = 220
_MAGNIFICATIONS = (1.002, 2.5)  # no patient lies in the detector, so a factor of 1 is a device's default


def spacing(header: Dataset) -> tuple[float, float] | None:
    """Millimetres between rows and between columns, if the header's figures can be believed."""
    mm = _first_spacing(header, "PixelSpacing", *DETECTOR_SPACINGS)
    # The NIH and RSNA films were shrunk to 1024 pixels, and kept the spacing of their originals.
    is_copy = str(header.get("SOPClassUID")).startswith(uid.SecondaryCaptureImageStorage)
    if mm and is_copy and max(mm[0] * header.Rows, mm[1] * header.Columns) < _ADULT_FIELD_MM:
        return None
    return mm


def magnification(header: Dataset) -> float | None:
    """How much `spacing` overstates sizes in the patient, if the header tells.

    Pixel Spacing is already calibrated if it has a calibration type, or differs from the detector's spacing.
    With neither to go by, that cannot be told, and a factor might be applied for a second time.
    """
    least, most = _MAGNIFICATIONS
    stated, at_detector = _first_spacing(header, "PixelSpacing"), _first_spacing(header, *DETECTOR_SPACINGS)
    if stated and code(header, "PixelSpacingCalibrationType") in ("GEOMETRY", "FIDUCIAL"):
        return 1.0
    if not at_detector:
        return None
    applied = sum(at_detector) / sum(stated or at_detector)
    if not 1 / least < applied < least:
        return 1.0 if 1 < applied < most else None  # calibration shrinks a pixel; resizing enlarges it
    to_patient = number(header, "DistanceSourceToPatient", 0)
    by_distances = number(header, "DistanceSourceToDetector", 0) / to_patient if to_patient else 0
    factors = (number(header, "EstimatedRadiographicMagnificationFactor", 0), by_distances)
    return next((factor for factor in factors if least < factor < most), None)


def _first_spacing(header: Dataset, *keywords: str) -> tuple[float, float] | None:
    """An enhanced object keeps these attributes in its functional groups."""
    groups = [group for keyword in FUNCTIONAL_GROUPS for group in header.get(keyword) or ()]
    places = [header, *(item for group in groups for macro in _MACROS for item in group.get(macro) or ())]
    finest, coarsest = _SPACING_MM
    for mm in (numbers(place, keyword) for keyword in keywords for place in places):
        if len(mm) == 2 and finest <= min(mm) and max(mm) <= coarsest:
            return mm[0], mm[1]
    return None
