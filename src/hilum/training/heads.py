"""Which heads a run's network gets: those that the recipe wants and the labels allow."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence

from hilum.data import Row
from hilum.data.columns import INITIALS
from hilum.errors import HilumError
from hilum.model.card import BINARY, CHECKS, Heads
from hilum.training.labels import class_of
from hilum.training.outputs import mask_key
from hilum.training.recipe import Recipe
from hilum.vocabulary import FINDINGS, LUNGS, OPACITY, PNEUMONIA, mask_column

_MOST_CLASSES = 100
_MANY_NUMBERS = 10  # a column with more values than this, all numbers, is more likely a measurement
_GRADES = ("negative", "typical", "indeterminate", "atypical")
_RESERVED = {*CHECKS, LUNGS, OPACITY, "boxes"}

Say = Callable[[str], None]


def of_one_class(train: Sequence[Row], inherited: Heads) -> list[str]:
    """The inherited heads that would learn to give every film the one class that these films show."""
    return [
        head
        for head, classes in inherited.classes.items()
        if head not in CHECKS
        and len(seen := {class_of(row, head, inherited) for row in train} - {None}) == 1
        and seen <= set(classes)
    ]


def choose_heads(
    recipe: Recipe,
    train: Sequence[Row],
    val: Sequence[Row],
    inherited: Heads,
    ignored: Sequence[str],
    say: Say,
) -> Heads:
    """The wanted heads that have labels, and those of the model to go on from."""
    wanted = recipe.heads
    named = [name.lower() for name in wanted.classes]
    findings = dict.fromkeys(
        [*(name for name in named if name == PNEUMONIA), *wanted.findings, *inherited.findings]
    )
    classes = [name for name in named if name not in findings]
    numbers = dict.fromkeys([*map(str.lower, wanted.numbers), *inherited.numbers])
    if taken := [name for name in (*classes, *findings, *numbers) if name in _RESERVED]:
        raise HilumError(f"heads: the name {taken[0]} is taken; give the column another")
    if twice := [name for name in numbers if name in (*classes, *findings)]:
        raise HilumError(f"heads: {twice[0]} cannot be learnt both as a number and as classes")

    with_findings = Heads(classes=dict.fromkeys(findings, BINARY), findings=tuple(findings))
    seen = {name: Counter(class_of(row, name, with_findings) for row in train) for name in findings}
    masks = _masks(recipe, [*findings], inherited)
    taught = {name for name in findings if seen[name]["0"] and seen[name]["1"]}
    taught |= {name for name in (*classes, *numbers) if any(row.class_label(name) for row in train)}
    taught |= {mask_key(name) for name in masks if any(row.mask(name) for row in train)}
    if wanted.boxes and any(row.boxes for row in train):
        taught.add("boxes")
    if recipe.ellipses and OPACITY in masks and any(row.boxes for row in train):
        taught.add(OPACITY)
    columns = {name: name for name in (*findings, *classes, *numbers)}
    columns |= {mask_key(name): mask_column(name) for name in masks} | (
        {"boxes": "boxes"} if wanted.boxes else {}
    )
    had = {
        *inherited.classes,
        *inherited.numbers,
        *map(mask_key, inherited.masks),
        *["boxes"] * inherited.boxes,
    }
    for name in findings:
        if (
            name not in taught | had
            and seen[name]["0"] + seen[name]["1"]
            and (name == PNEUMONIA or name not in FINDINGS)
        ):
            raise HilumError(
                f"the training films have 1 class in the column {name}: a finding needs films with it (1) "
                "and films without it (0)"
            )
    _require_labels(taught, ignored, [*columns.values()], say)
    kept = taught | (had & set(columns))
    own = (name for name in (*findings, *classes, *numbers) if name not in {*kept, *FINDINGS, "grade"})
    if unlabelled := [*own, *(mask_column(name) for name in wanted.own_masks if mask_key(name) not in kept)]:
        raise HilumError(f"heads: no training film has a label in the column {', '.join(unlabelled)}")
    optional = {mask_key(name) for name in masks if name not in wanted.masks}
    if dropped := [name for name in columns if name not in kept | optional]:
        say(f"There are no labels to learn {', '.join(dropped)} from, so the model will not give that.")

    found = {
        name: BINARY if name in findings else _classes(name, train, val, inherited.classes.get(name, ()))
        for name in dict.fromkeys([*named, *findings])
        if name in kept
    }
    for name in (name for name in found if name in taught and name not in (PNEUMONIA, "grade")):
        counts = seen.get(name) or Counter(row.class_label(name, found[name]) for row in train)
        words = {"0": "without it", "1": "with it"} if name in findings else {}
        listed = ", ".join(f"{counts[each]} {words.get(each, each)}" for each in found[name])
        say(f"The training films of {name}: {listed}.")
        if len(found[name]) > _MANY_NUMBERS and all(each.replace(".", "").isdigit() for each in found[name]):
            say(f"Each value of {name} is a class. To learn it as a number, put it in heads.numbers.")
    located = (name for name in findings if name in kept and name != PNEUMONIA and recipe.locates_findings)
    return Heads(
        classes=found | (CHECKS if wanted.checks else {}),
        findings=tuple(name for name in findings if name in kept),
        numbers={name: inherited.numbers.get(name) or _spread(name, train) for name in numbers},
        masks=tuple(
            name for name in masks if mask_key(name) in kept and (name in kept or name not in findings)
        ),
        boxes="boxes" in kept,
        box_types=_box_types(wanted.box_types, train, inherited.box_types) if "boxes" in kept else (),
        finding_boxes=tuple(
            name
            for name in located
            if recipe.finding(name).boxes
            and (name in inherited.finding_boxes or any(row.boxes_of(name) for row in train))
        ),
    )


def _masks(recipe: Recipe, findings: Sequence[str], inherited: Heads) -> list[str]:
    """The masks to look for: those wanted, those of findings, and any further ones of the start."""
    wanted = recipe.heads.masks
    further = [*(inherited.masks if wanted else ()), *(findings if recipe.locates_findings else ())]
    return list(
        dict.fromkeys([*wanted, *(name for name in further if name not in (LUNGS, OPACITY, PNEUMONIA))])
    )


def _require_labels(taught: set[str], ignored: Sequence[str], columns: Sequence[str], say: Say) -> None:
    taught -= set(ignored)
    if ignored:
        lack = f"training films have only one class of {', '.join(ignored)}"
        if not taught:
            raise HilumError(f"the {lack}, and no other label: add films of another class")
        say(f"The {lack}, so those labels are not learnt.")
    if not taught:
        raise HilumError(
            f"no training film has a label for any head: the recipe looks in {', '.join(columns)}. "
            "To learn a column of your own, name it in heads.findings, heads.classes or heads.numbers."
        )


def _spread(column: str, train: Sequence[Row]) -> tuple[float, float]:
    values = [value for row in train if (value := row.number(column)) is not None]
    if not (deviation := statistics.pstdev(values)) or not math.isfinite(deviation):
        raise HilumError(f"heads.numbers: the training films have only one value in the column {column}")
    return float(f"{statistics.fmean(values):.6g}"), float(f"{deviation:.6g}")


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
            f"({', '.join(sorted(seen)[:3])}), and a head needs 2 to {_MOST_CLASSES}. A column of "
            "measurements belongs in heads.numbers"
        )
    return tuple(name for name in (_GRADES if head == "grade" else sorted(seen)) if name in seen)
