"""Which heads a run's network gets: those that the recipe wants and the labels allow."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from hilum.data import Row
from hilum.data.columns import INITIALS
from hilum.errors import HilumError
from hilum.model.card import BINARY, CHECKS, Heads
from hilum.training.labels import class_of, presence_of
from hilum.training.outputs import FILM_FLAGS, FIRST_MASKS, boxes_key, mask_key
from hilum.training.recipe import Recipe
from hilum.vocabulary import ANATOMY, FINDINGS, LUNGS, OPACITY, PNEUMONIA, mask_column

_MOST_CLASSES = 100
_MANY_NUMBERS = 10  # a column with more values than this, all numbers, is more likely a measurement
_GRADES = ("negative", "typical", "indeterminate", "atypical")
_BOXES = boxes_key(PNEUMONIA)
_MASK_SYNONYMS = {"lung": LUNGS, PNEUMONIA: OPACITY}
_HEAT = "heat"  # the name under which a class activation map is stored and served, beside the masks

Say = Callable[[str], None]


@dataclass(frozen=True)
class _Candidates:
    """The heads that the recipe asks for or the starting model has, before the labels are looked at.

    `class_heads` are the findings and the other class heads, in the network's order. `asked_masks` are those
    of `masks` that the recipe names. A head's key is its name, or for a mask its `mask_key`.
    """

    class_heads: list[str]
    findings: list[str]
    numbers: list[str]
    masks: list[str]
    asked_masks: list[str]
    boxes: bool

    @property
    def classes(self) -> list[str]:
        return [name for name in self.class_heads if name not in self.findings]

    @property
    def columns(self) -> dict[str, str]:
        """The manifest's column for each head, by its key."""
        names = {name: name for name in (*self.findings, *self.classes, *self.numbers)}
        masks = {mask_key(name): mask_column(name) for name in self.masks}
        return names | masks | ({_BOXES: _BOXES} if self.boxes else {})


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
    """The recipe's heads that have labels, and the starting model's. `ignored` labels do not count."""
    candidates = _candidates(recipe, inherited)
    _check_names(candidates)
    counts = {name: Counter(presence_of(row, name) for row in train) for name in candidates.findings}
    labelled = _labelled(candidates, counts, train, recipe.ellipses) - set(ignored)
    kept = labelled | (_preserved(recipe, inherited) & candidates.columns.keys())
    kept -= {mask_key(name) for name in candidates.findings if name not in kept}
    _require_both_classes({name: each for name, each in counts.items() if name not in {*kept, *ignored}})
    _require_some_label(labelled & kept, ignored, candidates, say)
    _report_dropped(candidates, kept, inherited, say)

    findings = tuple(name for name in candidates.findings if name in kept)
    classes = {
        name: BINARY if name in findings else _classes(name, train, val, inherited.classes.get(name, ()))
        for name in candidates.class_heads
        if name in kept
    }
    for name in (name for name in classes if name in labelled and name not in (PNEUMONIA, "grade")):
        if films := counts.get(name):
            say(f"The training films of {name}: {films[False]} without it, {films[True]} with it.")
        else:
            _report_classes(name, classes[name], train, say)
    return Heads(
        classes=classes | (CHECKS if recipe.heads.checks else {}),
        findings=findings,
        numbers={
            name: inherited.numbers.get(name) or _spread(name, train)
            for name in candidates.numbers
            if name in kept
        },
        masks=tuple(name for name in candidates.masks if mask_key(name) in kept),
        boxes=_BOXES in kept,
        box_types=_box_types(recipe.heads.box_types, train, inherited.box_types) if _BOXES in kept else (),
        finding_boxes=_boxed_findings(recipe, findings, train, inherited),
    )


def _candidates(recipe: Recipe, inherited: Heads) -> _Candidates:
    """Besides the masks that are asked for, look for one of each finding, and for the starting model's."""
    asked = recipe.heads
    classes = [name.lower() for name in asked.classes]
    findings = _unique(*(name for name in classes if name == PNEUMONIA), *asked.findings, *inherited.findings)
    masks = _unique(*(_MASK_SYNONYMS.get(name, name) for name in asked.masks))
    further = [*(inherited.masks if masks else ()), *(findings if recipe.locates_findings else ())]
    return _Candidates(
        class_heads=_unique(*classes, *findings),
        findings=findings,
        numbers=_unique(*map(str.lower, asked.numbers), *inherited.numbers),
        masks=_unique(*masks, *(name for name in further if name not in (*FIRST_MASKS, PNEUMONIA))),
        asked_masks=masks,
        boxes=asked.boxes,
    )


def _unique(*names: str) -> list[str]:
    return list(dict.fromkeys(names))


