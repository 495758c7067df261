"""Which objects a film gets."""

from pathlib import Path

from pydicom import Dataset

from hilum.reading.reading import Reading
from hilum.report.dicom.capture import film_capture, overlay_capture
from hilum.report.dicom.origin import origin_of
from hilum.report.dicom.presentation import presentation_state
from hilum.report.dicom.report import report
from hilum.report.dicom.segmentation import segmentation, shown_masks

_LONGEST_SIDE = 2**16 - 1  # of any DICOM image


def results(source: Path, reading: Reading) -> dict[str, Dataset]:
    """The objects by kind, each after those that it refers to."""
    origin, made = origin_of(source, reading), {}
    if reading.film and not origin.stored and max(reading.film.pixels.shape) <= _LONGEST_SIDE:
        made["film"] = film = origin.finished(film_capture(origin, reading.film))
        origin.image.SeriesInstanceUID, origin.image.SOPInstanceUID = (
            film.SeriesInstanceUID,
            film.SOPInstanceUID,
        )
    has_image = origin.stored or bool(made)
    if reading.status == "ok" and has_image:
        if reading.film:
            made["capture"] = origin.finished(overlay_capture(origin, reading))
        made["presentation"] = origin.finished(presentation_state(origin, reading))
        if shown_masks(reading):
            made["segmentation"] = origin.finished(segmentation(origin, reading))
    return made | {"report": origin.finished(report(origin, reading, has_image))}
