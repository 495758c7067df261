"""What a finished run tells its user: each head's figures on val, and which heads are of no use."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from hilum.calibration.fitting import LEAST_AUC, LEAST_FILMS
from hilum.calibration.observations import Observation
from hilum.evaluation import Evaluation, Metric
from hilum.evaluation.cases import VALUES
from hilum.evaluation.diagnosis import classes_name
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
    # A finding without decisions is never outlined, so its Dice would say nothing of its mask head.
    blank = {f"{name}.dice" for name in heads.findings if not card.calibration.of(name).decides}
    metrics = {key: metric for key, metric in metrics.items() if key not in blank}
    names = dict.fromkeys(
        [*heads.findings, *card.classes, *heads.numbers, *heads.masks, *["boxes"] * heads.boxes]
    )
    keys = {each.column: each.name for each in numbers_among([VALUES + name for name in heads.numbers])}
    keys |= {name: classes_name(name) for name in card.classes}
    lines = {name: _figures(keys.get(name, name), metrics) for name in names}
    if any(lines.values()):
        yield f"{card.name} on val, with 95% intervals:"
        width = max(len(name) for name, line in lines.items() if line)
        yield from (f"  {name:{width}}  {line}" for name, line in lines.items() if line)
    if unscored := [name for name, line in lines.items() if not line]:
        yield f"val has no labels to score {', '.join(unscored)}."
    yield from _on_thresholds(card, val)


def _on_thresholds(card: Card, val: Sequence[Observation]) -> Iterator[str]:
    points = {name: card.calibration.of(name) for name in card.heads.findings}
    if undecided := [name for name, point in points.items() if not point.decides]:
        yield (
            f"No decision, only a probability, for {', '.join(undecided)}. A decision needs an AUC of "
            f"{LEAST_AUC} on val, and enough films there to set a threshold."
        )
    unfitted = defaultdict(list)
    for name, point in points.items():
        counts = Counter(film.labels.get(name) for film in val)
        is_inherited = point.sensitivity or point.specificity
        is_expected = counts[0] or counts[1] or not is_inherited
        if point.decides and is_expected and min(counts[0], counts[1]) < LEAST_FILMS:
            unfitted["is still the starting model's" if is_inherited else "was not fitted"].append(name)
    for state, names in unfitted.items():
        yield (
            f"The threshold of {', '.join(names)} {state}: a fit needs {LEAST_FILMS} val films with the "
            f"finding and {LEAST_FILMS} without. Run hilum calibrate when you have them."
        )


def _figures(head: str, metrics: Mapping[str, Metric]) -> str:
    own = {key: metrics[f"{head}.{key}"] for key in _WORDS if f"{head}.{key}" in metrics}
    line = ", ".join(f"{_WORDS[key]} {_with_interval(each, key in _CHANCE)}" for key, each in own.items())
    is_chance = any(_is_chance(key, each) for key, each in own.items() if key in _CHANCE)
    return f"{line}: no better than chance, as far as val shows" if is_chance else line


def _is_chance(key: str, metric: Metric) -> bool:
    """Without an interval, as from very few films, a figure must lie halfway between chance and 1."""
    return metric.value < (_CHANCE[key] + 1) / 2 if metric.low is None else metric.low <= _CHANCE[key]


def _with_interval(metric: Metric, wanted: bool) -> str:
    interval = f" ({metric.low:.2f} to {metric.high:.2f})" if wanted and metric.low is not None else ""
    return f"{metric.value:.2f}{interval}"
