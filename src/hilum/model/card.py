"""A model's card: all that a reader must know of a network, and all that a user must know of its making."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from hilum.errors import HilumError, explain
from hilum.files import replacing
from hilum.film.preprocess import LUNGS, stream_channels
from hilum.model.folder import CARD
from hilum.vocabulary import OPACITY, PNEUMONIA, FindingSpec, finding_spec

BINARY = ("0", "1")  # the classes of a finding's head: absent, present
# Heads that say whether a film can be read at all. A posture's index is its right angles anticlockwise.
CHECKS = {
    "posture": ("upright", "anticlockwise", "upside_down", "clockwise", "other"),
    "polarity": ("bone_bright", "negative"),
}

_SIDE = re.compile(r"(?<![a-z])(left|right)(?![a-z])|^[lr]$")

Name = Annotated[str, Field(pattern=r"^\w+$")]  # it becomes part of a file's name
IF_ANY = Field(exclude_if=lambda value: not value)  # the field is stored only if it is not empty


class Settings(BaseModel):
    """Settings that cannot change, and that refuse a key they do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Input(Settings):
    """A square of `size` pixels. Each of `streams` is a list of steps, and feeds an encoder of its own."""

    size: int = Field(
        384,
        ge=64,
        le=2048,
        multiple_of=32,
        description="A film is trimmed of plain borders, resized to a square of this side, and stretched "
        "between its 0.5th and 99.5th percentiles.",
    )
    streams: tuple[tuple[str, ...], ...] = Field(
        ((),),
        min_length=1,
        description="For each encoder, a list of enhancements, computed once for each film. The step "
        "`lungs` blacks out all but the lungs.",
    )

    @field_validator("streams")
    @classmethod
    def _possible(cls, streams: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
        for steps in streams:
            stream_channels(steps)
        return streams

    @property
    def channels(self) -> list[int]:
        return [stream_channels(steps) for steps in self.streams]

    @property
    def detail(self) -> int:
        """The pixels a side at which a film is decoded: enough for this size, and for any guide or step."""
        return max(self.size * 7 // 4, 640)

    @property
    def needs_lungs(self) -> bool:
        return any(LUNGS in steps for steps in self.streams)


class Architecture(Settings):
    """A timm encoder, or `unet`, and the channels of the pyramid on top of it: 0 for a plain classifier.

    `branch` is the width of a second, small decoder for the heads that are not pneumonia's, or 0 for none.
    """

    encoder: str = Field(
        description="A timm encoder that takes any size and has features at strides 4 to 32, a plain vision"
        " transformer named `vit_...`, or `unet`."
    )
    decoder: Literal["pyramid", "upscaling", "faster-rcnn"] = Field(
        "pyramid", description="`faster-rcnn` gives only boxes, and `upscaling` gives none."
    )
    width: int = Field(
        128, ge=0, multiple_of=8, description="Channels of the feature pyramid, or 0 for a plain classifier."
    )
    branch: Annotated[int, IF_ANY] = Field(
        0,
        ge=0,
        multiple_of=8,
        description="Channels of a small second decoder for every finding and mask but pneumonia's and the "
        "lungs, or 0 for none.",
    )
    branch_blocks: Annotated[int, IF_ANY] = Field(
        0,
        ge=0,
        description="How many blocks of an EfficientNetV2's last stage the branch has its own copy of. "
        "With other encoders it has none.",
    )
    auxiliary: int = Field(0, ge=0, le=2, description="The number of auxiliary class heads, up to 2.")


class Heads(Settings):
    """What a network gives.

    `classes` are its class heads with their classes, and `findings` names those of them that are findings.
    `numbers` are its numeric heads, each with the mean and the standard deviation of its training labels.
    `masks` are of anatomy or of findings. `boxes` and `box_types` are pneumonia's, and `finding_boxes` names
    the other findings that have boxes.
    """

    classes: dict[str, tuple[str, ...]] = {}
    findings: tuple[Name, ...] = ()
    numbers: Annotated[dict[str, tuple[float, float]], IF_ANY] = {}
    masks: tuple[Name, ...] = ()
    boxes: bool = False
    box_types: Annotated[tuple[str, ...], IF_ANY] = ()
    finding_boxes: Annotated[tuple[Name, ...], IF_ANY] = ()

    @model_validator(mode="before")
    @classmethod
    def _pneumonia_is_a_finding(cls, data: Any) -> Any:
        if isinstance(data, dict) and PNEUMONIA in data.get("classes", ()):
            return data | {"findings": tuple(dict.fromkeys([PNEUMONIA, *data.get("findings", ())]))}
        return data

    @model_validator(mode="after")
    def _findings_have_heads(self) -> "Heads":
        for name in (*self.findings, *self.finding_boxes):
            if name not in self.findings or self.classes.get(name) != BINARY:
                raise ValueError(f"the finding {name} needs a class head with the classes 0 and 1")
        return self

    @property
    def boxed(self) -> tuple[str, ...]:
        """All the findings that have boxes."""
        return (PNEUMONIA,) * self.boxes + self.finding_boxes

    def names(self) -> list[str]:
        return [*self.classes, *self.numbers, *self.masks, *(["boxes"] if self.boxes else [])]

    def without(self, findings: Collection[str]) -> "Heads":
        """These heads, less some findings with their masks and boxes."""
        rest = {
            key: tuple(name for name in getattr(self, key) if name not in findings)
            for key in ("findings", "masks", "finding_boxes")
        }
        classes = {name: each for name, each in self.classes.items() if name not in findings}
        return self.model_copy(update={"classes": classes, **rest})

    def only_classes(self, names: Collection[str]) -> "Heads":
        """Those of the class heads and findings that are named, with no masks, boxes or numbers."""
        return Heads(
            classes={name: each for name, each in self.classes.items() if name in names},
            findings=tuple(name for name in self.findings if name in names),
        )

    def sided_label(self) -> str | None:
        """The first head, class or type that names a side, which a film's mirror image has on the other."""
        classes = (name for each in self.classes.values() for name in each)
        return next(
            filter(_SIDE.search, [*self.classes, *classes, *self.box_types, *self.numbers, *self.masks]), None
        )


class Scaling(Settings):
    """A class head's probabilities are `softmax(scale * logits + bias)`."""

    scale: float
    bias: tuple[float, ...]


class TypePrecision(Settings):
    """Of the held-out `boxes` that a model gave a type, the share that had it, and that of a blind guess."""

    boxes: int
    precision: float
    at_least: float
    share: float


class OperatingPoint(Settings):
    """How one finding's probability becomes a decision, and its boxes' scores become lesions.

    Probabilities inside `uncertain` give no firm decision. `sensitivity` or `specificity` is what the
    threshold was fitted for. `auc` is that on the held-out films, with the ends of its 95% interval; a
    finding whose AUC is too low has `decides` false, and one whose boxes they do not bear out has `locates`
    false.
    """

    decides: bool = True
    locates: Annotated[bool, Field(exclude_if=bool)] = True
    threshold: float = 0.5
    uncertain: tuple[float, float] = (0.45, 0.55)
    lesion_threshold: float = 0.3
    sensitivity: Annotated[float | None, IF_ANY] = None
    specificity: Annotated[float | None, IF_ANY] = None
    auc: Annotated[tuple[float, float, float] | None, IF_ANY] = None


class Calibration(Settings):
    """What was fitted on held-out films.

    `appearances` gives the least probability at which each COVID-19 grade may be named. A lesion whose
    likeliest type is not among `named_types` is called an opacity. `in_ensemble` holds in place of all this
    when the model is read with others.
    """

    films: int = 0
    scalings: dict[str, Scaling] = {}
    findings: dict[str, OperatingPoint] = {}
    appearances: Annotated[dict[str, float], IF_ANY] = {}
    type_precision: Annotated[dict[str, TypePrecision], IF_ANY] = {}
    named_types: Annotated[tuple[str, ...], IF_ANY] = ()
    in_ensemble: Annotated["Calibration | None", IF_ANY] = None

    def of(self, finding: str) -> OperatingPoint:
        return self.findings.get(finding) or OperatingPoint()


class Source(Settings):
    """Films that a model learnt from."""

    name: str
    films: int
    terms: str


class Card(Settings):
    """`screens` is whether the network may be trusted to refuse a film, or to correct its orientation.

    `finding_specs` describes those findings that differ from the vocabulary's defaults.
    """

    format: Literal[2] = 2
    name: str
    terms: str
    input: Input
    network: Architecture
    heads: Heads
    finding_specs: Annotated[dict[str, FindingSpec], IF_ANY] = {}
    screens: bool = True
    calibration: Calibration = Calibration()
    sources: tuple[Source, ...] = ()
    recipe: dict[str, Any] = {}
    results: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, data: Any) -> Any:
        """Format 1 had one operating point, pneumonia's, among the calibration's own keys."""
        if not (isinstance(data, dict) and data.get("format") == 1):
            return data
        if not isinstance(calibration := data.get("calibration", {}), dict):
            return data | {"format": 2}
        point = {key: value for key, value in calibration.items() if key in OperatingPoint.model_fields}
        rest = {key: value for key, value in calibration.items() if key not in point}
        return data | {"format": 2, "calibration": rest | {"findings": {PNEUMONIA: point}}}

    @property
    def findings(self) -> dict[str, FindingSpec]:
        """Every finding that the model gives. Pneumonia may have boxes or a mask without a probability."""
        located = self.heads.boxes or OPACITY in self.heads.masks
        names = dict.fromkeys([PNEUMONIA] * located + [*self.heads.findings])
        return {name: self.finding_specs.get(name) or finding_spec(name) for name in names}

    @property
    def anatomy(self) -> list[str]:
        """The masks that belong to no finding."""
        taken = {spec.mask for spec in self.findings.values()}
        return [name for name in self.heads.masks if name not in taken]

    @property
    def classes(self) -> dict[str, tuple[str, ...]]:
        """The heads that a reading reports under `classes`."""
        others = {*self.heads.findings, *CHECKS}
        return {name: each for name, each in self.heads.classes.items() if name not in others}

    def naming_all_types(self) -> "Card":
        """The card of a model that gives each lesion its likeliest type, as measuring typed AP needs."""
        calibration = self.calibration.model_copy(update={"named_types": self.heads.box_types})
        return self.model_copy(update={"calibration": calibration})

    def save(self, folder: Path) -> None:
        with replacing(folder / CARD) as temporary:
            temporary.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


def load_card(folder: Path) -> Card:
    """The card in a model's folder: its findings, thresholds, training data and terms."""
    try:
        return Card.model_validate_json((folder / CARD).read_bytes())
    except ValidationError as error:
        raise HilumError(f"{folder / CARD} is damaged, or is from a newer hilum: {explain(error)}") from error
