"""The film that results refer to, and the identity that they take from it."""

import hashlib
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from pydicom import DataElement, Dataset, config, dcmread, uid
from pydicom.valuerep import validate_value

from hilum.data.header import is_dicom
from hilum.reading.reading import Reading
from hilum.reading.signed import SOFTWARE

Result = TypeVar("Result", bound=Dataset)

_NAMESPACE = uuid.UUID("6f1d0c0e-8a0b-4c53-9d6b-2f6a1b7c41e9")
_SERIES = {
    "film": (1, "film"),
    "capture": (9001, "overlay"),
    "presentation": (9002, "boxes"),
    "segmentation": (9003, "lungs and opacity"),
    "report": (9004, "report"),
}
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_COPIED = (*_REQUIRED, "IssuerOfPatientID", "PatientAge", "StudyDescription", "SpecificCharacterSet")
_UIDS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")


@dataclass(frozen=True)
class Origin:
    """`header` is the film's own, as far as it can be read, and `image` the clean stand-in for highdicom.

    `stored` says that the file is itself the object that `image` names. `key` seeds the results' UIDs.
    """

    header: Dataset
    image: Dataset
    stored: bool
    key: str
    model: str
    identity: tuple[DataElement, ...]

    def uid(self, *parts: str) -> str:
        return derived_uid(self.key, *parts)

    def instance(self, kind: str) -> dict[str, Any]:
        """The arguments that every highdicom object takes."""
        number, description = _SERIES[kind]
        is_film = kind == "film"
        return {
            "series_instance_uid": self.image.SeriesInstanceUID if is_film else self.uid(kind, "series"),
            "sop_instance_uid": self.image.SOPInstanceUID if is_film else self.uid(kind),
            "series_number": number,
            "instance_number": 1,
            "series_description": f"hilum {description} (research only)",
            "manufacturer": "hilum",
            "manufacturer_model_name": SOFTWARE,
            "software_versions": (software_version(),) if is_film else (software_version(), self.model),
            "device_serial_number": "0",
        }

    def stamped(self, result: Result) -> Result:
        """The result with the film's patient and study, which highdicom would refuse for any small fault."""
        for element in self.identity:
            result.add(DataElement(element.tag, element.VR, element.value, already_converted=True))
        return result


def derived_uid(*parts: str) -> str:
    return f"2.25.{uuid.uuid5(_NAMESPACE, '/'.join(parts)).int}"


@cache
def software_version() -> str:
    return version("hilum")


def label(text: str, length: int = 64) -> str:
    """A model's own word as one short DICOM value, in which a backslash would be a separator."""
    plain = " ".join(text.replace("\\", "/").split())
    return plain.encode()[:length].decode(errors="ignore")


def origin_of(path: Path, reading: Reading) -> Origin:
    header = _header(path)
    found = {keyword: str(value).strip() for keyword in _UIDS if (value := value_of(header, keyword))}
    stored = len(found) == len(_UIDS)
    film = found["SOPInstanceUID"] if stored else _digest(path)
    image = Dataset()
    image.update(dict.fromkeys(_REQUIRED))
    image.StudyInstanceUID = found.get("StudyInstanceUID") or derived_uid(film, "study")
    image.SeriesInstanceUID = found["SeriesInstanceUID"] if stored else derived_uid(film, "series")
    image.SOPInstanceUID = film if stored else derived_uid(film)
    image.SOPClassUID = found["SOPClassUID"] if stored else uid.SecondaryCaptureImageStorage
    image.Rows, image.Columns, image.SamplesPerPixel = reading.height, reading.width, 1

    identity = Dataset()
    for keyword in _COPIED:
        if value_of(header, keyword) and _is_sound(header[keyword]):
            identity.add(header[keyword])
    if "StudyInstanceUID" not in found and "PatientID" not in identity:
        identity.PatientID = f"hilum-{film[:16]}"  # or a PACS would file all such films under one patient
    if not _own_words(reading).isascii():
        identity.SpecificCharacterSet = "ISO_IR 192"

    # A PACS keeps the first object of a UID, so a film that is mended and sent again needs new ones.
    model = reading.model or "unknown"
    shown = [reading.status, len(reading.lesions or ()), reading.explanation and reading.explanation.subject]
    key = f"{image.StudyInstanceUID}/{film}/{model}/{shown}"
    return Origin(header, image, stored, key, label(model), tuple(identity))


def value_of(header: Dataset, keyword: str) -> Any:
    """An attribute's value; None if it is absent or too damaged to decode."""
    with suppress(Exception):  # pydicom raises many kinds
        return header.get(keyword)
    return None


def _header(path: Path) -> Dataset:
    """All of a header that precedes any damage; nothing for a file that is no DICOM."""
    with suppress(Exception):
        if is_dicom(path):
            return dcmread(path, force=True, stop_before_pixels=True)
    return Dataset()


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
    try:
        if element.VR in ("DA", "TM", "AS"):
            validate_value(element.VR, str(element.value), config.RAISE)
    except ValueError:
        return False
    return True


def _own_words(reading: Reading) -> str:
    """The text that a model's maker chose."""
    return f"{reading.model} {reading.classes} {[lesion.type for lesion in reading.lesions or ()]}"
