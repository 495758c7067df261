"""One opinion of a film from one or more models. A single model is an ensemble of one."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hilum.errors import HilumError
from hilum.geometry import resize
from hilum.reading.card import Calibration, Card, Heads, Scaling, model_folders, named_folder
from hilum.reading.detections import Detections, detect, fuse, inside
from hilum.reading.lungs import Lungs, find_lungs
from hilum.reading.model import Model, Outputs
from hilum.reading.probability import sigmoid, softmax
from hilum.reading.sight import Sight

Models = str | Path | Sequence[str | Path] | None

DIGITS = 6


@dataclass(frozen=True)
class Opinion:
    """Probabilities, before they are made to agree. `opacity` and each head's `maps` lie in the frame."""

    pneumonia: float | None
    classes: dict[str, dict[str, float]]
    lungs: Lungs | None
    opacity: np.ndarray | None
    detections: Detections | None
    maps: dict[str, np.ndarray]
    embedding: np.ndarray


class Ensemble:
    """Each finding is the weighted mean of the models that give it, and their boxes are fused.

    `card` speaks for them all. A folder of several models shares its one weight among them.
    """

    def __init__(self, models: Models, weights: Sequence[float] | None, tta: bool, threads: int) -> None:
        named = [models] if isinstance(models, str | Path) else models or [named_folder(None)]
        weights = [1.0] * len(named) if weights is None else list(map(float, weights))
        if len(weights) != len(named) or not all(0 < weight < np.inf for weight in weights):
            raise HilumError(f"give each of the {len(named)} model(s) one weight, above 0")
        groups = [model_folders(each) for each in named]
        self.models = [Model(folder, threads) for group in groups for folder in group]
        self.weights = [w / len(group) for w, group in zip(weights, groups, strict=True) for _ in group]
        self.tta = tta
        self.card = joint_card([model.card for model in self.models], self.weights)
        if tta and (sided := self.card.heads.sided_label()):
            raise HilumError(f"--tta also reads the mirror image, but the label {sided} names a side")
        self.name = self.models[0].name
        if len(self.models) > 1:
            members = repr([(model.name, w) for model, w in zip(self.models, self.weights, strict=True)])
            self.name = f"{self.card.name}@{hashlib.sha256(members.encode()).hexdigest()[:6]}"
        self.name += "+tta" * tta

    def opinion(self, sight: Sight) -> Opinion:
        outputs, said, lungs, detections = self._found(sight)
        pneumonia = round(float(said["class.pneumonia"][1]), DIGITS) if "class.pneumonia" in said else None
        opacity = said.get("mask.opacity")
        if lungs and opacity is not None:
            opacity = resize(opacity, *lungs.mask.shape)
        classes = {
            head: _classes(head, labels, said[f"class.{head}"], pneumonia)
            for head, labels in self.card.classes.items()
        }
        return Opinion(
            pneumonia,
            classes,
            lungs,
            opacity,
            detections and detections.given(pneumonia),
            {name.removeprefix("map."): each for name, each in said.items() if name.startswith("map.")},
            np.concatenate([each["embedding"] for each in outputs]),
        )

    def boxes(self, sight: Sight) -> Detections | None:
        """The boxes of the `opinion`, before their scores take in the probability of pneumonia."""
        return self._found(sight)[-1]

    def means(self, outputs: Sequence[Outputs], scalings: Sequence[Mapping[str, Scaling]]) -> Outputs:
        """Classes' probabilities by each model's `scalings`, and masks and maps at the finest size given."""
        said = defaultdict(list)
        for scaling, weight, own in zip(scalings, self.weights, outputs, strict=True):
            for name, values in own.items():
                kind, _, head = name.partition(".")
                if kind == "class":
                    said[name].append((softmax(values, scaling.get(head)), weight))
                elif kind in ("mask", "map"):
                    said[name].append((sigmoid(values) if kind == "mask" else values, weight))
        return {name: _mean(*zip(*each, strict=True)) for name, each in said.items()}

    def _found(self, sight: Sight) -> tuple[list[Outputs], Outputs, Lungs | None, Detections | None]:
        """Each model's outputs, their means, the lungs, and the boxes that hold some lung."""
        outputs = [self._outputs(sight, model) for model in self.models]
        said = self.means(outputs, [model.card.calibration.scalings for model in self.models])
        lungs, detections = self._lungs(sight, said), self._detections(outputs)
        return outputs, said, lungs, detections and inside(detections, lungs)

    def _outputs(self, sight: Sight, model: Model) -> Outputs:
        """With the mirror image, logits are averaged and both images' boxes meet in one suppression."""
        plain = sight.outputs(model)
        if not self.tta:
            return plain
        mirror = model.mirrored(sight.input(model.card.input, model.guide))
        return {
            name: np.concatenate([each, mirror[name]])
            if name.startswith("box.")
            else (each + mirror[name]) / 2
            for name, each in plain.items()
        }

    def _lungs(self, sight: Sight, said: Outputs) -> Lungs | None:
        if "mask.lungs" in said and (self.tta or len(self.models) > 1):
            return find_lungs(said["mask.lungs"])
        return sight.first_lungs(self.models)

    def _detections(self, outputs: Sequence[Outputs]) -> Detections | None:
        found = [
            (detect(own, model.card.heads.box_types), weight)
            for model, own, weight in zip(self.models, outputs, self.weights, strict=True)
            if "box.score" in own
        ]
        if len(found) < 2:
            return found[0][0] if found else None
        return fuse(*zip(*found, strict=True))


