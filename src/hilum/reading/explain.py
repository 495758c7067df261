"""Class activation maps: where in a film the evidence for a class lies."""

import cv2
import numpy as np

from hilum.errors import HilumError
from hilum.model.card import CHECKS, Card
from hilum.reading.prediction import Prediction
from hilum.reading.reading import Explanation
from hilum.vocabulary import finding_name

_SIZE = 192


def parse_explained(text: str, card: Card) -> tuple[str, str | None]:
    """The head and class of `grade=typical`. A head alone stands for its likeliest class, or its finding."""
    head, _, label = (part.strip() for part in text.casefold().partition("="))
    head = head if head in card.heads.classes else finding_name(head)
    heads = {name: labels for name, labels in card.heads.classes.items() if name not in CHECKS}
    if head not in heads:
        raise HilumError(
            f"the model has no class head {head!r} to explain. It has: {', '.join(heads) or 'none'}"
        )
    if label and label not in heads[head]:
        raise HilumError(f"{head} has no class {label!r} to explain. It has: {', '.join(heads[head])}")
    return head, label or ("1" if head in card.heads.findings else None)


def explanation(
    prediction: Prediction, card: Card, head: str, label: str | None
) -> tuple[Explanation, np.ndarray]:
    """The map's positive part, in the frame and scaled to a peak of 1, and how much of it is in the lungs."""
    if label is None:
        probabilities = prediction.classes()[head]
        label = max(probabilities, key=probabilities.__getitem__)
    evidence = prediction.maps(head)[card.heads.classes[head].index(label)].clip(0)
    size = len(prediction.lungs.mask) if prediction.lungs else _SIZE
    heat = cv2.resize(evidence / max(evidence.max(), 1e-12), (size, size))
    share = (
        round(float(heat[prediction.lungs.mask].sum() / heat.sum()), 3)
        if prediction.lungs and heat.any()
        else None
    )
    return Explanation(head=head, label=label, in_lungs=share), heat
