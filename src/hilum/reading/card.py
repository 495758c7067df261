"""A model's card: all that a reader must know of a network, and all that a user must know of its making."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from hilum.errors import HilumError, explain
from hilum.files import replacing
from hilum.film.preprocess import LUNGS, stream_channels

CARD, GRAPH, WEIGHTS = "card.json", "model.onnx", "weights.safetensors"
GUIDE = "guide"  # the folder, inside a model's, of the model that screens films and finds lungs for it
MEMBERS = "members.txt"  # in place of a card: the model folders, beside it, of an ensemble
SHIPPED = Path(__file__).parents[1] / "models"

PNEUMONIA = ("0", "1")
# Heads that say whether a film can be read at all. A posture's index is its right angles anticlockwise.
CHECKS = {
    "posture": ("upright", "anticlockwise", "upside_down", "clockwise", "other"),
    "polarity": ("bone_bright", "negative"),
}

_SIDE = re.compile(r"(?<![a-z])(left|right)(?![a-z])|^[lr]$")

MaskName = Literal["lungs", "opacity"]
# A field that is written only where it is used, so that a stored model keeps its digest.
_IF_ANY = Field(exclude_if=lambda value: not value)


class Settings(BaseModel):
    """Settings that cannot change, and that refuse a key they do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Input(Settings):
    """A square of `size` pixels. Each of `streams` is a list of steps, and feeds an encoder of its own."""

    size: int = Field(384, ge=64, le=2048, multiple_of=32)
    streams: tuple[tuple[str, ...], ...] = Field(((),), min_length=1)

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
    """A timm encoder, or `unet`, and the channels of the pyramid on top of it: 0 for a plain classifier."""

    encoder: str
    decoder: Literal["pyramid", "upscaling", "faster-rcnn"] = "pyramid"
    width: int = Field(128, ge=0, multiple_of=8)
    auxiliary: int = Field(0, ge=0, le=2)


class Heads(Settings):
    """The class heads with their classes, the masks, whether there are boxes, and the types of those."""

    classes: dict[str, tuple[str, ...]] = {}
    masks: tuple[MaskName, ...] = ()
    boxes: bool = False
    box_types: Annotated[tuple[str, ...], _IF_ANY] = ()

    def names(self) -> list[str]:
        return [*self.classes, *self.masks, *(["boxes"] if self.boxes else [])]

    def sided_label(self) -> str | None:
        """The first head, class or type that names a side, which a film's mirror image has on the other."""
        classes = (name for each in self.classes.values() for name in each)
        return next(filter(_SIDE.search, [*self.classes, *classes, *self.box_types]), None)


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


class Calibration(Settings):
    """What was fitted on held-out films. Probabilities inside `uncertain` give no firm decision.

    A lesion whose likeliest type is not among `named_types` is called an opacity.
    """

    films: int = 0
    scalings: dict[str, Scaling] = {}
    sensitivity: float | None = None
    threshold: float = 0.5
    uncertain: tuple[float, float] = (0.45, 0.55)
    lesion_threshold: float = 0.3
    type_precision: Annotated[dict[str, TypePrecision], _IF_ANY] = {}
    named_types: Annotated[tuple[str, ...], _IF_ANY] = ()


class Source(Settings):
    """Films that a model learnt from."""

    name: str
    films: int
    terms: str


class Card(Settings):
    """`screens` is whether the network may be trusted to refuse a film, or to set it right."""

    format: Literal[1] = 1
    name: str
    terms: str
    input: Input
    network: Architecture
    heads: Heads
    screens: bool = True
    calibration: Calibration = Calibration()
    sources: tuple[Source, ...] = ()
    recipe: dict[str, Any] = {}
    results: dict[str, Any] = {}

    @property
    def classes(self) -> dict[str, tuple[str, ...]]:
        """The heads that a reading reports under `classes`."""
        return {name: each for name, each in self.heads.classes.items() if name not in {"pneumonia", *CHECKS}}

    @property
    def lesion_threshold(self) -> float:
        return self.calibration.lesion_threshold

    def naming_all_types(self) -> "Card":
        """The card of a model that gives each lesion its likeliest type, as measuring typed AP needs."""
        calibration = self.calibration.model_copy(update={"named_types": self.heads.box_types})
        return self.model_copy(update={"calibration": calibration})

    def save(self, folder: Path) -> None:
        with replacing(folder / CARD) as draft:
            draft.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


def named_folder(model: str | Path | None) -> Path:
    """The folder of a model or an ensemble, given as a path or a shipped model's name."""
    model = SHIPPED / "default" if model is None else model
    for folder in (Path(model).expanduser(), SHIPPED / model):
        if (folder / CARD).is_file() or (folder / MEMBERS).is_file():
            return folder
    raise HilumError(f"{model} is not a model folder: it has no {CARD}")


def model_folders(model: str | Path | None) -> list[Path]:
    """The folder of a model, or those of all the models in an ensemble."""
    folder = named_folder(model)
    if (folder / CARD).is_file():
        return [folder]
    return [each for name in _members(folder / MEMBERS) for each in model_folders(folder / name)]


def model_folder(model: str | Path | None) -> Path:
    first, *others = model_folders(model)
    if others:
        raise HilumError(f"{model} is an ensemble, where one model is needed, such as {first}")
    return first


def _members(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
    names = list(filter(None, map(str.strip, lines)))
    if not names or any(Path(name).name != name or name == ".." or not name.isprintable() for name in names):
        raise HilumError(f"{path} must list the names of model folders beside it, one to a line, in UTF-8")
    return names


def load_card(folder: Path) -> Card:
    try:
        return Card.model_validate_json((folder / CARD).read_bytes())
    except ValidationError as error:
        raise HilumError(f"{folder / CARD} is damaged, or is from a newer hilum: {explain(error)}") from error
