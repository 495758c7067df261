"""The findings and the anatomy that hilum knows by name, and the defaults for a user's own."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

PNEUMONIA = "pneumonia"
ABNORMAL = "abnormal"
"""The finding that stands for any abnormality, named or not."""

LUNGS, HEART = "lungs", "heart"
OPACITY = "opacity"
"""The name of pneumonia's mask, and the type of a lesion whose type is not known."""

Priority = Literal["urgent", "abnormal", "routine"]


class Code(NamedTuple):
    """A coded concept, as DICOM writes it."""

    value: str
    scheme: str
    meaning: str


class FindingSpec(BaseModel):
    """What a finding is called, and how it is treated.

    `label` is its name for people, and `synonyms` are other names that tables give it. Without a `code`,
    DICOM results give it a private one. `priority` is that of a film on which it is positive. Its boxes and
    mask are cut to the lungs only if its `region` is `lungs`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    label: str
    synonyms: tuple[str, ...] = ()
    code: Code | None = None
    priority: Literal["urgent", "abnormal"] = "abnormal"
    region: Literal["lungs", "anywhere"] = "anywhere"

    @property
    def mask(self) -> str:
        """The name of its mask in a model and in a reading."""
        return OPACITY if self.name == PNEUMONIA else self.name


class AnatomySpec(NamedTuple):
    label: str
    code: Code | None = None


def _finding(name: str, label: str, code: tuple[str, str, str], *synonyms: str, **rest: str) -> FindingSpec:
    return FindingSpec.model_validate(
        {"name": name, "label": label, "code": code, "synonyms": synonyms} | rest
    )


# Most urgent first: findings of one priority and decision are listed in this order.
_BUILT_IN = (
    _finding("pneumothorax", "pneumothorax", ("36118008", "SCT", "Pneumothorax"), "ptx", priority="urgent"),
    _finding(PNEUMONIA, "pneumonia", ("233604007", "SCT", "Pneumonia"), priority="urgent", region="lungs"),
    _finding(
        "edema",
        "pulmonary oedema",
        ("19242006", "SCT", "Pulmonary edema"),
        *("oedema", "pulmonary edema"),
        priority="urgent",
        region="lungs",
    ),
    _finding("effusion", "pleural effusion", ("60046008", "SCT", "Pleural effusion"), priority="urgent"),
    _finding("mass", "mass", ("4147007", "SCT", "Mass"), "lung mass", "pulmonary mass"),
    _finding("consolidation", "consolidation", ("95436008", "SCT", "Lung consolidation"), region="lungs"),
    _finding("atelectasis", "atelectasis", ("46621007", "SCT", "Atelectasis")),
    _finding("cardiomegaly", "cardiomegaly", ("8186001", "SCT", "Cardiomegaly"), "enlarged heart"),
    _finding("nodule", "nodule", ("27925004", "SCT", "Nodule"), "lung nodule", "pulmonary nodule"),
    _finding("infiltration", "infiltration", ("112121", "DCM", "Infiltrate"), "infiltrate", region="lungs"),
    _finding("emphysema", "emphysema", ("87433001", "SCT", "Pulmonary emphysema"), "pulmonary emphysema"),
    _finding("fibrosis", "fibrosis", ("51615001", "SCT", "Fibrosis of lung"), "pulmonary fibrosis"),
    _finding("pleural_thickening", "pleural thickening", ("73725006", "SCT", "Thickening of pleura")),
    _finding("hernia", "hernia", ("39839004", "SCT", "Diaphragmatic hernia")),
    _finding(ABNORMAL, "abnormality", ("263654008", "SCT", "Abnormal")),
)

FINDINGS = {spec.name: spec for spec in _BUILT_IN}
ANATOMY = {
    LUNGS: AnatomySpec("lungs", Code("39607008", "SCT", "Lung")),
    HEART: AnatomySpec("heart", Code("80891009", "SCT", "Heart")),
}


def identifier(text: str) -> str:
    """A name as hilum spells it, which is safe in a file's name: `Chest drain` is `chest_drain`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text).casefold()).strip("_")


_BY_SYNONYM = {
    identifier(text): spec.name for spec in _BUILT_IN for text in (spec.name, spec.label, *spec.synonyms)
}


@lru_cache(maxsize=4096)
def finding_name(text: str) -> str:
    """The name of the built-in finding that `text` means, or else `text` as an identifier."""
    return _BY_SYNONYM.get(name := identifier(text), name)


def finding_spec(name: str) -> FindingSpec:
    """A built-in finding, or the defaults for a user's own."""
    return FINDINGS.get(name) or FindingSpec(name=name, label=name.replace("_", " "))


def anatomy_spec(name: str) -> AnatomySpec:
    """A built-in organ, or the defaults for a user's own mask."""
    return ANATOMY.get(name) or AnatomySpec(name.replace("_", " "))


def mask_column(mask: str) -> str:
    """The manifest's column that holds the mask of this name."""
    return "lung_mask" if mask == LUNGS else f"{mask}_mask"
