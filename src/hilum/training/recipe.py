"""Recipes: validated TOML that says what to train and how."""

import difflib
import math
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from hilum.errors import HilumError, explain
from hilum.model.card import Architecture, Input, Settings
from hilum.vocabulary import LUNGS, OPACITY, Code, FindingSpec, finding_name

RECIPES = Path(__file__).parent / "recipes"

UNET, FASTER_RCNN, UPSCALING = "unet", "faster-rcnn", "upscaling"
BRANCH = {"branch", "branch_blocks"}
SHAPE = {"encoder", "decoder", "width", *BRANCH}  # the keys of a network that its stored weights depend on
IF_AVAILABLE = "if-available"
UNNAMED = "unnamed"  # the source of films that name none
NOISY_STUDENT = "noisy-student"
EARLIER_STAGES = ("first-stage", "second-stage", "third-stage")  # the folders of all stages but the last
# The semi-supervised methods that have a teacher, and those that learn from both kinds of film in each step.
TAUGHT, MIXED = ("teacher-student", NOISY_STUDENT), (NOISY_STUDENT, "pseudo-label", "temporal-ensembling")

_TEXT_KEYS = {"name", "description", "terms", "start_from", "guide", "cache", "label"}
_FOR_ALL_STAGES = {
    "name",
    "terms",
    "seed",
    "precision",
    "epochs",
    "max_minutes",
    "cache",
    "checkpoint_seconds",
}
_ALONE: dict[str, Any] = {
    "teachers": {},
    "members": {},
    "semi": {},
    "annotation": {},
    "start_from": None,
    "freeze": False,
    "predict_once": False,
    "resize": None,
}

