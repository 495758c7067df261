"""What a box marks, as far as the name of its type tells."""

import re
from enum import Enum, auto
from functools import lru_cache

from hilum.data.columns import COLUMNS, HEADER_COLUMNS
from hilum.vocabulary import FINDINGS, HEART, LUNGS, finding_name, identifier

UNTYPED = "untyped"
"""The type of a box for which its source gives none."""


class Marks(Enum):
    PNEUMONIA = auto()
    FINDING = auto()
    """A built-in finding other than pneumonia."""
    ANATOMY = auto()
    OBJECT = auto()
    """A device, or text on the film."""
    NOTHING = auto()
    """A word such as `normal`, which some tools put on a box over a clear film."""
    UNNAMED = auto()
    """A name such as `class 0` or `lesion`, which would fit anything."""
    OTHER = auto()


_SIDES = {"left", "right", "l", "r", "lt", "rt", "bilateral", "both"}
_PATTERNS = {
    Marks.NOTHING: (
        r"(no|non|not|without)_.+|noncovid.*|normal|healthy|negative(_for_.+)?|.+_(negative|absent)|none"
        r"|background"
    ),
    Marks.PNEUMONIA: (
        r"((lung|pulmonary|airspace|air_space|alveolar|focal|patchy|diffuse|mixed|dense|lobar)_)*"
        r"(opacit(y|ies)|opacification|consolidations?|infiltrat(es?|ions?)|infection|airspace_disease)"
        r"|.*(pneumonia|covid|crazy_paving).*|(?!.*nodule)(.*ground_?glass.*|ggos?(_.+)?)"
        r"|(a?typical|indeterminate)(_appearance)?"
    ),
    Marks.ANATOMY: (
        r"lungs?(_(field|zone|lobe|region)s?)?|((upper|middle|mid|lower|apical)_(lung_)?(lobe|zone)s?)|heart"
        r"|cardiac_silhouette|thorax|chest|clavicles?|scapulae?|ribs?(_?\d+)?|spine|vertebrae?|trachea|carina"
        r"|mediastinum|(hemi)?diaphragm|aorta|aortic_(arch|knob)|hilum|hila|costophrenic_angle|abdomen|humerus"
    ),
    Marks.OBJECT: (
        r"(?!kerley|pleural_line)"
        r"(.+_)?(tube|line|catheter|drain|wire|lead|electrode|clip|stent|port|device|pacemaker|implant|prosthesis"
        r"|valve|ett|ngt|cvc|picc|icd|ecg|ekg|foreign_(body|object)|necklace|jewell?e?ry|button|zipper|artifact"
        r"|artefact|text|marker|letter|arrow|date|name|id|watermark|logo|caption|ruler)s?(_tip)?|tubing"
    ),
    Marks.UNNAMED: r"(class|label|category)?_?\d+|lesions?|objects?|item|roi|region|box|target|positive",
}


def without_side(name: str) -> str:
    """A name as an identifier, without the words for left and right."""
    return "_".join(word for word in identifier(name).split("_") if word not in _SIDES)


@lru_cache(maxsize=1024)
def marks(kind: str) -> Marks:
    """Consolidation and infiltration are findings too, but their boxes are first of all pneumonia's."""
    name = without_side(kind)
    if not name:  # `L` is the marker on a film, and `left` may be anything
        return Marks.OBJECT if len(identifier(kind)) == 1 else Marks.UNNAMED
    found = next((role for role, pattern in _PATTERNS.items() if re.fullmatch(pattern, name)), None)
    return found or (Marks.FINDING if finding_of(kind) in FINDINGS else Marks.OTHER)


@lru_cache(maxsize=1024)
def finding_of(kind: str) -> str:
    """The column of the finding that a type or a label names: `effusion` for `Left pleural effusions`."""
    plain = without_side(kind)
    built_in = (name for name in map(finding_name, (plain, plain.removesuffix("s"))) if name in FINDINGS)
    if name := next(built_in, None):
        return name
    name = identifier(kind)
    taken = not name or name in COLUMNS or name in HEADER_COLUMNS or name.endswith("_mask")
    return f"{name or 'unnamed'}_finding" if taken else name


def organ_of(kind: str) -> str:
    """The name of the mask that an organ's outline belongs in."""
    name = without_side(kind)
    return (
        LUNGS if re.fullmatch(r"lungs?(_fields?)?", name) else HEART if name == "cardiac_silhouette" else name
    )
