"""A reading as the viewer shows it: in the report's words and colours, with every number already rounded."""

from pydantic import BaseModel

from hilum.reading import Reading, wording
from hilum.reading.colours import css_colour
from hilum.reading.overlay import labelled_lesions
from hilum.reading.reading import Corners, Decision
from hilum.service.stored_film import percent_of
from hilum.vocabulary import OPACITY, PNEUMONIA, Priority, anatomy_spec


class Share(BaseModel):
    share: float
    percent: str


class ShownFinding(BaseModel):
    """A finding that was looked for. Those that `lead` are put first, and the others on request."""

    name: str
    label: str
    decision: Decision | None
    priority: Priority
    lead: bool
    probability: Share | None
    threshold: Share | None
    description: str
    doubt: str | None


class ShownLesion(BaseModel):
    """Lesions are numbered from 1 in this order, as on the overlay."""

    name: str
    colour: str
    box: Corners
    score: str
    site: str
    particulars: list[str]


class ShownMask(BaseModel):
    """`name` is its key among the film's outlines."""

    name: str
    label: str
    colour: str
    organ: bool


class Head(BaseModel):
    """A class head. The grade is left out unless the reading names an appearance."""

    name: str
    likeliest: str
    probabilities: dict[str, float]
    percents: dict[str, str]


class Words(BaseModel):
    """A reading in the words that people are shown.

    `findings` is a paragraph, and `sites` are those of its lesions. `zones` is given where there is an
    opacity to measure.
    """

    findings: str
    appearance: str
    ratio: str
    ctr: str | None
    decided: list[ShownFinding]
    lesions: list[ShownLesion]
    sites: list[str]
    masks: list[ShownMask]
    zones: dict[str, Share] | None
    heads: list[Head]
    heat: str | None


def words_of(reading: Reading) -> Words:
    ctr = reading.measurements.ctr if reading.measurements else None
    return Words(
        findings=wording.findings(reading),
        appearance=wording.appearance(reading),
        ratio=wording.ratio(reading),
        ctr=None if ctr is None else f"{ctr:.2f}",
        decided=_findings(reading),
        lesions=_lesions(reading),
        sites=list(map(wording.site, reading.lesions or ())),
        masks=_masks(reading),
        zones=_zones(reading),
        heads=_heads(reading),
        heat=_heat(reading),
    )


def _share(share: float) -> Share:
    return Share(share=share, percent=wording.percent(share))


def _findings(reading: Reading) -> list[ShownFinding]:
    leading = wording.shown_findings(reading)
    return [
        ShownFinding(
            name=name,
            label=reading.spec(name).label,
            decision=each.decision,
            priority=reading.priority_of(name),
            lead=name in leading,
            probability=None if each.probability is None else _share(each.probability),
            threshold=None if each.threshold is None else _share(each.threshold),
            description=wording.description(reading, name) if name in leading else "",
            doubt=each.doubt,
        )
        for name, each in (leading | reading.decided()).items()
    ]


def _lesions(reading: Reading) -> list[ShownLesion]:
    return [
        ShownLesion(
            name=wording.lesion_name(reading, finding, lesion),
            colour=css_colour(finding),
            box=lesion.box,
            score=f"{lesion.score:.2f}",
            site=wording.site(lesion),
            particulars=list(filter(None, [lesion.place, wording.size(lesion, reading)])),
        )
        for finding, lesion, _ in labelled_lesions(reading)
    ]


def _masks(reading: Reading) -> list[ShownMask]:
    """The organs, and the masks of findings that were found or that the model only locates."""
    owners = {reading.spec(name).mask: name for name in reading.findings}
    return [
        ShownMask(
            name=mask,
            label=reading.spec(owner).label if owner else anatomy_spec(mask).label,
            colour=css_colour(owner or mask),
            organ=owner is None and mask != OPACITY,
        )
        for mask in reading.masks or ()
        if (owner := owners.get(mask)) is None or _is_drawn(reading, owner)
    ]


def _is_drawn(reading: Reading, finding: str) -> bool:
    return finding in reading.found() or reading.findings[finding].probability is None


def _zones(reading: Reading) -> dict[str, Share] | None:
    if not reading.severity or (PNEUMONIA in reading.findings and not _is_drawn(reading, PNEUMONIA)):
        return None
    return {zone: _share(share) for zone, share in (reading.severity.zones or {}).items()}


def _heads(reading: Reading) -> list[Head]:
    heads = []
    for head, named in wording.named_classes(reading).items():
        shares = {
            wording.class_name(name): share for name, share in (reading.classes or {}).get(head, {}).items()
        }
        percents = {name: wording.percent(share) for name, share in shares.items()}
        likeliest = wording.class_name(named)
        heads.append(
            Head(name=wording.head_name(head), likeliest=likeliest, probabilities=shares, percents=percents)
        )
    return heads


def _heat(reading: Reading) -> str | None:
    if not (explanation := reading.explanation):
        return None
    inside = percent_of(explanation.in_lungs)
    return f"The heat map is that of {explanation.subject}" + (
        f", and {inside} of it lies in the lungs" if inside else ""
    )
