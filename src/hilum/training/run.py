"""A whole run: from a recipe and a manifest to a model folder, or a folder of several."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from hilum.data import Manifest
from hilum.errors import HilumError
from hilum.files import replacing
from hilum.model.card import Card
from hilum.model.folder import CARD, MEMBERS, WEIGHTS, copy_model
from hilum.parallel import Progress, silent
from hilum.training.folds import fold_plans, write_fold_figures
from hilum.training.inheritance import inherit
from hilum.training.loop import Loop
from hilum.training.network.encoder import with_weights_settled
from hilum.training.plan import Plan, plan, unmirrored
from hilum.training.prepared import fingerprint
from hilum.training.processes import joined, once
from hilum.training.publish import publish
from hilum.training.recipe import Recipe
from hilum.training.self_training import train_in_rounds
from hilum.training.stages import Stages

_MAY_CHANGE = {"checkpoint_seconds", "precision", "compile", "sensitivity", "cache"}
_LENGTH = {"max_steps", "epochs", "max_minutes"}


def train(
    recipe: Recipe,
    manifest: Manifest,
    out: str | Path,
    progress: Progress = silent,
    say: Callable[[str], None] = lambda note: None,
) -> list[Card]:
    """Train, export and calibrate a model in `out`, or in folders under it one for each member and fold.

    Called again after a kill, it goes on where it was. Under torchrun, every process calls it.
    """
    with joined():
        return _train_all(recipe, manifest, Path(out), progress, say)


def _train_all(
    recipe: Recipe, manifest: Manifest, out: Path, progress: Progress, say: Callable[[str], None]
) -> list[Card]:
    members = {out / name: recipe.member(name) for name in recipe.members} or {out: recipe}
    planned = {folder: _plan(own, manifest, say) for folder, own in members.items()}  # all, before any work
    if (out / CARD).exists() if recipe.members or recipe.folds > 1 else (out / MEMBERS).exists():
        raise HilumError(f"{out} holds another model: choose another --out")
    cards, cache = [], recipe.cache or out / "training" / ".prepared"
    for folder, (own, whole) in planned.items():
        folds = fold_plans(whole, own.folds, own.seed) if own.folds > 1 else {"": whole}
        for fold, part in folds.items():
            named = own.model_copy(update={"name": f"{own.name}-{fold}".rstrip("-")})
            stages = Stages(part, once(partial(_claim, folder / fold, named, part)), cache, progress, say)
            make = partial(train_in_rounds, _train_one) if own.annotation.rounds else _train_one
            cards.append(make(named, stages, folder / fold))
        if own.folds > 1:
            once(partial(_list_members, folder, list(folds)))
            try:
                figures = once(partial(write_fold_figures, folder, folds, progress))
                say(f"The figures on the held-out folds are in {figures}.")
            except HilumError as error:
                say(f"The held-out folds have no figures: {error}")
    if recipe.members:
        once(partial(_list_members, out, list(recipe.members)))
    if not recipe.cache:
        once(partial(shutil.rmtree, cache, ignore_errors=True))
    return cards


def _plan(recipe: Recipe, manifest: Manifest, say: Callable[[str], None]) -> tuple[Recipe, Plan]:
    recipe, start = inherit(recipe)
    planned = plan(recipe, manifest, start, say)
    recipe = unmirrored(recipe, planned.heads, say)
    return once(partial(with_weights_settled, recipe, say)), planned


def _train_one(recipe: Recipe, stages: Stages, out: Path) -> Card:
    loop = stages.teach(recipe, stages.new_network(recipe), stages.examples(recipe))
    return once(partial(_finish, recipe, loop, stages, out))


def _finish(recipe: Recipe, loop: Loop, stages: Stages, out: Path) -> Card:
    draft = stages.work / "draft"
    loop.average.save(draft / WEIGHTS)
    film = loop.examples.prepared.films[0] / np.float32(255)
    as_run = recipe.model_copy(update={"max_steps": loop.global_step})
    card = publish(as_run, stages.plan, draft, film, stages.progress, stages.say)
    copy_model(draft, out)  # the card goes last: with it, the folder is a model
    shutil.rmtree(draft)
    return card


def _claim(out: Path, recipe: Recipe, planned: Plan) -> Path:
    """The folder for checkpoints, once it is sure that `out` holds no other run's work."""
    work, rows = out / "training", [*planned.train, *planned.val]
    mark = work / "run.txt"
    # Where each stage builds on the last, a longer run has to start again.
    staged = recipe.semi.method == "teacher-student" or recipe.annotation.rounds
    free = _MAY_CHANGE if staged else _MAY_CHANGE | _LENGTH
    if recipe.annotation.rounds:  # a round's finished model is not calibrated again
        free = free - {"sensitivity"}
    run = fingerprint(
        rows, recipe.model_dump(exclude=free, exclude_defaults=True), [row.values for row in rows]
    )
    holds_work = (out / CARD).exists() or (out / WEIGHTS).exists() or any(work.rglob("*.ckpt"))
    if holds_work and not (mark.exists() and mark.read_text() == run):
        raise HilumError(
            f"{out} holds a model, or a run of another recipe or other films: choose another --out"
        )
    work.mkdir(parents=True, exist_ok=True)
    mark.write_text(run)
    return work


def _list_members(folder: Path, names: list[str]) -> None:
    with replacing(folder / MEMBERS) as draft:
        draft.write_text("\n".join(names) + "\n", encoding="utf-8")
