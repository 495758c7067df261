"""The lesion paper's loop: a teacher annotates films for a student, which becomes the next teacher."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hilum.annotation import AnnotationSettings, annotate
from hilum.annotation.rows import reasons_to_leave
from hilum.data import Row
from hilum.errors import HilumError
from hilum.model.card import Card, load_card
from hilum.model.folder import CARD, copy_model
from hilum.training.inheritance import inherit
from hilum.training.model_labels import is_saved, save_labels, with_saved_labels
from hilum.training.plan import Plan, manifest_of, plan
from hilum.training.processes import once
from hilum.training.recipe import Recipe
from hilum.training.stages import MODEL_LABELLED, Stages
from hilum.vocabulary import PNEUMONIA

_FIGURE = "boxes.ap50"

TrainOne = Callable[[Recipe, Stages, Path], Card]


def train_in_rounds(train_one: TrainOne, recipe: Recipe, stages: Stages, out: Path) -> Card:
    """Train a teacher, then students while val improves, and put the best in `out`.

    Each is a whole model under `stages.work`, and is not made again once it is there.
    """
    whole, say = stages.plan, stages.say
    pool = _pool(whole.train, recipe)
    given = [row for index, row in enumerate(whole.train) if index not in pool]
    unlabelled = [whole.train[index] for index in sorted(pool)]
    # The clear films of a coarse source alone would teach the teacher that all of that source is clear.
    for_teacher = [row for row in given if row.boxes or not recipe.annotation.is_coarse(row.source)]
    if not any(row.boxes for row in given):
        raise HilumError(
            "the teacher has no box to learn from: all are a model's, or of a source in annotation.coarse. "
            "To learn them as they are, set annotation.rounds=0."
        )
    val = [row.updated(split="val", boxes=_true_boxes(row, recipe)) for row in whole.val]
    figures: dict[str, float | None] = {}

    def trained_score(folder: Path, rows: list[Row]) -> float | None:
        if not once((folder / CARD).exists):
            own = recipe.model_copy(update={"name": f"{recipe.name}-{folder.name}"})
            part = _plan(recipe, whole, rows, val)
            train_one(own, replace(stages, plan=part, work=folder / "training"), folder)
        figure = figures[folder.name] = once(partial(_figure, folder))
        if figure is not None:
            say(f"AP50 on val, {folder.name}: {figure:.3f}")
        return figure

    best = stages.work / "teacher"
    to_beat = trained_score(best, [*for_teacher, *(row.updated(boxes=None) for row in unlabelled)])
    if not unlabelled:
        say("There is no training film to annotate, so the teacher is the model.")
    for number in range(1, recipe.annotation.rounds + 1) if unlabelled else ():
        student = stages.work / f"student{number}"
        labelled = once(partial(_annotated, unlabelled, best, recipe, stages, student / MODEL_LABELLED))
        figure = trained_score(student, [*given, *labelled])
        if figure is None or to_beat is None:
            say("No val film has a person's boxes to judge a student by, so the first is kept.")
            best = student
            break
        if figure <= to_beat:
            break
        best, to_beat = student, figure
    say(f"Kept: {best.name}.")
    return once(partial(_promote, best, recipe, figures, out))


def _pool(rows: Sequence[Row], recipe: Recipe) -> set[int]:
    """The indices of the real films that lack a person's boxes, or have only a coarse source's."""
    films = manifest_of(rows)
    plain, coarse = (reasons_to_leave(films, AnnotationSettings(coarse=mode)) for mode in ("keep", "use"))
    return {
        index
        for index, row in enumerate(rows)
        if not row.synthetic and (coarse if recipe.annotation.is_coarse(row.source) else plain)[index] is None
    }


def _true_boxes(row: Row, recipe: Recipe) -> str | None:
    """A student must not be judged by boxes that it is meant to better."""
    return None if recipe.annotation.is_coarse(row.source) else row.label("boxes")


def _plan(recipe: Recipe, whole: Plan, rows: list[Row], val: list[Row]) -> Plan:
    """A detector spends no time on films of which no boxes are known, short of losing its whole val."""
    if whole.heads.names() == ["boxes"]:
        implied = recipe.implied_labels
        rows = [row for row in rows if row.boxes is not None or (implied and row.finding(PNEUMONIA) is False)]
        val = [row for row in val if row.boxes is not None] or val
    return plan(recipe, manifest_of([*rows, *val]), inherit(recipe)[1], lambda note: None)


def _annotated(rows: list[Row], teacher: Path, recipe: Recipe, stages: Stages, path: Path) -> list[Row]:
    if not is_saved(path):
        settings = AnnotationSettings(
            coarse="use", **recipe.annotation.model_dump(include={"splitting", "teacher_types"})
        )
        save_labels(path, annotate(manifest_of(rows), teacher, settings, stages.progress), "boxes")
    rows = with_saved_labels(path, rows)
    boxed = sum(any(box.origin == "model" for box in row.boxes or ()) for row in rows)
    stages.say(f"{boxed} of {len(rows)} films got boxes from {teacher.name}; they are listed in {path}.")
    return rows


def _figure(model: Path) -> float | None:
    return load_card(model).results.get("val", {}).get("all", {}).get(_FIGURE)


def _promote(best: Path, recipe: Recipe, figures: dict[str, float | None], out: Path) -> Card:
    card = load_card(best)
    results = card.results | {"rounds": {"kept": best.name, _FIGURE: figures}}
    card = card.model_copy(update={"name": recipe.name, "results": results})
    copy_model(best, out, without=[CARD])
    card.save(out)
    return card
