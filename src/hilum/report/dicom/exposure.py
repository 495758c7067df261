"""One exposure that a device stores twice: raw (For Processing) and ready to view (For Presentation)."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydicom import Dataset, uid

from hilum.report.dicom.header import header_at, text_of


def is_for_processing(header: Dataset) -> bool:
    return (
        text_of(header, "SOPClassUID") == uid.DigitalXRayImageStorageForProcessing
        or text_of(header, "PresentationIntentType").upper() == "FOR PROCESSING"
    )


def same_exposure(one: Dataset, other: Dataset) -> bool:
    """Whether the headers are the For Processing and the For Presentation image of one exposure."""
    return is_for_processing(one) != is_for_processing(other) and bool(_marks(one) & _marks(other))


def raw_twins(paths: Iterable[Path]) -> dict[Path, Path]:
    """Each For Processing file whose exposure is also among `paths` For Presentation, and that other file."""
    raw: dict[Path, set[tuple[str, ...]]] = {}
    presented: dict[tuple[str, ...], Path] = {}
    for path in paths:
        header = header_at(path)
        if is_for_processing(header):
            raw[path] = _marks(header)
        else:
            presented |= dict.fromkeys(_marks(header), path)
    return {
        path: presented[mark] for path, marks in raw.items() for mark in sorted(marks) if mark in presented
    }


def _marks(header: Dataset) -> set[tuple[str, ...]]:
    """What the two images can have in common, within one patient's study and one view.

    Devices differ in what they write: a reference from one image to the other, the irradiation event, or only
    the time of the exposure. Anonymisers set times to midnight, so that time is no evidence.
    """
    study = tuple(text_of(header, name) for name in ("PatientID", "StudyInstanceUID", "ViewPosition"))
    names = [text_of(header, "SOPInstanceUID"), text_of(header, "IrradiationEventUID")]
    with suppress(Exception):  # pydicom raises many kinds on a damaged sequence
        names += [text_of(item, "ReferencedSOPInstanceUID") for item in header.get("SourceImageSequence", ())]
    time = text_of(header, "AcquisitionDateTime")[8:] or text_of(header, "AcquisitionTime")
    if len(time) >= 6 and not time.startswith("000000"):
        names.append(time[:6])
    return {(*study, name) for name in names if name} if study[1] else set()
