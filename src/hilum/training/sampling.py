"""How often a recipe draws each of its training films."""

import numpy as np

from hilum.data import Row
from hilum.errors import HilumError
from hilum.model.card import Heads
from hilum.training.draws import Draws, at_least, halved, mini_sets, weighted
from hilum.training.examples import Examples
from hilum.training.plan import Plan
from hilum.training.recipe import MIXED, NOISY_STUDENT, Recipe
from hilum.vocabulary import ABNORMAL, OPACITY, PNEUMONIA

_LABELLED_SHARE = 0.25  # the least share of a noisy student's draws for films that have a label
_HALVING_MASKS = 25  # this many real masks halve the least share of synthetic films


def draws_of(recipe: Recipe, plan: Plan, examples: Examples, films: np.ndarray) -> Draws:
    """The order in which a stage sees `films`, which are indices of the plan's train films."""
    head, rows = recipe.first_head, [plan.train[film] for film in films]
    if recipe.balance == "mini-sets":
        if (examples.labels(head)[films] < 0).all():
            raise HilumError(f"{recipe.name} has no film with a label for {head}, to balance")
        return mini_sets(films, examples.labels(head)[films], recipe.seed)
    weights = np.array([_weight(recipe, row, plan.heads) for row in rows])
    if not weights.any():
        raise HilumError(f"{recipe.name} has no film to learn from: all its sources have weight 0")
    if share := recipe.annotation.typed_share:
        weights = at_least(weights, np.array([_is_typed(row, plan.heads) for row in rows]), share)
    if recipe.mask_share or recipe.synthetic_share:
        real = np.array([not row.synthetic for row in rows])
        masked = examples.marked(OPACITY)[films[real]]
        weights[real] = at_least(weights[real], masked, recipe.mask_share)
        weights = at_least(weights, ~real, recipe.synthetic_share / (1 + masked.sum() / _HALVING_MASKS))
    if recipe.semi.method == NOISY_STUDENT:
        weights = at_least(weights, examples.labels(head)[films] >= 0, _LABELLED_SHARE)
    elif recipe.semi.method in MIXED:
        weights = halved(weights, examples.labels(head)[films] >= 0)
    return weighted(films, weights, recipe.seed)


def _weight(recipe: Recipe, row: Row, heads: Heads) -> float:
    source = recipe.source(row.source)
    named = (name for name in heads.findings if name not in (PNEUMONIA, ABNORMAL))
    has_finding = source.with_findings != 1 and any(map(row.finding, named))
    return (
        source.weight
        * (source.positives if row.finding(PNEUMONIA) else 1)
        * (source.with_findings if has_finding else 1)
    )


def _is_typed(row: Row, heads: Heads) -> bool:
    return any(box.type.casefold() in heads.box_types and box.origin != "model" for box in row.boxes or ())
