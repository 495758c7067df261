"""Readings with known answers, and a reader that gives them for films of one grey level."""

from functools import partial

import numpy as np
from PIL import Image

from hilum.film import Film, FilmError, load
from hilum.model.card import Card
from hilum.reading import Finding, Lesion, Measurements, Pneumonia, Reading, Severity
from hilum.vocabulary import FINDINGS

GRADES = ("negative", "typical", "indeterminate", "atypical")
ZONES = [f"{side}_{level}" for side in ("right", "left") for level in ("upper", "middle", "lower")]


def oblong(width, height, x0, y0, x1, y1):
    mask = np.zeros((height, width), bool)
    mask[round(y0 * height) : round(y1 * height), round(x0 * width) : round(x1 * width)] = True
    return mask


def decision_at(probability):
    return "positive" if probability > 0.6 else "uncertain" if probability > 0.4 else "negative"


def phantom_reading(probability=0.9, width=200, height=160, **changes):
    """A grey film with two oblong lungs and, unless it is negative, an opacity low in the right one."""
    decision, region = decision_at(probability), partial(oblong, width, height)
    sick = decision != "negative"
    box = (0.15 * width, 0.6 * height, 0.35 * width, 0.8 * height)
    lesion = Lesion(box=box, score=probability, side="right", zone="lower", place="peripheral")
    fields = {
        "source": "a.png",
        "width": width,
        "height": height,
        "model": "phantom@000000",
        "pneumonia": Pneumonia(probability=probability, threshold=0.5, decision=decision),
        "classes": {"grade": dict(zip(GRADES, [1 - probability, probability, 0, 0], strict=True))},
        "lesions": (lesion,) * sick,
        "lesion_threshold": 0.3,
        "severity": Severity(
            extent=sick, involved=0.1 * sick, zones=dict.fromkeys(ZONES, 0) | {"right_lower": 0.57 * sick}
        ),
        "film": Film(np.full((height, width), 0.5, np.float32)),
        "embedding": np.full(3, probability, np.float32),
    }
    masks = {
        "lungs": changes.pop("lungs", region(0.1, 0.2, 0.4, 0.9) | region(0.6, 0.2, 0.9, 0.9)),
        "opacity": changes.pop("opacity", region(0.15, 0.6, 0.35, 0.8) & sick),
    }
    fields["mask_arrays"] = {name: mask for name, mask in masks.items() if mask is not None}
    return Reading(**fields | changes)


SITES = {
    "pneumothorax": ((0.65, 0.2, 0.9, 0.4), "left", "upper"),
    "effusion": ((0.7, 0.75, 0.9, 0.9), "left", "lower"),
    "mass": ((0.2, 0.3, 0.3, 0.45), "right", "upper"),
}


def chest_reading(width=200, height=160, changes=(), **probabilities):
    """A reading of all the built-in findings and a user's `chest_drain`, on an AP film with a ratio of 0.5.

    By default it has a pneumothorax at the left apex and nothing else. Those of `SITES` have a box, at 2 mm
    to a pixel; pneumonia, pneumothorax and `chest_drain` have a mask. `nodule` has no decision.
    """
    given = dict.fromkeys([*FINDINGS, "chest_drain"], 0.05) | {"pneumothorax": 0.9, "abnormal": 0.95}
    given |= probabilities
    base = phantom_reading(given["pneumonia"], width, height)
    region, scale = partial(oblong, width, height), np.array([width, height] * 2)
    findings = {
        name: Finding(probability=each, threshold=0.5, decision=decision_at(each))
        for name, each in given.items()
    }
    found = {name for name, each in findings.items() if each.decision != "negative"}
    for name, (corners, side, zone) in SITES.items():
        box = corners * scale
        size = tuple(2 * (box[2:] - box[:2]))
        lesion = Lesion(box=tuple(box), score=0.7, type=name, side=side, zone=zone, size_mm=size)
        located = {"lesions": (lesion,) * (name in found), "lesion_threshold": 0.3}
        findings[name] = findings[name].model_copy(update=located)
    masks = {
        "heart": region(0.35, 0.5, 0.75, 0.8),
        "pneumothorax": region(*SITES["pneumothorax"][0]) & ("pneumothorax" in found),
        "chest_drain": region(0.48, 0.05, 0.52, 0.4) & ("chest_drain" in found),
    }
    fields = {
        "findings": findings | base.findings | {"nodule": Finding(probability=given["nodule"])},
        "mask_arrays": base.mask_arrays | masks,
        "sizes_at": "detector",
        "measurements": Measurements(
            ctr=0.5,
            ctr_magnified=True,
            heart_line=tuple((0.35, 0.65, 0.75, 0.65) * scale),
            chest_line=tuple((0.1, 0.85, 0.9, 0.85) * scale),
        ),
    }
    return base.model_copy(update=fields | dict(changes))


def save_film(path, probability=0.9, size=(200, 160)):
    """A film to which `PhantomReader` gives this probability; 0 is unsuitable."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.full(size[::-1], round(250 * probability), np.uint8)
    pixels[0, :2] = 0, 250
    Image.fromarray(pixels).save(path, "PNG")
    return path


class PhantomReader:
    name, notes = "phantom@000000", ()
    card = Card(
        name="phantom",
        terms="For phantoms alone.",
        input={},
        network={"encoder": "none"},
        heads={"classes": {"pneumonia": ("0", "1"), "grade": GRADES}, "boxes": True},
    )

    def __init__(self, model=None, *, min_score=None, threads=None):
        pass

    def read(self, path, **known):
        try:
            film = load(path)
        except FilmError as error:
            return Reading(source=str(path), status="error", reason=str(error))
        if not (probability := round(float(film.pixels[-1, -1] / film.pixels.max()), 2)):
            return Reading(source=str(path), status="unsuitable", reason="the image is blank", film=film)
        return phantom_reading(probability, film.width, film.height, source=str(path), film=film)


class SameProcess:
    """In place of `Isolated`, so that a test's patches reach the reader."""

    def __init__(self, start, seconds):
        self.function = start()

    def __call__(self, item):
        return self.function(item)

    def close(self):
        pass
