"""Recipes: validated TOML that says what to train and how."""

import difflib
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationError, model_validator

from hilum.errors import HilumError, explain
from hilum.model.card import Architecture, Input, Settings
from hilum.vocabulary import ANATOMY, FINDINGS, OPACITY, Code, FindingSpec, finding_name

RECIPES = Path(__file__).parent / "recipes"

UNET, FASTER_RCNN, UPSCALING = "unet", "faster-rcnn", "upscaling"
SHAPE = {"encoder", "decoder", "width", "branch"}  # the keys of a network that its stored weights depend on
IF_AVAILABLE = "if-available"
UNNAMED = "unnamed"  # the source of films that name none
MIXED = ("pseudo-label", "temporal-ensembling")  # these learn from both kinds of film in each step

_TEXT_KEYS = {"name", "description", "terms", "start_from", "guide", "cache", "label"}
_ALONE: dict[str, Any] = {
    "teachers": {},
    "members": {},
    "semi": {},
    "annotation": {},
    "start_from": None,
    "freeze": False,
}

Name = Annotated[str, Field(pattern=r"^[\w-]+$")]
FindingName = Annotated[str, AfterValidator(finding_name), Field(min_length=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Probability = Annotated[float, Field(ge=0, le=1)]
Place = Annotated[Path, AfterValidator(Path.expanduser)]


class NetworkSettings(Architecture):
    """`pretrained` is true for timm's own weights, false for random ones, or a file of the encoder's.

    `if-available` is timm's where they can be had, and otherwise random ones.
    """

    pretrained: bool | Literal["if-available"] | Place = True
    drop_path: Probability = 0.0


class HeadSettings(Settings):
    """`classes`, `findings` and `numbers` are columns of the manifest.

    `boxes` are pneumonia's. Another finding gets boxes and a mask if the manifest has them.
    `checks` teaches the network which films it cannot read.
    """

    classes: tuple[str, ...] = ("pneumonia", "grade")
    findings: tuple[FindingName, ...] = ()
    numbers: tuple[str, ...] = ()
    masks: tuple[FindingName, ...] = ("lungs", "opacity")
    boxes: bool = True
    box_types: tuple[str, ...] = ()
    checks: bool = True

    @property
    def own_masks(self) -> list[str]:
        """The masks that hilum does not know by name."""
        return [name for name in self.masks if name not in (*ANATOMY, OPACITY, *FINDINGS)]


class FindingSettings(Settings):
    """How a finding differs from the vocabulary's, what its threshold must reach, and whether to box it."""

    label: str | None = None
    code: Code | None = None
    priority: Literal["urgent", "abnormal"] | None = None
    region: Literal["lungs", "anywhere"] | None = None
    sensitivity: Share | None = None
    specificity: Share | None = None
    boxes: bool = True

    @model_validator(mode="after")
    def _one_target(self) -> "FindingSettings":
        if self.sensitivity and self.specificity:
            raise ValueError("a threshold is fitted for a sensitivity or for a specificity, not both")
        return self

    def describe(self, spec: FindingSpec) -> FindingSpec:
        given = {key: value for key, value in self if key in FindingSpec.model_fields and value is not None}
        return spec.model_copy(update=given)


class Optimiser(Settings):
    """After a linear warm-up the rate follows `schedule`. The weights kept are a running average."""

    kind: Literal["adamw", "sgd"] = "adamw"
    schedule: Literal["cosine", "constant", "steps", "plateau"] = "cosine"
    milestones: tuple[Probability, ...] = (0.3, 0.6, 0.9)
    learning_rate: float = Field(1e-3, gt=0)
    encoder_rate: float = Field(1.0, ge=0)
    weight_decay: float = Field(0.05, ge=0)
    warm_up: float = Field(0.05, gt=0, lt=1)


class Augment(Settings):
    rotate: float = Field(10, ge=0, le=30)
    zoom: float = Field(0.18, ge=0, le=0.5)
    shear: float = Field(0, ge=0, le=30)
    shift: float = Field(0.07, ge=0, le=0.3)
    flip: Probability = 0.5
    flip_vertical: Probability = 0.0
    mosaic: Probability = 0.0
    tone: Probability = 0.8
    texture: Probability = 0.6
    marks: Probability = 0.3
    shrink: Probability = 0.0
    blank_outside: Probability = 0.1


class SemiSupervised(Settings):
    """How to learn from films without a label for the first class head.

    For teacher-student, `keep` is each class's share of those films, and `teacher` holds the keys in which
    the teacher's recipe differs.
    """

    method: Literal["none", "teacher-student", "pseudo-label", "temporal-ensembling"] = "none"
    keep: float = Field(0.25, gt=0, le=1)
    teacher: dict[str, Any] = {}


class Annotation(Settings):
    """At most `rounds` students, each on its forerunner's boxes. Those of `coarse` sources are heuristics."""

    rounds: int = Field(0, ge=0)
    coarse: tuple[str, ...] = ()
    splitting: bool = True
    teacher_types: bool = True

    def is_coarse(self, source: str | None) -> bool:
        return (source or UNNAMED).casefold() in map(str.casefold, self.coarse)


class SourceSettings(Settings):
    """`weight` is how often each of a source's films is drawn; 0 leaves the source out.

    Its films with pneumonia are drawn `positives` times as often as that, and those with another of the
    model's named findings `with_findings` times.
    """

    weight: float = Field(1.0, ge=0)
    positives: float = Field(1.0, gt=0)
    with_findings: float = Field(1.0, gt=0)
    terms: str = "not stated"


class Recipe(Settings):
    """All the settings of a training run, which docs/how-to/train.md describes. `load_recipe` gives one."""

    name: str
    description: str = ""
    terms: str = "For research; not for patient care. The weights carry the terms of their training data."
    seed: int = Field(0, ge=0, lt=2**31)
    max_steps: int = Field(3000, ge=1)
    epochs: float | None = Field(None, gt=0)
    max_minutes: float | None = Field(None, gt=0, allow_inf_nan=False)
    batch_size: int = Field(16, ge=2)
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    compile: bool = False
    checkpoint_seconds: float = Field(120, gt=0)
    sensitivity: float = Field(0.9, gt=0, lt=1)
    implied_labels: bool = False
    ellipses: bool = False
    training_set: Literal["S1", "S2", "S3", "S4"] = "S4"
    transferred_masks: bool = False
    start_from: str | None = None
    imitate_start: bool = True
    freeze: bool = False
    guide: str | None = None
    cache: Place | None = None
    folds: int = Field(1, ge=1, le=100)
    imitation: float = Field(1.0, ge=0)
    label_weight: float = Field(1.0, ge=0)
    input: Input = Input()
    network: NetworkSettings = NetworkSettings(encoder="mobilenetv3_large_100.ra_in1k")
    heads: HeadSettings = HeadSettings()
    findings: dict[FindingName, FindingSettings] = {}
    optimiser: Optimiser = Optimiser()
    augment: Augment = Augment()
    balance: Literal["none", "mini-sets", "class-weights"] = "none"
    semi: SemiSupervised = SemiSupervised()
    annotation: Annotation = Annotation()
    sources: dict[str, SourceSettings] = {}
    teachers: dict[Name, dict[str, Any]] = {}
    members: dict[Name, dict[str, Any]] = {}

    @model_validator(mode="after")
    def _parts_fit(self) -> "Recipe":
        heads, network = self.heads, self.network
        rules = {
            "the step lungs needs a guide, such as default": self.input.needs_lungs and not self.guide,
            "heads.checks needs the plain film: set it false, and give a guide": heads.checks
            and self.input.streams != ((),),
            "masks and boxes need a network.width above 0": (heads.masks or heads.boxes)
            and not network.width,
            "the encoder unet gives masks alone": network.encoder == UNET
            and (heads.classes or heads.findings or heads.boxes or heads.checks),
            "the encoder unet takes no other decoder": network.encoder == UNET
            and network.decoder != "pyramid",
            "the decoder upscaling gives no boxes": network.decoder == UPSCALING and heads.boxes,
            "the decoder faster-rcnn gives boxes alone, from one stream and without teachers": (
                network.decoder == FASTER_RCNN
                and (
                    heads.classes
                    or heads.findings
                    or heads.masks
                    or heads.checks
                    or self.teachers
                    or self.input.streams[1:]
                )
            ),
            "heads.numbers and network.branch need the decoder pyramid": (heads.numbers or network.branch)
            and (network.decoder != "pyramid" or network.encoder == UNET),
            "network.branch needs a network.width above 0": network.branch and not network.width,
            "mini-sets leave no place for unlabelled films: use teacher-student": self.balance == "mini-sets"
            and self.semi.method in MIXED,
            "annotation.rounds needs heads.boxes, and no folds": self.annotation.rounds
            and (not heads.boxes or self.folds > 1),
        }
        if broken := [rule for rule, is_broken in rules.items() if is_broken]:
            raise ValueError("; ".join(broken))
        return self

    @property
    def first_head(self) -> str:
        """The head that `balance` and `semi` are about."""
        return next(map(str.lower, (*self.heads.findings, *self.heads.classes)), "")

    @property
    def locates_findings(self) -> bool:
        """Whether the network can give a finding boxes and a mask."""
        return self.network.decoder == "pyramid" and self.network.width > 0

    def finding(self, name: str) -> FindingSettings:
        return self.findings.get(name) or FindingSettings()

    def source(self, name: str | None) -> SourceSettings:
        named = (each for key, each in self.sources.items() if key.casefold() == (name or UNNAMED).casefold())
        return next(named, None) or SourceSettings()

    def teacher(self, name: str) -> "Recipe":
        """The recipe of a teacher that the network imitates."""
        recipe = self._variant(f"teacher {name}", {**_ALONE, "name": name}, self.teachers[name])
        if (recipe.input, recipe.heads, recipe.network.decoder) != (
            self.input,
            self.heads,
            self.network.decoder,
        ):
            raise HilumError(f"teacher {name} must have the same input, decoder and heads as its student")
        return recipe

    def labeller(self) -> "Recipe":
        """The recipe of the teacher that labels films, in the method teacher-student."""
        start = None if {"input", "network"} & set(self.semi.teacher) else self.start_from
        reset = {**_ALONE, "name": "teacher", "start_from": start}
        recipe = self._variant("semi.teacher", reset, self.semi.teacher)
        if recipe.heads not in (self.heads, self.heads.model_copy(update={"checks": False})):
            raise HilumError("semi.teacher must have its student's heads, though it may leave out the checks")
        return recipe

    def member(self, name: str) -> "Recipe":
        """The recipe of one model of an ensemble."""
        return self._variant(f"member {name}", {"name": name, "members": {}}, self.members[name])

    def _variant(self, what: str, reset: dict[str, Any], own: dict[str, Any]) -> "Recipe":
        return _validate(_merge(self.model_dump() | reset, own), what)


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def recipe_file(recipe: str | Path, folder: Path = Path()) -> Path:
    """The file of a recipe, given as a built-in recipe's name or as a path from `folder`."""
    path = RECIPES / f"{recipe}.toml" if recipe in recipe_names() else folder / recipe
    if not path.is_file():
        raise HilumError(f"no recipe {recipe}: give a TOML file or one of {', '.join(recipe_names())}")
    return path


def load_recipe(recipe: str | Path, changes: Sequence[str] = ()) -> Recipe:
    """A recipe with `changes`, each `key=value`, where a dot in the key goes into a table."""
    path = recipe_file(recipe)
    table = reduce(_merge, map(_change, changes), _read(path))
    loaded = _validate(table, f"recipe {recipe}")
    for teacher in loaded.teachers:
        loaded.teacher(teacher)
    for member in loaded.members:
        loaded.member(member)
    loaded.labeller()
    return loaded


def _read(path: Path, extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in extended_by:
        raise HilumError(f"{path} extends itself")
    try:
        table = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise HilumError(f"{path} is not valid TOML: {error}") from error
    if "extends" not in table:
        return _merge({"network": Recipe.model_fields["network"].default.model_dump()}, table)
    parent = recipe_file(str(table.pop("extends")), path.parent)
    return _merge(_read(parent, (*extended_by, path.resolve())), table)


def _change(text: str) -> dict[str, Any]:
    key, equals, written = text.partition("=")
    if not equals:
        raise HilumError(f"a change to a recipe is key=value, not {text}")
    *tables, name = key.strip().split(".")
    value = written.strip("\"'") if name in _TEXT_KEYS else _value(written)
    return reduce(lambda inner, table: {table: inner}, reversed(tables), {name: value})


def _value(written: str) -> Any:
    """TOML, in which words may lack the quotes that a shell takes away."""
    for text in (written, re.sub(r"[^\[\],\s][^\[\],]*", lambda word: f"'{word[0].strip()}'", written)):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"value = {text}")["value"]
    return written


def _merge(base: dict[str, Any], top: dict[str, Any], any_case: bool = False) -> dict[str, Any]:
    """Tables merge key by key, except that an empty table empties the one under it."""
    merged, spelt = dict(base), {key.casefold(): key for key in base if any_case}
    for given, value in top.items():
        key = spelt.get(given.casefold(), given)
        deep = value and isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value, any_case=key == "sources") if deep else value
    return merged


def _validate(table: dict[str, Any], what: str) -> Recipe:
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        unknown = [".".join(map(str, e["loc"])) for e in error.errors() if e["type"] == "extra_forbidden"]
        problem = "; ".join(map(_unknown_key, unknown)) or explain(error)
        raise HilumError(f"{what}: {problem}") from error


def _unknown_key(key: str) -> str:
    defaults = Recipe(name="").model_dump()
    tables = {name: table for name, table in defaults.items() if isinstance(table, dict)}
    known = [*defaults, *(f"{name}.{inner}" for name, table in tables.items() for inner in table)]
    close = difflib.get_close_matches(key, known, 1)
    return f"unknown key {key}" + (f" (did you mean {close[0]}?)" if close else "")