Name = Annotated[str, Field(pattern=r"^[\w-]+$")]
FindingName = Annotated[str, AfterValidator(finding_name), Field(min_length=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Probability = Annotated[float, Field(ge=0, le=1)]
Place = Annotated[Path, AfterValidator(Path.expanduser)]


def _as_list(names: object) -> object:
    return [names] * bool(names) if isinstance(names, str) else names


class NetworkSettings(Architecture):
    """`pretrained` is true for timm's own weights, false for random ones, or a file of the encoder's.

    `if-available` is timm's where they can be had, and otherwise random ones.
    """

    pretrained: bool | Literal["if-available"] | Place = Field(
        True,
        description="`true` for timm's weights from huggingface.co, `false` for random ones, or a file of "
        "the encoder's. `if-available` falls back on random ones.",
    )
    drop_path: Probability = Field(0.0, description="The rate of stochastic depth.")

    @property
    def is_transformer(self) -> bool:
        return self.encoder.startswith("vit_")


class HeadSettings(Settings):
    """`classes`, `findings` and `numbers` are columns of the manifest.

    `boxes` are pneumonia's. Another finding gets boxes and a mask if the manifest has them.
    `checks` teaches the network which films it cannot read.
    """

    classes: tuple[str, ...] = Field(
        ("pneumonia", "grade"), description="Columns whose values, in any letter case, are classes."
    )
    findings: tuple[FindingName, ...] = Field((), description="Columns of 0 and 1 to learn as findings.")
    numbers: tuple[str, ...] = Field((), description="Columns of numbers to predict.")
    masks: tuple[FindingName, ...] = Field(
        ("lungs", "opacity"),
        description="Masks by name. The starting model's others are kept, unless this list is empty.",
    )
    boxes: bool = Field(True, description="Learn pneumonia's boxes.")
    box_types: tuple[str, ...] = Field(
        (), description="Types of pneumonia's boxes to learn. At least two must occur in `train`."
    )
    checks: bool = Field(
        True, description="Learn to recognise rotated, inverted and unreadable films, from corrupted copies."
    )

    @property
    def class_heads(self) -> list[str]:
        return [name.lower() for name in (*self.findings, *self.classes)]


class FindingSettings(Settings):
    """How a finding differs from the vocabulary's, what its threshold must reach, and whether to box it."""

    label: str | None = Field(None, description="Its name in reports.")
    code: Code | None = Field(
        None,
        description="Its DICOM code, as value, scheme and meaning. A new finding without one gets a private"
        " code.",
    )
    priority: Literal["urgent", "abnormal"] | None = Field(
        None, description="The priority of a film on which it is positive."
    )
    region: Literal["lungs", "anywhere"] | None = Field(
        None, description="With `lungs`, its boxes and mask are cut to the lungs."
    )
    sensitivity: Share | None = Field(
        None, description="The sensitivity that its threshold must reach on `val`."
    )
    specificity: Share | None = Field(None, description="The specificity that it must reach instead.")
    boxes: bool = Field(True, description="Learn its boxes, if the manifest has some.")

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

    kind: Literal["adamw", "sgd"] = Field("adamw", description="The algorithm.")
    schedule: Literal["cosine", "constant", "steps", "plateau"] = Field(
        "cosine", description="How the learning rate changes after the warm-up."
    )
    milestones: tuple[Probability, ...] = Field(
        (0.3, 0.6, 0.9), description="The shares of the run at which `steps` divides the rate by ten."
    )
    learning_rate: float = Field(1e-3, gt=0, description="The highest learning rate.")
    encoder_rate: float = Field(
        1.0,
        ge=0,
        description="A factor for the encoder's rate. Each block of a transformer has 0.8 of the rate of "
        "the one after it.",
    )
    weight_decay: float = Field(0.05, ge=0, description="The weight decay.")
    warm_up: float = Field(0.05, gt=0, lt=1, description="The share of the run over which the rate rises.")


class Augment(Settings):
    rotate: float = Field(
        10, ge=0, le=30, description="The range of rotation, in degrees. One film in eight goes further."
    )
    zoom: float = Field(
        0.18, ge=0, le=0.5, description="The range of zoom, as a share. One film in eight shrinks further."
    )
    shear: float = Field(0, ge=0, le=30, description="The greatest shear, in degrees.")
    shift: float = Field(0.07, ge=0, le=0.3, description="The greatest shift, as a share of the film.")
    flip: Probability = Field(
        0.5,
        description="The probability of a mirror image. It becomes 0 if a head, class or box type has the "
        "word `left` or `right`, or is `l` or `r`. Set it to 0 for any other label that "
        "mirroring changes.",
    )
    flip_vertical: Probability = Field(0.0, description="The probability of a vertical flip.")
    mosaic: Probability = Field(0.0, description="The probability of a mosaic of four films.")
    tone: Probability = Field(0.8, description="The probability of a random tone curve.")
    texture: Probability = Field(
        0.6, description="The probability of blur, sharpening, noise and JPEG compression."
    )
    marks: Probability = Field(0.3, description="The probability of burned-in text.")
    shrink: Probability = Field(
        0.0,
        description="The probability that a film is shrunk to between 112 and 256 px and enlarged again, so"
        " that resolution does not predict the label.",
    )
    blank_outside: Probability = Field(
        0.1,
        description="The probability that all but the lungs is made grey. Such a film teaches no finding "
        "that may lie outside them.",
    )


class SemiSupervised(Settings):
    """How to learn from films without a label for the first class head."""

    method: Literal["none", "noisy-student", "teacher-student", "pseudo-label", "temporal-ensembling"] = (
        Field("none", description="How to learn from films that have no label.")
    )
    keep: float = Field(
        0.25,
        gt=0,
        le=1,
        description="In `teacher-student`, the greatest share of the unlabelled films that each class keeps.",
    )
    teacher: dict[str, Any] = Field(
        {},
        description="The keys in which the teacher of `noisy-student` or `teacher-student` differs. Its "
        "heads must be the student's.",
    )


class Annotation(Settings):
    """At most `rounds` students, each on its forerunner's boxes. Those of `coarse` sources are heuristics."""

    rounds: int = Field(
        0,
        ge=0,
        description="The greatest number of students. With 0, one model learns the boxes as they are.",
    )
    coarse: tuple[str, ...] = Field((), description="Sources whose untyped boxes only bound the annotation.")
    splitting: bool = Field(
        False, description="As in the paper, cut boxes to the lungs and split the large ones."
    )
    teacher_types: bool = Field(
        True, description="Take the teacher's lesion types. Otherwise brightness gives them."
    )
    typed_share: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="The least share of the draws for films on which a person gave a box one of "
        "`heads.box_types`, however many other films there are.",
    )

    def is_coarse(self, source: str | None) -> bool:
        return (source or UNNAMED).casefold() in map(str.casefold, self.coarse)


class SourceSettings(Settings):
    """`weight` is how often each of a source's films is drawn; 0 leaves the source out.

    Its films with pneumonia are drawn `positives` times as often as that, and those with another of the
    model's named findings `with_findings` times.
    """

    weight: float = Field(1.0, ge=0, description="How often its films are drawn, or 0 for never.")
    positives: float = Field(1.0, gt=0, description="A further factor for its films with pneumonia.")
    with_findings: float = Field(
        1.0, gt=0, description="A further factor for its films with another named finding."
    )
    later: bool = Field(False, description="Leave the source to the recipes named by `then`.")
    terms: str = Field("not stated", description="Its terms of use, for the card.")


class Recipe(Settings):
    """All the settings of a training run, listed in docs/reference/recipes.md. `load_recipe` gives one."""

    name: str = Field(description="The model's name. By default it is that of the recipe's file.")
    description: str = Field("", description="What the recipe is for.")
    terms: str = Field(
        "For research; not for patient care. The weights carry the terms of their training data.",
        description="The model's terms of use, for the card.",
    )
    seed: int = Field(
        0,
        ge=0,
        lt=2**31,
        description="On one CPU, a seed gives the same weights, however often the run is resumed.",
    )
    max_steps: int = Field(
        3000,
        ge=1,
        description="The length in steps. The schedule is fitted to whichever limit comes first, for each "
        "teacher, fold and member separately.",
    )
    epochs: float | None = Field(None, gt=0, description="The length in epochs.")
    max_minutes: float | None = Field(None, gt=0, allow_inf_nan=False, description="The length in minutes.")
    batch_size: int = Field(
        16,
        ge=2,
        description="Films in a step, over all processes. A CPU takes them in parts of at most 16, or 2 for"
        " `faster-rcnn`.",
    )
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = Field(
        "auto", description="`auto` is mixed precision on a GPU, and on an x86 CPU that has bfloat16."
    )
    compile: bool = Field(
        False, description="On a GPU, use `torch.compile`, which takes minutes for each network."
    )
    checkpoint_seconds: float = Field(120, gt=0, description="The time between checkpoints.")
    sensitivity: float = Field(
        0.9,
        gt=0,
        lt=1,
        description="What a threshold must reach on `val`, unless `findings.NAME` or the starting model's "
        "card sets a target. Pneumonia's is never inherited.",
    )
    implied_labels: bool = Field(
        False,
        description="Infer labels: a box or an opacity mask implies pneumonia, and boxes serve as rough "
        "masks; no pneumonia implies neither, and the grade `negative`; a built-in finding "
        "implies `abnormal`, and a normal film has none; a finding without a box lies "
        "somewhere.",
    )
    ellipses: bool = Field(
        False, description="A film with boxes and no opacity mask learns the ellipses inside them."
    )
    training_set: Literal["S1", "S2", "S3", "S4"] = Field(
        "S4",
        description="`S1` learns real films only, `S2` adds synthetic films, `S3` adds adjusted masks from "
        "CTs instead, and `S4` adds both.",
    )
    mask_share: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="The least share of the real films' draws for those whose `opacity_mask` is not empty.",
    )
    synthetic_share: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="The least share of the draws for synthetic films, if no real film has such a mask. With "
        "n real masks it is divided by 1 + n / 25.",
    )
    transferred_masks: bool = Field(False, description="Also learn masks from CTs that nobody has adjusted.")
    start_from: str | None = Field(
        None,
        description="A model to fine-tune. Its input, network and guide replace the recipe's, and its heads"
        " are kept; one that gets a new class starts afresh with your classes. `val` and the "
        "folds must not hold films that it learnt from.",
    )
    then: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = Field(
        (),
        max_length=len(EARLIER_STAGES),
        description="A recipe, or a list of them, each of which goes on from the model before it as a later "
        "stage, if the manifest has labels for its findings. It takes over this one's name, terms, seed, "
        "precision, time limits and excluded sources, and sees no more films. Folds and ensembles have no "
        "later stage.",
    )
    imitate_start: bool = Field(
        True,
        description="Where a film has no label for a head, the starting model's prediction is the target "
        "(distillation), so that head is not forgotten. `false` is quicker, and leaves out the starting "
        "model's further findings, masks and numbers that have no labels.",
    )
    predict_once: bool = Field(
        False,
        description="The teachers and the starting model predict each film once, before training, and the "
        "network imitates their mean in every step. A teacher may then have its own input. It teaches only "
        "classes and findings, only on the sources that it learnt from, and begins from `start_from` unless "
        "it has its own network. On a CPU, a starting model that is the only teacher does this unasked, if "
        "the run has no `max_minutes` and draws each film at least twice on average.",
    )
    resize: int | None = Field(
        None,
        ge=64,
        le=2048,
        multiple_of=32,
        description="An input size to take the place of the starting model's. It needs `predict_once`.",
    )
    freeze: bool = Field(
        False,
        description="Train only the layers that the starting model lacks, so its outputs stay as they were.",
    )
    freeze_stride: Literal[0, 4, 8, 16, 32] = Field(
        0,
        description="Keep the first layers of the starting model's encoder, or of a pretrained convolutional "
        "one, as they are, as far as its features at this stride. They take much of a step's time, and have "
        "the least to learn.",
    )
    guide: str | None = Field(
        None,
        description="A model, such as `default`, that is copied into this one to screen films and find "
        "lungs.",
    )
    cache: Place | None = Field(None, description="A folder that keeps the prepared films for other runs.")
    folds: int = Field(
        1,
        ge=1,
        le=100,
        description="Train a model for each fold of `train`, by patient. `folds.json` has the figures on "
        "the held-out folds.",
    )
    imitation: float = Field(
        1.0,
        ge=0,
        description="The weight of the teachers' predictions where a film has a label. Elsewhere it is 1.",
    )
    label_weight: float = Field(
        1.0, ge=0, description="The weight of the labels in the heads that a teacher has."
    )
    input: Input = Field(Input(), description="How a film is prepared.")
    streams_apart: bool = Field(
        False,
        description="Train each of `input.streams` alone, with its own teacher, and sum their logits only in"
        " the finished model.",
    )
    network: NetworkSettings = Field(
        NetworkSettings(encoder="mobilenetv3_large_100.ra_in1k"), description="The network."
    )
    heads: HeadSettings = Field(HeadSettings(), description="What it learns from the manifest.")
    findings: dict[FindingName, FindingSettings] = Field(
        {}, description="How a finding is named and treated, if not as the built-in table says."
    )
    optimiser: Optimiser = Field(Optimiser(), description="The optimiser and its schedule.")
    augment: Augment = Field(
        Augment(), description="Random changes to training films. Boxes and masks move with the pixels."
    )
    balance: Literal["none", "mini-sets", "class-weights"] = Field(
        "none",
        description="How to balance the classes of the first of `heads.findings`, or else of "
        "`heads.classes`.",
    )
    semi: SemiSupervised = Field(
        SemiSupervised(), description="Semi-supervised learning of the same head as `balance`."
    )
    annotation: Annotation = Field(
        Annotation(),
        description="Rounds in which a teacher proposes boxes for a student. They do not combine with "
        "`folds`.",
    )
    sources: dict[str, SourceSettings] = Field(
        {},
        description="One value of the column `source`, in any letter case. `unnamed` is the films without "
        "one.",
    )
    teachers: dict[Name, dict[str, Any]] = Field(
        {},
        description="The keys in which each teacher differs. Teachers train first, and the network imitates"
        " one in each step, in turn. One with more steps than the network is left out.",
    )
    members: dict[Name, dict[str, Any]] = Field(
        {},
        description="The keys in which each member of an ensemble differs. They win over the recipe's own.",
    )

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
            "streams_apart needs a plain classifier, with network.width 0 and no start_from": (
                self.streams_apart and (network.width or self.start_from)
            ),
            "resize needs predict_once, and no freeze": self.resize
            and (self.freeze or not self.predict_once),
            "predict_once needs the decoder pyramid, and no mosaic": self.predict_once
            and not self.can_predict_once,
            "annotation.rounds needs heads.boxes, and no folds": self.annotation.rounds
            and (not heads.boxes or self.folds > 1),
        }
        if broken := [rule for rule, is_broken in rules.items() if is_broken]:
            raise ValueError("; ".join(broken))
        return self

    @property
    def first_head(self) -> str:
        """The head that `balance` and `semi` are about."""
        return next(iter(self.heads.class_heads), "")

    @property
    def locates_findings(self) -> bool:
        """Whether the network can give a finding boxes and a mask."""
        return self.network.decoder == "pyramid" and self.network.width > 0

    def finding(self, name: str) -> FindingSettings:
        return self.findings.get(name) or FindingSettings()

    def source(self, name: str | None) -> SourceSettings:
        named = (each for key, each in self.sources.items() if key.casefold() == (name or UNNAMED).casefold())
        return next(named, None) or SourceSettings()

    @property
    def can_predict_once(self) -> bool:
        """Whether stored predictions can be moved along with their films."""
        return self.network.decoder == "pyramid" and not self.augment.mosaic

    def teacher(self, name: str) -> "Recipe":
        """The recipe of a teacher that the network imitates."""
        reset = {**_ALONE, "name": name, "freeze_stride": 0}
        if self.predict_once:
            return self._teacher_of_classes(name, reset)
        recipe = self._variant(f"teacher {name}", reset, self.teachers[name])
        if (recipe.input, recipe.heads, recipe.network.decoder) != (
            self.input,
            self.heads,
            self.network.decoder,
        ):
            raise HilumError(f"teacher {name} must have the same input, decoder and heads as its student")
        return recipe

    def _teacher_of_classes(self, name: str, reset: dict[str, Any]) -> "Recipe":
        own = self.teachers[name]
        heads = self.heads.model_dump(include={"classes", "findings"})
        reset = reset | {
            "heads": heads | {"masks": (), "boxes": False, "checks": False},
            "start_from": None if "network" in own else self.start_from,
            "imitate_start": False,
        }
        recipe = self._variant(f"teacher {name}", reset, own)
        asked = recipe.heads
        if (
            asked.masks
            or asked.boxes
            or asked.numbers
            or not {*asked.class_heads} <= {*self.heads.class_heads}
        ):
            raise HilumError(
                f"with predict_once, teacher {name} may have only its student's classes and findings"
            )
        return recipe

    def labeller(self) -> "Recipe":
        """The recipe of the teacher that labels films, in a semi-supervised method."""
        start = None if {"input", "network"} & set(self.semi.teacher) else self.start_from
        reset = {**_ALONE, "name": "teacher", "start_from": start}
        recipe = self._variant("semi.teacher", reset, self.semi.teacher)
        if recipe.heads not in (self.heads, self.heads.model_copy(update={"checks": False})):
            raise HilumError("semi.teacher must have its student's heads, though it may leave out the checks")
        return recipe

    def member(self, name: str) -> "Recipe":
        """The recipe of one model of an ensemble."""
        return self._variant(f"member {name}", {"name": name, "members": {}}, self.members[name])

    def later_stage(self, name: str, start: Path) -> "Recipe":
        """A recipe named by `then`, to go on from the model in the folder `start`."""
        later = load_recipe(name)
        sources = {
            source: {"terms": own.terms} | ({} if own.weight else {"weight": 0})
            for source, own in self.sources.items()
        }
        steps = min(later.max_steps, math.ceil(self.max_steps * self.batch_size / later.batch_size))
        shared = self.model_dump(include=_FOR_ALL_STAGES)
        own = shared | {"start_from": str(start), "then": (), "max_steps": steps}
        masks = [*self.heads.masks, *(mask for mask in later.heads.masks if mask not in (LUNGS, OPACITY))]
        merged = {"heads": {"masks": masks}} | ({"sources": sources} if sources else {})
        return later._variant(f"recipe {name}", own, merged)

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
    for stage in loaded.then:
        recipe_file(stage)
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