def _mean(values: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    if len(values) == 1:
        return values[0]
    if values[0].ndim > 1:
        size = max(each.shape[-1] for each in values)
        values = [resize(np.ascontiguousarray(each.T), size, size).T for each in values]  # planes go last
    return np.average(values, 0, weights).astype(values[0].dtype)


def _classes(
    head: str, labels: Sequence[str], shares: np.ndarray, pneumonia: float | None
) -> dict[str, float]:
    """The grade `negative` is the complement of pneumonia, where both are given."""
    if head == "grade" and "negative" in labels and pneumonia is not None:
        sick = np.array(labels) != "negative"
        shares = np.where(sick, shares * pneumonia / shares[sick].sum(), 1 - pneumonia)
    return dict(zip(labels, shares.round(DIGITS).tolist(), strict=True))


def joint_card(cards: Sequence[Card], weights: Sequence[float]) -> Card:
    """All the models' heads, terms and sources, with the weighted means of their thresholds.

    A type is named if every model that has it may name it.
    """
    if len(cards) == 1:
        return cards[0]
    classes: dict[str, tuple[str, ...]] = {}
    for head, labels in (item for card in cards for item in card.heads.classes.items()):
        if classes.setdefault(head, labels) != labels:
            raise HilumError(f"the models cannot be combined: their heads {head} have different classes")

    def mean(name: str, head: str) -> Any:
        shares = [weight * (head in card.heads.names()) for card, weight in zip(cards, weights, strict=True)]
        values = [getattr(card.calibration, name) for card in cards]
        return np.average(values, 0, shares if any(shares) else None).round(4).tolist()

    masks = tuple(dict.fromkeys(mask for card in cards for mask in card.heads.masks))
    types = tuple(dict.fromkeys(name for card in cards for name in card.heads.box_types))
    unnamed = {name for card in cards for name in {*card.heads.box_types} - {*card.calibration.named_types}}
    boxes = any(card.heads.boxes for card in cards)
    return Card(
        name="ensemble",
        terms=" ".join(dict.fromkeys(card.terms for card in cards)),
        input=max((card.input for card in cards), key=lambda each: each.size),
        network=cards[0].network,
        heads=Heads(classes=classes, masks=masks, boxes=boxes, box_types=types),
        calibration=Calibration(
            films=min(card.calibration.films for card in cards),
            threshold=mean("threshold", "pneumonia"),
            uncertain=mean("uncertain", "pneumonia"),
            lesion_threshold=mean("lesion_threshold", "boxes"),
            named_types=tuple(name for name in types if name not in unnamed),
        ),
        sources=tuple({source.name: source for card in cards for source in card.sources}.values()),
    )
