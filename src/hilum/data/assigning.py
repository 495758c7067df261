"""Giving each box of a source to pneumonia, to another finding, or to neither."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from hilum.data.box_types import UNTYPED, Marks, finding_of, marks, organ_of
from hilum.data.columns import meaning_of, presence
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.outline import Outline
from hilum.data.lesions import PNEUMONIA_LIKE
from hilum.errors import HilumError
from hilum.vocabulary import FINDINGS, OPACITY, PNEUMONIA, mask_column


class _Use(NamedTuple):
    """A type's name among pneumonia's boxes, its finding, and its organ; and why it is none of them."""

    lesion: str | None = None
    finding: str | None = None
    organ: str | None = None
    left_out: str | None = None


_NO_FINDING = "boxes of anatomy, devices or text ({}), left out unless `keep` names them"
_NO_LESION = "boxes that say there is nothing ({}), left out"
_NO_TYPE = "boxes without a type among those of other findings, left out unless `rename={}=opacity`"
_NOT_KEPT = "boxes of types that `keep` does not name ({}), left out"


def check_types(sets: Collection[Labels], asked: Collection[str]) -> None:
    """Refuse a type that the user names and no box has."""
    present = {kind.lower() for labels in sets for kind in _types_drawn(labels)}
    if unknown := sorted({kind.lower() for kind in asked} - {"all", "*"} - present - PNEUMONIA_LIKE):
        raise HilumError(f"no box has the type {unknown[0]!r}. The types are: {', '.join(sorted(present))}")


def assign_boxes(
    labels: Labels, keep: Collection[str], rename: Mapping[str, str], unmarked_negative: bool
) -> None:
    """Leave only pneumonia's in each entry's `boxes`, and fill its `finding_boxes`, masks and findings."""
    kept, names = {kind.lower() for kind in keep}, {old.lower(): new for old, new in rename.items()}
    for entry in labels.entries:
        _split_types(entry, names)
    roles = _roles(labels)
    uses = {kind: _use(kind, role, labels, kept, names) for kind, role in roles.items()}
    counts = Counter(box.type for entry in labels.entries for box in entry.boxes or ())
    if counts[UNTYPED]:
        is_unclear = any(uses[kind].finding for kind in counts if kind != UNTYPED)
        kind = UNTYPED if UNTYPED in names else OPACITY
        roles[UNTYPED] = Marks.PNEUMONIA
        uses[UNTYPED] = (
            _Use(left_out=_NO_TYPE)
            if is_unclear and kind != UNTYPED
            else _use(kind, Marks.PNEUMONIA, labels, kept, names)
        )
    findings = {use.finding for kind in counts if (use := uses[kind]).finding}
    marks_lesions = any(use.lesion for use in uses.values()) or {*roles.values()} <= {Marks.NOTHING}
    # Where organs and findings were drawn on the same films, a film with organs alone was looked at.
    drawn_together = any(
        {roles[box.type] in (Marks.ANATOMY, Marks.OBJECT) for box in entry.boxes or ()} == {True, False}
        for entry in labels.entries
    )
    left_out: dict[str, Counter[str]] = defaultdict(Counter)
    contradicted = 0
    for entry in labels.entries:
        drawn = entry.boxes
        entry.incomplete |= any(uses[box.type].left_out == _NO_TYPE for box in drawn or ())
        only_objects = drawn and all(uses[box.type].left_out == _NO_FINDING for box in drawn)
        looked_at = (
            drawn is not None and (labels.exhaustive or not drawn) and (drawn_together or not only_objects)
        )
        complete = not entry.incomplete and (looked_at or unmarked_negative)
        for box in drawn or ():
            if (why := uses[box.type].left_out) and not (uses[box.type].organ and box in entry.outlines):
                left_out[why][box.type] += 1
        _divide(entry, uses, kept, names)
        if not entry.boxes:
            clear = complete and (marks_lesions or (unmarked_negative and not findings))
            clear = clear and (drawn == [] or entry.pneumonia != "1")
            stated = entry.lesion_free and not entry.incomplete
            entry.boxes = (
                [] if stated or (clear and (unmarked_negative or entry.lesion_free is None)) else None
            )
        contradicted += _set_findings(
            entry, findings, absent=complete and (unmarked_negative or not labels.states_findings)
        )
    for why, types in left_out.items():
        labels.note(types.total(), why.format(", ".join(sorted(types)[:20])))
    own = sorted(
        kind
        for kind in counts
        if roles[kind] is Marks.OTHER and uses[kind].finding and kind.lower() not in names
    )
    if own and not labels.other_diseases:
        labels.notes.append(
            f"types taken as findings of your own: {', '.join(own[:20])}. "
            f"If one is pneumonia's, say so, as with `rename={own[0]}=opacity`"
        )
    labels.note(contradicted, "findings that are boxed although their column says 0, taken as present")


def _types_drawn(labels: Labels) -> set[str]:
    return {box.type for entry in labels.entries for box in (*(entry.boxes or ()), *entry.finding_boxes)}


def _split_types(entry: LabelledFilm, renamed: Collection[str]) -> None:
    """A box of the type `effusion|atelectasis`, as VIA's check boxes give, is one of each."""
    for box in [box for box in entry.boxes or () if "|" in box.type and box.type.lower() not in renamed]:
        kinds = [*filter(None, map(str.strip, box.type.split("|")))]
        if entry.boxes and Marks.FINDING in map(marks, kinds):
            entry.boxes.remove(box)
            for kind in kinds:
                entry.mark(box._replace(type=kind), entry.outlines.get(box))


