"""Which films and masks a run may use, by how they were made: the sets S1 to S4 of the CT paper."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from hilum.data import Row
from hilum.data.origins import ADJUSTED, TRANSFERRED, unmasked
from hilum.training.recipe import Recipe

_WITH_SYNTHETIC, _WITH_ADJUSTED = ("S2", "S4"), ("S3", "S4")


def to_learn(rows: Sequence[Row], recipe: Recipe, say: Callable[[str], None]) -> list[Row]:
    """The rows of the recipe's set. A film whose mask is withheld still teaches its other labels."""
    withheld = set() if recipe.training_set in _WITH_ADJUSTED else {ADJUSTED}
    if not recipe.transferred_masks:
        withheld.add(TRANSFERRED)
        if unchecked := sum(row.mask_origin == TRANSFERRED for row in rows):
            say(f"{unchecked} transferred masks are not learnt from, as nobody has adjusted them.")
    films = [row for row in rows if recipe.training_set in _WITH_SYNTHETIC or not row.synthetic]
    whole: dict[Path, list[Row]] = defaultdict(list)
    for row in (row for row in films if row.mask_origin not in withheld):
        whole[row.path].append(row)
    return [
        unmasked(row) if row.mask_origin in withheld else row
        for row in films
        if row.mask_origin not in withheld
        or not _repeats(unmasked(row), whole[row.path], (*recipe.heads.classes, *recipe.heads.findings))
    ]


def _repeats(row: Row, others: Sequence[Row], heads: Sequence[str]) -> bool:
    """Whether other rows of its film already give all that a row says without its mask."""

    def labels_of(row: Row) -> set[tuple[str, str]]:
        columns = [*map(str.lower, heads), "lung_mask", "boxes"]
        return {(column, label) for column in columns if (label := row.class_label(column))}

    return bool(others) and labels_of(row) <= set().union(*map(labels_of, others))
