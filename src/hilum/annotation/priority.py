"""How much a film would gain from a person's review."""

from statistics import fmean

from hilum.annotation.rules import Evidence, Labelling

_TYPE_UNCERTAINTY = {"score": 0.0, "vote": 0.5, "contrast": 0.5, "brightness": 0.5, "nothing": 1.0}
_TYPE_SHARE = 0.2


def review_priority(evidence: Evidence, labelling: Labelling, pneumonia: float | None) -> tuple[float, str]:
    """A priority from 0 to 1, and its main reason. `pneumonia` is the teacher's probability for the film."""
    labels = labelling.labels
    if labelling.missed.any() or labelling.missed_lung or (evidence.has_lesion and not labels):
        return 1.0, "a known lesion was not found"
    if not labels:
        probability = float(evidence.found.scores.max(initial=0)) if pneumonia is None else pneumonia
        return probability, "no lesion found"
    place = 1 - fmean(label.score for label in labels)
    kind = fmean(_TYPE_UNCERTAINTY[label.type.basis] for label in labels)
    weak = any(label.score < evidence.threshold for label in labels)
    undecided = any(label.type.basis == "nothing" for label in labels)
    reason = "weak boxes" if weak else "an undecided type" if undecided else ""
    return (1 - _TYPE_SHARE) * place + _TYPE_SHARE * kind, reason