def _roles(labels: Labels) -> dict[str, Marks]:
    """A type whose name tells nothing is pneumonia's only if the source marks nothing else."""
    roles = {kind: marks(kind) for kind in {*labels.types, *_types_drawn(labels)} - {UNTYPED}}
    named = {Marks.FINDING, Marks.OTHER} & {*roles.values()}
    unnamed = [kind for kind, role in roles.items() if role is Marks.UNNAMED]
    roles |= dict.fromkeys(unnamed, Marks.OTHER if named or len(unnamed) > 1 else Marks.PNEUMONIA)
    declared = [kind for kind in labels.lesion_types if marks(kind) in (Marks.UNNAMED, Marks.OTHER)]
    return (
        roles | dict.fromkeys(declared, Marks.PNEUMONIA) | dict.fromkeys(labels.finding_types, Marks.FINDING)
    )


def _use(kind: str, role: Marks, labels: Labels, kept: set[str], names: Mapping[str, str]) -> _Use:
    name = names.get(kind.lower())
    if name is None and (role is Marks.PNEUMONIA or (role is Marks.OTHER and not labels.other_diseases)):
        name = names.get("*")
    asked = "all" in kept or kind.lower() in kept
    if name and marks(name) not in (Marks.UNNAMED, Marks.OTHER):
        role = marks(name)
    elif name and role is not Marks.PNEUMONIA:
        role = Marks.OTHER
    if role is Marks.NOTHING:
        return _Use(left_out=_NO_LESION)
    organ = organ_of(name or kind) if role is Marks.ANATOMY else None
    if role in (Marks.ANATOMY, Marks.OBJECT) and not asked:
        return _Use(organ=organ, left_out=_NO_FINDING)
    if kept and not asked:
        return _Use(left_out=_NOT_KEPT)
    if role is not Marks.PNEUMONIA:
        return _Use(finding=finding_of(name or labels.finding_types.get(kind, kind)), organ=organ)
    # A set of many findings, such as NIH's, means by a consolidation both that finding and an opacity.
    also = labels.other_diseases and finding_of(kind) in FINDINGS and finding_of(kind) != PNEUMONIA
    return _Use(name or kind, finding_of(kind) if also else None)


def _divide(entry: LabelledFilm, uses: Mapping[str, _Use], kept: set[str], names: Mapping[str, str]) -> None:
    """A finding gets a mask only if all its boxes are outlined."""
    entry.finding_boxes = [
        box._replace(type=finding_of(names.get(box.type.lower(), box.type)))
        for box in entry.finding_boxes
        if not kept or kept & {"all", box.type.lower()}
    ]
    shapes: dict[str, list[Outline | None]] = defaultdict(list)
    drawn, entry.boxes = entry.boxes or [], []
    for box in drawn:
        use, outline = uses[box.type], entry.outlines.get(box)
        if use.lesion:
            entry.boxes.append(box._replace(type=use.lesion))
            shapes[OPACITY].append(outline)
        if use.finding:
            entry.finding_boxes.append(box._replace(type=use.finding))
        if mask := use.organ if use.organ and outline else use.finding:
            shapes[mask].append(outline)
    if not entry.incomplete:
        entry.masks |= {
            mask_column(mask): [*filter(None, each)] for mask, each in shapes.items() if all(each)
        }


def _set_findings(entry: LabelledFilm, findings: Collection[str], *, absent: bool) -> int:
    """A person's box says that a finding is present. Count the cells that said otherwise."""
    if not findings:
        return 0
    columns = {meaning_of(column): column for column in entry.cells}
    contradicted = 0
    for name in sorted(findings):
        origins = {box.origin for box in entry.finding_boxes if box.type == name}
        column = columns.get(name, name)
        with suppress(ValueError):  # a column of the user's own, such as the side, stays as it is
            cell = entry.cells.get(column)
            stated = presence("" if cell is None else str(cell))
            if origins - {"model"}:
                contradicted += stated is False
                entry.cells[column] = 1
            elif stated is None:
                entry.cells[column] = 0 if absent and not origins else None
    return contradicted
