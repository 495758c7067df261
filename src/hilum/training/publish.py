"""From trained weights to a model folder: the graph, the calibration and the card."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hilum.data import Manifest, Row
from hilum.errors import HilumError
from hilum.evaluation import evaluate
from hilum.film import load, preprocess
from hilum.reading import Reader
from hilum.reading.calibration import LEAST_FILMS, fit_calibration
from hilum.reading.card import GRAPH, WEIGHTS, Architecture, Card
from hilum.reading.model import Model
from hilum.training.export import export
from hilum.training.network import saved_network
from hilum.training.plan import Plan
from hilum.training.recipe import Recipe
from hilum.work import Progress

_SAMPLE, _LEAST_PASSED = 100, 0.9


def publish(recipe: Recipe, plan: Plan, folder: Path, progress: Progress, say: Callable[[str], None]) -> Card:
    """Complete the model whose weights are in `folder`, calibrated and scored on the plan's val films."""
    network = Architecture(encoder=recipe.network.encoder, width=recipe.network.width)
    image, _ = preprocess(load(plan.train[0].path).pixels, recipe.input.size, recipe.input.steps)
    progress("Exporting", 0, 1)
    export(saved_network(network, plan.heads, folder / WEIGHTS), image, folder / GRAPH)
    progress("Exporting", 1, 1)
    card = Card(
        name=recipe.name,
        terms=recipe.terms,
        input=recipe.input,
        network=network,
        heads=plan.heads,
        calibration=plan.calibration,
        sources=plan.sources,
        recipe=recipe.model_dump(mode="json", exclude_none=True),
    )
    card.save(folder)
    if (passed := _share_passed(folder, [*plan.val, *plan.train])) < _LEAST_PASSED:
        say(f"The network recognises only {passed:.0%} of real chests, so it will refuse none.")
        card = card.model_copy(update={"screens": False})
        card.save(folder)

    calibration = fit_calibration(Model(folder), plan.val, recipe.sensitivity, progress)
    if "pneumonia" in plan.heads.classes and calibration.threshold == plan.calibration.threshold:
        say(
            f"The threshold was not fitted: that needs {LEAST_FILMS} val films with pneumonia and "
            f"{LEAST_FILMS} without. Run hilum calibrate when there are."
        )
    card = card.model_copy(update={"calibration": calibration})
    card.save(folder)

    try:
        card = card.model_copy(update={"results": {"val": _results(folder, plan.val, progress)}})
    except HilumError as error:
        say(f"The card has no figures: {error}")
    card.save(folder)
    return card


def _share_passed(folder: Path, rows: list[Row]) -> float:
    """The share of a sample of frontal films that are read as they are."""
    paths = [row.path for row in rows if row.label("frontal") != "0"]
    readings = Reader(folder).read_many(paths[:: len(paths) // _SAMPLE + 1])
    return statistics.fmean(reading.status == "ok" and not reading.corrections for reading in readings)


def _results(folder: Path, rows: list[Row], progress: Progress) -> dict[str, Any]:
    if not rows:
        raise HilumError("there are no val films")
    reader = Reader(folder, min_score=0)
    scored = evaluate(
        reader.read_many(dict.fromkeys(row.path for row in rows)),
        Manifest(rows[0].manifest, rows[0].columns, rows),
        by=["source"] if any(row.source for row in rows) else [],
        resamples=0,
        progress=progress,
    )
    groups = {"all": scored.overall, **scored.by.get("source", {})}
    return {
        name: {key: round(value, 4) for key, value in each.values.items()} for name, each in groups.items()
    }
