"""Class activation maps: where in a film the evidence for a class lies."""

import cv2
import numpy as np

from hilum.errors import HilumError
from hilum.reading.card import CHECKS, Card
from hilum.reading.ensemble import Opinion
from hilum.reading.reading import Explanation

_SIZE = 192


def parse_explained(text: str, card: Card) -> tuple[str, str | None]:
    """The head and class of `grade=typical`. A head alone stands for its likeliest class, or pneumonia."""
    head, _, label = (part.strip() for part in text.casefold().partition("="))
    heads = {name: labels for name, labels in card.heads.classes.items() if name not in CHECKS}
    if head not in heads:
        raise HilumError(
            f"the model has no class head {head!r} to explain. It has: {', '.join(heads) or 'none'}"
        )
    if label and label not in heads[head]:
        raise HilumError(f"{head} has no class {label!r} to explain. It has: {', '.join(heads[head])}")
    return head, label or ("1" if head == "pneumonia" else None)


def explanation(opinion: Opinion, card: Card, head: str, label: str | None) -> tuple[Explanation, np.ndarray]:
    """The map's positive part, in the frame and scaled to a peak of 1, and how much of it is in the lungs."""
    label = label or max(opinion.classes[head], key=opinion.classes[head].__getitem__)
    evidence = opinion.maps[head][card.heads.classes[head].index(label)].clip(0)
    size = len(opinion.lungs.mask) if opinion.lungs else _SIZE
    heat = cv2.resize(evidence / max(evidence.max(), 1e-12), (size, size))
    share = (
        round(float(heat[opinion.lungs.mask].sum() / heat.sum()), 3) if opinion.lungs and heat.any() else None
    )
    return Explanation(head=head, label=label, in_lungs=share), heat
