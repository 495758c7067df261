"""A whole run: from a recipe and a manifest to a model folder, or a folder of several."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from hilum.data import Manifest, ManifestSource, read_manifest
from hilum.errors import HilumError
from hilum.model.card import Card, load_card
from hilum.model.folder import MEMBERS, WEIGHTS, copy_model, model_folder
from hilum.parallel import Progress, silent
from hilum.training.destination import FOLD_FIGURES, PREPARED, WORK, Destination, opened
from hilum.training.folds import fold_figures, fold_plans
from hilum.training.heads import Say
from hilum.training.inheritance import inherit
from hilum.training.labels import presence_of
from hilum.training.network import Network
from hilum.training.network.encoder import with_weights_settled
from hilum.training.plan import Plan, plan, unmirrored
from hilum.training.processes import joined, once
from hilum.training.publish import publish
from hilum.training.recipe import EARLIER_STAGES, Recipe
from hilum.training.self_training import train_in_rounds
from hilum.training.stages import Stages
from hilum.training.streams import train_apart


def train(
    recipe: Recipe,
    manifest: ManifestSource,
    out: str | Path,
    progress: Progress = silent,
    say: Say = lambda note: None,
    *,
    overwrite: bool = False,
) -> list[Card]:
    """Train, export and calibrate a model in `out`, or in folders under it one for each member and fold.

    `manifest` may also be its path or a DataFrame. Called again after a kill, it resumes.
    Another run's model in `out` is replaced only with `overwrite`. Under torchrun, every process calls it.
    """
    manifest, out = read_manifest(manifest), Path(out).expanduser()
    with joined(), opened(out, recipe, [manifest.path], overwrite) as destination:
        stages = [recipe, *_later_stages(recipe, manifest, out, say)]
        if stages[1:] and not once((out / EARLIER_STAGES[0]).exists):
            once(partial(destination.claim, {}))  # refuses another run's folder before any work
        for stage, folder in zip(stages[:-1], EARLIER_STAGES, strict=False):
            with opened(out / folder, stage, [manifest.path], overwrite) as earlier:
                _train_all(stage, manifest, earlier, progress, say)
        return _train_all(stages[-1], manifest, destination, progress, say)


def _later_stages(recipe: Recipe, manifest: Manifest, out: Path, say: Say) -> Iterator[Recipe]:
    """The recipes named by `then`, as far as the first for which there is nothing to learn."""
    for place, name in enumerate(recipe.then):
        later = recipe.later_stage(name, out / EARLIER_STAGES[place])
        rows = [row for row in manifest if row.split in ("train", None) and later.source(row.source).weight]
        inherited = load_card(model_folder(recipe.start_from)).heads.findings if recipe.start_from else ()
        new = {*later.heads.findings} - {*recipe.heads.findings, *inherited}
        left_out = f"so what follows is left out: {', '.join(recipe.then[place:])}."
        if recipe.members or recipe.folds > 1:
            say(f"Folds and ensembles have no later stage, {left_out}")
            return
        if not any({True, False} <= {presence_of(row, finding) for row in rows} for finding in new):
            say(f"The films have no labels of a further finding, {left_out}")
            return
        yield later


def _train_all(
    recipe: Recipe, manifest: Manifest, out: Destination, progress: Progress, say: Say
) -> list[Card]:
    members = {Path(name): recipe.member(name) for name in recipe.members} or {Path(): recipe}
    runs = {member: _runs(member, own, manifest, say) for member, own in members.items()}  # before any work
    once(partial(out.claim, {place: run for own in runs.values() for place, run in own.items()}))
    cards, cache = [], recipe.cache or out.folder / WORK / PREPARED
    for member, own in runs.items():
        for place, (named, part) in own.items():
            stages = Stages(part, out.folder / place / WORK, cache, progress, say)
            make = partial(train_in_rounds, _train_one) if named.annotation.rounds else _train_one
            cards.append(make(named, stages, stages.work / "finished"))
            once(partial(out.install, stages.work / "finished", place))
        if len(own) > 1:
            folds = {place.name: part for place, (_, part) in own.items()}
            once(partial(_finish_folds, out, member, folds, progress, say))
    if recipe.members:
        once(partial(out.write, Path(MEMBERS), "\n".join(recipe.members) + "\n"))
    if not recipe.cache:
        once(partial(shutil.rmtree, cache, ignore_errors=True))
    return cards


def _runs(member: Path, recipe: Recipe, manifest: Manifest, say: Say) -> dict[Path, tuple[Recipe, Plan]]:
    """The recipe and the plan of a member's model, or of each of its folds, by their places."""
    recipe, start = inherit(recipe)
    whole = plan(recipe, manifest, start, say)
    recipe = once(partial(with_weights_settled, unmirrored(recipe, whole.heads, say), say))
    if recipe.folds == 1:
        return {member: (recipe, whole)}
    return {
        member / fold: (recipe.model_copy(update={"name": f"{recipe.name}-{fold}"}), part)
        for fold, part in fold_plans(whole, recipe.folds, recipe.seed).items()
    }


def _finish_folds(
    out: Destination, member: Path, folds: dict[str, Plan], progress: Progress, say: Say
) -> None:
    out.write(member / MEMBERS, "\n".join(folds) + "\n")
    try:
        figures = fold_figures(out.folder / member, folds, progress)
    except HilumError as error:
        say(f"The held-out folds have no figures: {error}")
    else:
        say(f"The figures on the held-out folds are in {out.write(member / FOLD_FIGURES, figures)}.")


def _train_one(recipe: Recipe, stages: Stages, out: Path) -> Card:
    if recipe.streams_apart and recipe.input.streams[1:]:
        network, steps, film = train_apart(recipe, stages)
    else:
        examples = stages.examples(recipe)
        first = stages.new_network(recipe, None if stages.has_checkpoint() else examples)
        loop = stages.teach(recipe, first, examples)
        network, steps, film = loop.average, loop.global_step, examples.prepared.films[0]
    as_run = recipe.model_copy(update={"max_steps": steps})
    return once(partial(_finish, as_run, network, film / np.float32(255), stages, out))


def _finish(as_run: Recipe, network: Network, film: np.ndarray, stages: Stages, out: Path) -> Card:
    staging = stages.work / "staging"
    network.save(staging / WEIGHTS)
    card = publish(as_run, stages.plan, staging, film, stages.progress, stages.say)
    copy_model(staging, out)
    shutil.rmtree(staging)
    return card
