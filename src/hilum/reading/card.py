"""A model's card: all that a reader must know of a network, and all that a user must know of its making."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hilum.errors import HilumError, explain
from hilum.files import replacing
from hilum.film import Step

CARD, GRAPH, WEIGHTS = "card.json", "model.onnx", "weights.safetensors"
SHIPPED = Path(__file__).parents[1] / "models"

PNEUMONIA = ("0", "1")
# Heads that say whether a film can be read at all. A posture's index is its right angles anticlockwise.
CHECKS = {
    "posture": ("upright", "anticlockwise", "upside_down", "clockwise", "other"),
    "polarity": ("bone_bright", "negative"),
}

MaskName = Literal["lungs", "opacity"]


class Settings(BaseModel):
    """Settings that cannot change, and that refuse a key they do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Input(Settings):
    """A film goes through `steps` and is squeezed to a square of `size` pixels."""

    size: int = Field(384, ge=64, le=2048, multiple_of=32)
    steps: tuple[Step, ...] = ("trim", "stretch")


class Architecture(Settings):
    """A timm encoder, and the channels of the pyramid on top of it."""

    encoder: str
    width: int = Field(128, ge=16, multiple_of=8)


class Heads(Settings):
    """The class heads with their classes, the masks, and whether there are boxes."""

    classes: dict[str, tuple[str, ...]] = {}
    masks: tuple[MaskName, ...] = ()
    boxes: bool = False

    def names(self) -> list[str]:
        return [*self.classes, *self.masks, *(["boxes"] if self.boxes else [])]


class Scaling(Settings):
    """A class head's probabilities are `softmax(scale * logits + bias)`."""

    scale: float
    bias: tuple[float, ...]


class Calibration(Settings):
    """What was fitted on held-out films. Probabilities inside `uncertain` give no firm decision."""

    films: int = 0
    scalings: dict[str, Scaling] = {}
    sensitivity: float | None = None
    threshold: float = 0.5
    uncertain: tuple[float, float] = (0.45, 0.55)
    lesion_threshold: float = 0.3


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

    def save(self, folder: Path) -> None:
        with replacing(folder / CARD) as draft:
            draft.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


def model_folder(model: str | Path | None) -> Path:
    """The folder of a model, given as a path or as the name of a shipped model."""
    model = model or "default"
    for folder in (Path(model).expanduser(), SHIPPED / model):
        if (folder / CARD).is_file():
            return folder
    raise HilumError(f"{model} is not a model folder: it has no {CARD}")


def load_card(folder: Path) -> Card:
    try:
        return Card.model_validate_json((folder / CARD).read_bytes())
    except ValidationError as error:
        raise HilumError(f"{folder / CARD} is damaged, or is from a newer hilum: {explain(error)}") from error
