"""A whole run: from a recipe and a manifest to a model folder."""

import shutil
from collections.abc import Callable
from pathlib import Path

import torch

from hilum.data import Manifest
from hilum.errors import HilumError
from hilum.reading.card import CARD, GRAPH, WEIGHTS, Card, load_card, model_folder
from hilum.training.examples import Examples
from hilum.training.fit import fit
from hilum.training.loop import Loop
from hilum.training.network import Network, saved_network
from hilum.training.plan import Plan, plan
from hilum.training.prepared import fingerprint, prepare
from hilum.training.publish import publish
from hilum.training.recipe import Recipe
from hilum.work import Progress, silent

_MAY_CHANGE = {"max_steps", "max_minutes", "checkpoint_seconds", "precision", "sensitivity", "description"}


def train(
    recipe: Recipe,
    manifest: Manifest,
    out: Path,
    progress: Progress = silent,
    say: Callable[[str], None] = lambda note: None,
) -> Card:
    """Train, export and calibrate a model in `out`. Called again after a kill, it goes on where it was."""
    start = model_folder(recipe.start_from) if recipe.start_from else None
    start_card = load_card(start) if start else None
    if start_card:
        recipe = _going_on_from(start_card, recipe)
    planned = plan(recipe, manifest, start_card, say)
    work = _claim(out, recipe, planned)
    torch.manual_seed(recipe.seed)
    network = Network(recipe.network, planned.heads)
    prepared = prepare([*planned.train, *planned.val], recipe.input, work / "films", progress)
    examples = Examples(prepared, planned.heads, recipe.implied_labels)

    teachers = []
    if start and start_card:
        network.load(start / WEIGHTS, start_card.heads)
        teachers.append(saved_network(start_card.network, start_card.heads, start / WEIGHTS))
    for name in recipe.teachers:
        own, folder = recipe.teacher(name), work / "teachers" / name
        if not (folder / WEIGHTS).exists():
            if own.max_steps > recipe.max_steps:
                say(f"The teacher {name} is left out: it would train for longer than its student.")
                continue
            torch.manual_seed(own.seed)
            loop = Loop(own, Network(own.network, planned.heads), [], examples, len(planned.train))
            fit(loop, folder, progress)
            loop.average.save(folder / WEIGHTS)
        teachers.append(saved_network(own.network, planned.heads, folder / WEIGHTS))

    loop = Loop(recipe, network, teachers, examples, len(planned.train))
    steps = fit(loop, work, progress)
    loop.average.save(work / "model" / WEIGHTS)
    card = publish(recipe.model_copy(update={"max_steps": steps}), planned, work / "model", progress, say)
    for name in (WEIGHTS, GRAPH, CARD):  # the card goes last: with it, the folder is a model
        (work / "model" / name).replace(out / name)
    shutil.rmtree(work / "films")
    return card


def _going_on_from(start: Card, recipe: Recipe) -> Recipe:
    """The recipe with the input and network of the model that it starts from, and that model's terms too."""
    network = recipe.network.model_copy(update={**start.network.model_dump(), "pretrained": False})
    terms = f"{start.terms} {recipe.terms}" if "terms" in recipe.model_fields_set else start.terms
    return recipe.model_copy(update={"input": start.input, "network": network, "terms": terms})


def _claim(out: Path, recipe: Recipe, planned: Plan) -> Path:
    """The folder for checkpoints, once it is sure that `out` holds no other run's work."""
    work = out / "training"
    mark = work / "run.txt"
    run = fingerprint([*planned.train, *planned.val], recipe.model_dump(exclude=_MAY_CHANGE))
    holds_work = (out / CARD).exists() or (out / WEIGHTS).exists() or any(work.rglob("*.ckpt"))
    if holds_work and not (mark.exists() and mark.read_text() == run):
        raise HilumError(
            f"{out} holds a model or a run with another recipe or other films: choose another --out"
        )
    work.mkdir(parents=True, exist_ok=True)
    mark.write_text(run)
    return work
