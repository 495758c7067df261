"""Secondary Captures, which every viewer shows."""

import cv2
import highdicom as hd
import numpy as np
from pydicom import Dataset

from hilum.film import Film
from hilum.reading.overlay import overlay
from hilum.reading.reading import Reading
from hilum.reading.wording import RESEARCH_ONLY
from hilum.report.dicom.origin import Origin
from hilum.report.dicom.presentation import summary


def overlay_capture(origin: Origin, reading: Reading) -> Dataset:
    """The overlay, upright, with the findings and the research notice in its pixels."""
    capture = _capture(origin, "capture", overlay(reading))
    capture.BodyPartExamined = "CHEST"
    capture.ImageComments = f"{summary(reading)} {RESEARCH_ONLY}"
    capture.DerivationDescription = "The film with a model's findings drawn on it"
    source = Dataset()
    source.ReferencedSOPClassUID = origin.image.SOPClassUID
    source.ReferencedSOPInstanceUID = origin.image.SOPInstanceUID
    source.SpatialLocationsPreserved = "NO"
    capture.SourceImageSequence = [source]
    return capture


def film_capture(origin: Origin, film: Film) -> Dataset:
    """The film at its own size, as it is meant to be seen, for the results to refer to."""
    capture = _capture(origin, "film", cv2.convertScaleAbs(film.pixels, alpha=255))
    capture.PatientOrientation = capture.Laterality = None
    capture.ImageComments = RESEARCH_ONLY
    return capture


def _capture(origin: Origin, kind: str, pixels: np.ndarray) -> Dataset:
    return hd.sc.SCImage(
        pixels,
        "RGB" if pixels.ndim == 3 else "MONOCHROME2",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=origin.image.StudyInstanceUID,
        **origin.instance(kind),
    )
