"""What a finished run tells its user: each head's figures on val, and which heads are of no use."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from hilum.calibration.fitting import LEAST_AUC, LEAST_FILMS
from hilum.calibration.observations import Observation
from hilum.evaluation import Evaluation, Metric
from hilum.evaluation.cases import VALUES
from hilum.evaluation.numbers import numbers_among
from hilum.model.card import Card

_CHANCE = {"auc": 0.5, "pearson": 0.0}
_WORDS = {
    "auc": "AUC",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "error": "mean error",
    "pearson": "correlation",
    "dice": "Dice",
    "ap50": "AP50",
    "boxes.best_hit10": "best box on the lesion",
}


def summary(card: Card, val: Sequence[Observation], scored: Evaluation | None) -> Iterator[str]:
    metrics, heads = scored.overall.figures if scored else {}, card.heads
    names = dict.fromkeys(
        [*heads.findings, *card.classes, *heads.numbers, *heads.masks, *["boxes"] * heads.boxes]
    )
    keys = {each.column: each.name for each in numbers_among([VALUES + name for name in heads.numbers])}
    lines = {name: _figures(keys.get(name, name), metrics) for name in names}
    if any(lines.values()):
        yield f"{card.name} on val, with 95% intervals:"
        width = max(len(name) for name, line in lines.items() if line)
        yield from (f"  {name:{width}}  {line}" for name, line in lines.items() if line)
    if unscored := [name for name, line in lines.items() if not line]:
        yield f"val has no labels to score {', '.join(unscored)}."
    for name in heads.findings:
        point, counts = card.calibration.of(name), Counter(film.labels.get(name) for film in val)
        is_fitted = min(counts[0], counts[1]) >= LEAST_FILMS
        if not point.decides and (lines[name] or not point.auc):
            yield f"{name} gets no decision, only a probability, until val shows an AUC of {LEAST_AUC}."
        if not is_fitted and not (point.sensitivity or point.specificity):
            yield (
                f"The threshold of {name} was not fitted: that needs {LEAST_FILMS} val films with it and "
                f"{LEAST_FILMS} without. Run hilum calibrate when there are."
            )


def _figures(head: str, metrics: Mapping[str, Metric]) -> str:
    own = {key: metrics[f"{head}.{key}"] for key in _WORDS if f"{head}.{key}" in metrics}
    line = ", ".join(f"{_WORDS[key]} {_with_interval(each, key in _CHANCE)}" for key, each in own.items())
    is_chance = any(
        (each.value if each.low is None else each.low) <= _CHANCE[key]
        for key, each in own.items()
        if key in _CHANCE
    )
    return f"{line}: no better than chance, as far as val shows" if is_chance else line


def _with_interval(metric: Metric, wanted: bool) -> str:
    interval = f" ({metric.low:.2f} to {metric.high:.2f})" if wanted and metric.low is not None else ""
    return f"{metric.value:.2f}{interval}"