def _check_names(candidates: _Candidates) -> None:
    """No two heads may share a key, and a finding's mask must not be taken for an organ's."""
    keys = {*CHECKS, *FILM_FLAGS, *FIRST_MASKS, *map(mask_key, candidates.masks)}
    keys |= {*map(boxes_key, (PNEUMONIA, *candidates.findings))}
    taken = [name for name in (*candidates.class_heads, *candidates.numbers) if name in keys]
    taken += [name for name in candidates.findings if name in (*ANATOMY, "lung")]
    if taken := taken or [name for name in candidates.masks if name == _HEAT]:
        raise HilumError(f"heads: hilum uses the name {taken[0]} for something else; rename that column")
    if twice := [name for name in candidates.numbers if name in candidates.class_heads]:
        raise HilumError(f"heads: {twice[0]} cannot be learnt both as a number and as classes")


def _labelled(
    candidates: _Candidates, counts: dict[str, Counter[bool | None]], train: Sequence[Row], ellipses: bool
) -> set[str]:
    """The keys of the heads that the films have labels for. A finding needs films with it and without."""
    keys = {mask_key(name) for name in candidates.masks if any(row.mask(name) for row in train)}
    keys |= {
        name for name, films in counts.items() if films[False] and (films[True] or mask_key(name) in keys)
    }
    keys |= {
        name
        for name in (*candidates.classes, *candidates.numbers)
        if any(row.class_label(name) for row in train)
    }
    if any(row.boxes for row in train):
        keys |= {_BOXES, OPACITY} if ellipses else {_BOXES}
    return keys & candidates.columns.keys()


def _preserved(recipe: Recipe, inherited: Heads) -> set[str]:
    """The keys of the starting model's heads that stay even without labels.

    With neither distillation nor frozen layers, such a head would be forgotten and still decide. So only
    those of `heads.classes` stay then, with the lungs and pneumonia's mask and boxes.
    """
    keys = {
        *inherited.classes,
        *inherited.numbers,
        *map(mask_key, inherited.masks),
        *[_BOXES] * inherited.boxes,
    }
    if recipe.imitate_start or recipe.freeze:
        return keys
    return keys & {*recipe.heads.classes, *FIRST_MASKS, _BOXES}


def _require_both_classes(dropped: dict[str, Counter[bool | None]]) -> None:
    """A built-in finding of one class is only dropped, since a recipe may name many of them."""
    for name, films in dropped.items():
        if (films[False] or films[True]) and (name == PNEUMONIA or name not in FINDINGS):
            raise HilumError(
                f"the training films have 1 class in the column {name}: a finding needs films with it (1) "
                "and films without it (0)"
            )


def _require_some_label(
    labelled: Collection[str], ignored: Sequence[str], candidates: _Candidates, say: Say
) -> None:
    if ignored:
        lack = f"training films have only one class of {', '.join(ignored)}"
        if not labelled:
            raise HilumError(f"the {lack}, and no other label: add films of another class")
        say(f"The {lack}, so those labels are not learnt.")
    if not labelled:
        columns = (
            column for key, column in candidates.columns.items() if key not in _masks_of_findings(candidates)
        )
        raise HilumError(
            f"no training film has a label for any head: the recipe looks in {', '.join(columns)}. "
            "To learn a column of your own, name it in heads.findings, heads.classes or heads.numbers."
        )


def _masks_of_findings(candidates: _Candidates) -> set[str]:
    """The keys of the masks that are looked for only because a finding might have one."""
    return {mask_key(name) for name in candidates.findings if name not in candidates.asked_masks}


def _report_dropped(candidates: _Candidates, kept: Collection[str], inherited: Heads, say: Say) -> None:
    """A head without labels is left out if hilum knows it by name. Any other name may be misspelt."""
    dropped = [key for key in candidates.columns if key not in {*kept, *_masks_of_findings(candidates)}]
    known = {"grade", _BOXES, *inherited.names(), *(FINDINGS.keys() & candidates.findings)}
    known |= {*map(mask_key, (*ANATOMY, OPACITY, *FINDINGS, *inherited.masks))}
    if unknown := [candidates.columns[key] for key in dropped if key not in known]:
        raise HilumError(f"heads: no training film has a label in the column {', '.join(unknown)}")
    if dropped:
        say(f"There are no labels to learn {', '.join(dropped)} from, so the model will not give that.")


def _report_classes(head: str, classes: Sequence[str], train: Sequence[Row], say: Say) -> None:
    counts = Counter(row.class_label(head, classes) for row in train)
    say(f"The training films of {head}: {', '.join(f'{counts[each]} {each}' for each in classes)}.")
    if len(classes) > _MANY_NUMBERS and all(each.replace(".", "").isdigit() for each in classes):
        say(f"Each value of {head} is a class. To learn it as a number, put it in heads.numbers.")


def _boxed_findings(
    recipe: Recipe, findings: Sequence[str], train: Sequence[Row], inherited: Heads
) -> tuple[str, ...]:
    return tuple(
        name
        for name in findings
        if name != PNEUMONIA
        and recipe.locates_findings
        and recipe.finding(name).boxes
        and (name in inherited.finding_boxes or any(row.boxes_of(name) for row in train))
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
