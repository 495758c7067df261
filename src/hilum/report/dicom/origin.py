"""The film that results refer to, and the identity that they take from it."""

import hashlib
import uuid
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydicom import DataElement, Dataset, config, uid
from pydicom.valuerep import validate_value

from hilum.film.provenance import SOFTWARE
from hilum.reading.reading import Reading
from hilum.report.dicom.charset import in_utf8, keep_bytes
from hilum.report.dicom.header import header_at, text_of, value_of

_NAMESPACE = uuid.UUID("6f1d0c0e-8a0b-4c53-9d6b-2f6a1b7c41e9")
_SERIES = {
    "film": (1, "film"),
    "capture": (9001, "overlay"),
    "presentation": (9002, "findings"),
    "segmentation": (9003, "masks"),
    "report": (9004, "report"),
}
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_COPIED = (*_REQUIRED, "IssuerOfPatientID", "PatientAge", "StudyDescription", "SpecificCharacterSet")
_UIDS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")
_PLAIN_CLASSES = (uid.ComputedRadiographyImageStorage, uid.DigitalXRayImageStorageForPresentation)
_CLOCK = ("DA", "TM", "DT")
_UNFINISHED = "2.25.0"  # an object's UIDs, until its content is known


@dataclass(frozen=True)
class Origin:
    """`header` is the film's own, as far as it can be read, and `image` the clean stand-in for highdicom.

    `stored` says that the file is itself the object that `image` names. `key` seeds the tracking UIDs.
    `image` passes for a Secondary Capture if highdicom would ask more of the film's true `sop_class`.
    """

    path: Path
    header: Dataset
    image: Dataset
    sop_class: str
    stored: bool
    key: str
    model: str
    identity: Dataset

    def uid(self, *parts: str) -> str:
        return derived_uid(self.key, *parts)

    def instance(self, kind: str) -> dict[str, Any]:
        """The arguments that every highdicom object takes."""
        series, description = _SERIES[kind]
        is_film = kind == "film"
        return {
            "series_instance_uid": _UNFINISHED,
            "sop_instance_uid": _UNFINISHED,
            "series_number": series,
            "instance_number": 1,
            "series_description": f"hilum {description} (research only)",
            "manufacturer": "hilum",
            "manufacturer_model_name": SOFTWARE,
            "software_versions": [software_version()] if is_film else [software_version(), self.model],
            "content_qualification": "RESEARCH",
            "device_serial_number": "0",
        }

    def finished(self, made: Dataset) -> Dataset:
        """A plain dataset with the film's patient and study, which highdicom refuses for any small fault.

        Its UIDs are a digest of all that it holds but the time of its making. A PACS keeps the first object
        of a UID, so other content needs other UIDs, and the same content should not be kept twice.
        """
        result = Dataset(made)
        result.file_meta, result.preamble = made.file_meta, made.preamble
        digest, is_ascii = hashlib.sha256(), True
        for element in result.iterall():
            if element.keyword == "ReferencedSOPClassUID":
                element.value = self.sop_class
            if element.VR not in _CLOCK:
                digest.update(content := _content(element))
                is_ascii = is_ascii and (isinstance(element.value, bytes) or content.isascii())
        identity = self.identity if is_ascii else in_utf8(self.identity)
        for element in identity:
            result.add(DataElement(element.tag, element.VR, element.value, already_converted=True))
            digest.update(_content(element))
        result.SeriesInstanceUID = derived_uid(digest.hexdigest(), "series")
        result.SOPInstanceUID = result.file_meta.MediaStorageSOPInstanceUID = derived_uid(digest.hexdigest())
        return result


def derived_uid(*parts: str) -> uid.UID:
    return uid.UID(f"2.25.{uuid.uuid5(_NAMESPACE, '/'.join(parts)).int}")


@cache
def software_version() -> str:
    return version("hilum")


def label(text: str, length: int = 64) -> str:
    """A model's own word as one short DICOM value, in which a backslash would be a separator."""
    plain = " ".join(text.replace("\\", "/").split())
    return plain.encode(errors="replace")[:length].decode(errors="ignore")


def origin_of(path: Path, reading: Reading) -> Origin:
    header = keep_bytes(header_at(path))
    found = {name: text for name in _UIDS if (text := text_of(header, name))}
    stored = len(found) == len(_UIDS) and "Image Storage" in uid.UID(found["SOPClassUID"]).name
    film = found["SOPInstanceUID"] if stored else _digest(path)
    sop_class = found["SOPClassUID"] if stored else uid.SecondaryCaptureImageStorage
    image = Dataset()
    for keyword in _REQUIRED:
        setattr(image, keyword, None)
    image.StudyInstanceUID = found.get("StudyInstanceUID") or derived_uid(film, "study")
    image.SeriesInstanceUID = found["SeriesInstanceUID"] if stored else derived_uid(film, "series")
    image.SOPInstanceUID = film if stored else derived_uid(film)
    image.SOPClassUID = sop_class if sop_class in _PLAIN_CLASSES else uid.SecondaryCaptureImageStorage
    image.Rows, image.Columns = reading.height, reading.width
    coloured = text_of(header, "PhotometricInterpretation").upper().startswith(("RGB", "YBR", "PALETTE"))
    image.SamplesPerPixel = 3 if stored and coloured else 1
    model = reading.model or "unknown"
    key = f"{image.StudyInstanceUID}/{film}/{model}"
    return Origin(path, header, image, sop_class, stored, key, label(model), _identity(header, reading, film))


def _identity(header: Dataset, reading: Reading, film: str) -> Dataset:
    """The patient and the study, in the film's own character set."""
    identity = Dataset()
    for keyword in _COPIED:
        if value_of(header, keyword) and _is_sound(header[keyword]):
            identity.add(header[keyword])
    if not text_of(header, "StudyInstanceUID") and "PatientID" not in identity:
        if not (name := label(Path(reading.source).name)).isascii():
            identity = in_utf8(identity)
        identity.PatientID = f"hilum-{film[:16]}"  # or a PACS would file all such films under one patient
        identity.setdefault("PatientName", f"hilum^{film[:16]}")
        identity.add_new("StudyDescription", "LO", name)
    return identity


def _content(element: DataElement) -> bytes:
    value = len(element.value) if element.VR == "SQ" else element.value
    return b"%d=" % element.tag + (value if isinstance(value, bytes) else str(value).encode(errors="replace"))


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return hashlib.sha256(bytes(path)).hexdigest()


def _is_sound(element: DataElement) -> bool:
    """Names and ids are copied as they are, to match in a PACS; a malformed date, age or sex is left out."""
    if element.keyword == "PatientSex":
        return element.value in ("M", "F", "O")
    if element.VR not in ("DA", "TM", "AS"):
        return True
    try:
        validate_value(element.VR, str(element.value), config.RAISE)
    except ValueError:
        return False
    return "-" not in str(element.value)  # pydicom passes a range, which only a query may hold
