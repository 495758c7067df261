"""Checking a recipe against a manifest before any work is done: which films, and which heads."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from hilum.data import Manifest, Row, patients_across_splits
from hilum.data.columns import INITIALS
from hilum.data.grouping import deal_groups, group_rows, strata_of
from hilum.data.header import header_cells
from hilum.data.origins import as_truth
from hilum.errors import HilumError
from hilum.model.card import BINARY, CHECKS, Calibration, Card, Heads, Source
from hilum.parallel import silent
from hilum.training.origins import to_learn
from hilum.training.recipe import UNNAMED, Recipe

_HELD_OUT, _LEAST_PATIENTS = 0.15, 10
_MOST_CLASSES = 100
_KNOWN_CLASSES = {"pneumonia": BINARY, "grade": ("negative", "typical", "indeterminate", "atypical")}
_MASK_COLUMNS = {"lungs": "lung_mask", "opacity": "opacity_mask"}


@dataclass(frozen=True)
class Plan:
    """`held` are the indices of the train films that a fold leaves out.

    `calibration` is what holds until val gives better: that of the model to go on from, if any.
    `ignored` are that model's class heads whose labels here are all of one class.
    """

    train: list[Row]
    val: list[Row]
    heads: Heads
    sources: tuple[Source, ...]
    calibration: Calibration
    held: Sequence[int] = ()
    ignored: Sequence[str] = ()


def plan(recipe: Recipe, manifest: Manifest, start: Card | None, say: Callable[[str], None]) -> Plan:
    """What a run will learn from. `start` is the card of the model that it goes on from."""
    rows = _with_splits(manifest, say)
    if misplaced := sum(row.synthetic and row.split != "train" for row in rows):
        say(f"{misplaced} synthetic films are outside the split train, and are not used.")
    _refuse_leaks(rows)
    train, val = _train_and_val([row for row in rows if recipe.source(row.source).weight], recipe, say)
    inherited, head = start.heads if start else Heads(), recipe.first_head
    ignored = _of_one_class(train, inherited)
    heads = _heads(recipe, train, val, inherited, ignored, say)
    if head in ignored and (recipe.balance, recipe.semi.method) != ("none", "none"):
        raise HilumError(f"balance and semi need training films of two classes in the column {head}")
    if recipe.semi.method != "none" and len({row.class_label(head) is None for row in train}) < 2:
        raise HilumError(
            f"{recipe.semi.method} needs training films with a label in the column {head}, and some without"
        )
    if recipe.balance != "none" and not any(row.class_label(head) for row in train):
        raise HilumError(f"no training film has a label in the column {head}, to balance")
    counts = Counter(row.source or UNNAMED for row in train)
    own = [Source(name=name, films=films, terms=recipe.source(name).terms) for name, films in counts.items()]
    if start is None:
        return Plan(train, val, heads, tuple(own), Calibration())
    same = {name for name, classes in start.heads.classes.items() if heads.classes.get(name) == classes}
    scalings = {name: scaling for name, scaling in start.calibration.scalings.items() if name in same}
    calibration = start.calibration.model_copy(update={"scalings": scalings})
    return Plan(train, val, heads, (*start.sources, *own), calibration, ignored=ignored)


def unmirrored(recipe: Recipe, heads: Heads, say: Callable[[str], None]) -> Recipe:
    """The recipe without mirroring, if a label names a side, which the mirror image has on the other."""
    if not recipe.augment.flip or not (sided := heads.sided_label()):
        return recipe
    say(f"Films are not mirrored, since the label {sided} names a side.")
    return recipe.model_copy(update={"augment": recipe.augment.model_copy(update={"flip": 0.0})})


def manifest_of(rows: Sequence[Row]) -> Manifest:
    return Manifest(rows[0].manifest, rows[0].columns, rows)


def _with_splits(manifest: Manifest, say: Callable[[str], None]) -> list[Row]:
    """Films without a split are the training films, unless others are marked so."""
    if "train" not in manifest.splits:
        return [row if row.split else row.updated(split="train") for row in manifest]
    if unused := sum(row.split is None for row in manifest):
        say(f"{unused} films have no split and are not used.")
    return [row for row in manifest if row.split]


def _refuse_leaks(rows: list[Row]) -> None:
    named = (
        row if row.patient else row.updated(patient=header_cells(row.path).get("patient")) for row in rows
    )
    if leaks := patients_across_splits(named):
        examples = (
            " and ".join(f"{row.file} ({split})" for split, row in {r.split: r for r in leak}.items())
            for leak in list(leaks.values())[:5]
        )
        raise HilumError(
            f"{rows[0].manifest}: {len(leaks)} patient(s) are in more than one split, as with "
            f"{'; '.join(examples)}. hilum data split makes splits by patient."
        )


def _train_and_val(
    rows: list[Row], recipe: Recipe, say: Callable[[str], None]
) -> tuple[list[Row], list[Row]]:
    train, val = ([row for row in rows if row.split == split] for split in ("train", "val"))
    val = as_truth(val)
    if not val and len({row.patient or row.file for row in train if not row.synthetic}) >= _LEAST_PATIENTS:
        heads = [name.lower() for name in recipe.heads.classes]
        held = set(deal_rows(train, heads, [1 - _HELD_OUT, _HELD_OUT], recipe.seed)[1])
        val = as_truth([train[film] for film in sorted(held)])
        train = [row for film, row in enumerate(train) if film not in held]
        say(f"There is no split val, so {len(val)} films are held out, by patient, for calibration.")
    if not (train := to_learn(train, recipe, say)):
        raise HilumError(
            "the manifest has no film in split train, from the sources and the set that the recipe uses"
        )
    return train, val


def deal_rows(
    rows: Sequence[Row], heads: Iterable[str], shares: Sequence[float], seed: int
) -> list[list[int]]:
    """The indices of the rows in each part, with patients kept whole and classes in proportion.

    A patient with only synthetic films is in no part.
    """
    groups, _ = group_rows(rows, (), False, silent)
    groups = [group for group in groups if not all(rows[index].synthetic for index in group)]
    if len(groups) < len(shares):
        raise HilumError(
            f"the real training films are of {len(groups)} patient(s), too few for {len(shares)} parts"
        )
    parts = deal_groups(rows, groups, strata_of(rows, ["source", *heads]), shares, seed)
    return [sorted(index for group in part for index in group) for part in parts]


def _of_one_class(train: Sequence[Row], inherited: Heads) -> list[str]:
    """The heads that would learn to give every film the one class that these films show."""
    return [
        head
        for head, classes in inherited.classes.items()
        if len(seen := {row.class_label(head, classes) for row in train} - {None}) == 1
        and seen <= set(classes)
        and head not in CHECKS
    ]


def _heads(
    recipe: Recipe,
    train: Sequence[Row],
    val: Sequence[Row],
    inherited: Heads,
    ignored: Sequence[str],
    say: Callable[[str], None],
) -> Heads:
    """The wanted heads that have labels, or that the model to go on from already has."""
    wanted = recipe.heads
    classes = [name.lower() for name in wanted.classes]
    if taken := set(classes) & {*CHECKS, *_MASK_COLUMNS, "boxes"}:
        raise HilumError(f"heads.classes: the name {taken.pop()} is taken; give the column another")
    columns = {name: name for name in classes} | {name: _MASK_COLUMNS[name] for name in wanted.masks}
    columns |= {"boxes": "boxes"} if wanted.boxes else {}
    taught = {name for name, column in columns.items() if any(row.class_label(column) for row in train)}
    if not any(row.boxes for row in train):
        taught.discard("boxes")
    elif recipe.ellipses and "opacity" in columns:
        taught.add("opacity")
    if ignored:
        lack = f"training films have only one class of {', '.join(ignored)}"
        if not (taught := taught - set(ignored)):
            raise HilumError(f"the {lack}, and no other label: add films of another class")
        say(f"The {lack}, so those labels are not learnt.")
    if not taught:
        raise HilumError(
            f"no training film has a label for any head: the recipe looks in {', '.join(columns.values())}. "
            "To learn a column of your own, add --set 'heads.classes=[COLUMN]'."
        )
    kept = taught | set(columns) & set(inherited.names())
    if own := [name for name in classes if name not in kept and name not in _KNOWN_CLASSES]:
        raise HilumError(f"heads.classes: no training film has a label in the column {', '.join(own)}")
    if dropped := [name for name in columns if name not in kept]:
        say(f"No training film has a label for {', '.join(dropped)}, so the model will not give that.")

    found = {
        name: _classes(name, train, val, inherited.classes.get(name, ())) for name in classes if name in kept
    }
    for name in (name for name in found if name not in _KNOWN_CLASSES and name in taught):
        counts = Counter(row.class_label(name, found[name]) for row in train)
        say(f"The training films of {name}: {', '.join(f'{counts[each]} {each}' for each in found[name])}.")
    return Heads(
        classes=found | (CHECKS if wanted.checks else {}),
        masks=tuple(name for name in wanted.masks if name in kept),
        boxes="boxes" in kept,
        box_types=_box_types(wanted.box_types, train, inherited.box_types) if "boxes" in kept else (),
    )


def _box_types(wanted: Sequence[str], train: Sequence[Row], inherited: tuple[str, ...]) -> tuple[str, ...]:
    """The wanted types that some box has, if there are two to tell apart."""
    seen = {box.type.casefold() for row in train for box in row.boxes or ()} & set(map(str.casefold, wanted))
    types = tuple(dict.fromkeys([*inherited, *sorted(seen)]))
    return types if len(types) > 1 else ()


def _classes(
    head: str, train: Sequence[Row], val: Sequence[Row], inherited: tuple[str, ...]
) -> tuple[str, ...]:
    words = {*INITIALS.values()} & {*inherited, *(row.class_label(head) for row in train)}
    seen = {label for row in train if (label := row.class_label(head, words))}
    if seen <= set(inherited):
        return inherited
    if untaught := {label for row in val if (label := row.class_label(head, seen))} - seen:
        raise HilumError(f"the class {untaught.pop()} of {head} is in val, but no training film has it")
    if not 2 <= len(seen) <= _MOST_CLASSES:
        raise HilumError(
            f"the training films have {len(seen)} class(es) in the column {head} "
            f"({', '.join(sorted(seen)[:3])}), and a head needs 2 to {_MOST_CLASSES}"
        )
    return tuple(name for name in _KNOWN_CLASSES.get(head, sorted(seen)) if name in seen)
