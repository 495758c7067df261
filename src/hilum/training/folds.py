"""Cross-validation: a model for each fold of the training films, scored on the fold that it never saw."""

import json
from dataclasses import replace
from pathlib import Path

from hilum.data.origins import as_truth
from hilum.evaluation import evaluate
from hilum.parallel import Progress
from hilum.training.plan import Plan, partition_rows
from hilum.training.publish import readings_of, truth_of
from hilum.vocabulary import PNEUMONIA


def fold_plans(whole: Plan, folds: int, seed: int) -> dict[str, Plan]:
    heads = whole.heads
    classes = [name for name in heads.classes if name == PNEUMONIA or name not in heads.findings]
    parts = partition_rows(whole.train, classes, heads.findings, [1 / folds] * folds, seed)
    return {f"fold{number}": replace(whole, held=held) for number, held in enumerate(parts, 1)}


def fold_figures(folder: Path, folds: dict[str, Plan], progress: Progress) -> str:
    """As JSON, each figure over all the held-out films, with its 95% interval, and by fold."""
    held = {name: as_truth([plan.train[film] for film in plan.held]) for name, plan in folds.items()}
    readings = {name: readings_of(folder / name, rows) for name, rows in held.items()}
    scored = evaluate(readings, truth_of([row for rows in held.values() for row in rows]), progress=progress)
    return json.dumps(scored.to_dict(), indent=1) + "\n"
