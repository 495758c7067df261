"""A CT on disk with its masks, and the film that it is paired with."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hilum.ct.chest import Chest, LesionMethod, prepare
from hilum.ct.loading import load_labels
from hilum.ct.volume import Volume
from hilum.data.columns import UNKNOWN_PATIENT
from hilum.data.header import header_cells
from hilum.errors import HilumError


@dataclass(frozen=True)
class Scan:
    """The paths of a CT, its lesions and its lungs, and the options of those names.

    `cells` are labels of the user's, such as `triage`, for the rows that are written.
    """

    ct: Path | str
    mask: Path | str | None = None
    lungs: Path | str | None = None
    mask_labels: Sequence[int] = ()
    lung_labels: Sequence[int] = ()
    series: int | None = None
    patient: str | None = None
    cells: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        if (self.mask_labels and not self.mask) or (self.lung_labels and not self.lungs):
            raise HilumError("labels were given without the mask that holds them")

    def absolute(self) -> "Scan":
        """The same files, for a process that works in another folder."""
        mask, lungs = (path and Path(path).absolute() for path in (self.mask, self.lungs))
        return replace(self, ct=Path(self.ct).absolute(), mask=mask, lungs=lungs)

    def patient_of(self, ct: Volume) -> str:
        """By default as `hilum data import` names the patient of a film, so that a split joins the two."""
        header = header_cells(ct.slice_file) if ct.slice_file else {}
        return self.patient or header.get("patient") or UNKNOWN_PATIENT

    def chest(
        self, ct: Volume, lesions: LesionMethod | None = None, seed: int = 0, plain: bool = False
    ) -> Chest:
        """The loaded CT, prepared with this scan's masks."""
        return prepare(
            ct,
            lungs=load_labels(self.lungs, ct, self.lung_labels) if self.lungs else None,
            lesions=load_labels(self.mask, ct, self.mask_labels) if self.mask else lesions,
            seed=seed,
            plain=plain,
        )


@dataclass(frozen=True)
class Pair:
    """A scan and a film of one patient. `hours_apart` overrules their headers."""

    scan: Scan
    film: Path | str
    hours_apart: float | None = None


def name_of(ct: Volume) -> str:
    """A name that tells nothing about the patient, as a file's name might."""
    return f"ct-{fingerprint(ct)[:12]}"


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Volume):
            for plane in part.voxels:
                digest.update(plane.tobytes())
        else:
            digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()
