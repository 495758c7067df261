"""The measurement report, TID 1500."""

from collections.abc import Iterator
from typing import Any

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.coding import Code

from hilum.reading import wording
from hilum.reading.overlay import labelled_lesions
from hilum.reading.reading import Lesion, Measurements, Reading, Severity
from hilum.report.dicom import concepts
from hilum.report.dicom.origin import Origin, derived_uid, software_version
from hilum.report.dicom.presentation import outline
from hilum.vocabulary import PNEUMONIA


def report(origin: Origin, reading: Reading, has_image: bool) -> Dataset:
    """The findings, or why there are none. `has_image` says that there is an image to refer to."""
    root = content(origin, reading, has_image)
    items = list(root.ContentSequence)
    del root.ContentSequence[1:]  # highdicom would copy the tree and search it thrice, which is slow
    document = sr.ComprehensiveSR(
        [origin.image],
        root,
        is_complete=True,
        coding_schemes=[CodingSchemeIdentificationItem(concepts.PRIVATE_SCHEME, name="hilum")],
        **origin.instance("report"),
    )
    document.ContentSequence = items
    if not has_image:
        del document.CurrentRequestedProcedureEvidenceSequence
    return document


def content(origin: Origin, reading: Reading, has_image: bool) -> Dataset:
    """The root of the report's tree."""
    device = sr.DeviceObserverIdentifyingAttributes(
        derived_uid(origin.model), name="hilum", model_name=origin.model
    )
    observer = sr.ObserverContext(sr.CodedConcept.from_code(concepts.DEVICE), device)
    (root,) = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=observer),
        concepts.RADIOGRAPHY,
        list(_groups(origin, reading, has_image)),
    )
    root.ContentSequence.append(_in_words(reading))
    return root


def _groups(origin: Origin, reading: Reading, has_image: bool) -> Iterator[Any]:
    image = origin.sop_class, origin.image.SOPInstanceUID
    has_image &= image[1].is_valid  # DCMTK reads no tree with a malformed UID; the evidence still names it
    algorithm = sr.AlgorithmIdentification("hilum", software_version(), [f"model={origin.model}"])

    def about(name: str, *place: float) -> dict[str, Any]:
        tracking = sr.TrackingIdentifier(origin.uid(name.lower(), *map(str, place)), name)
        return {"tracking_identifier": tracking, "algorithm_id": algorithm}

    def of_film(name: str, items: dict[str, Any]) -> sr.MeasurementsAndQualitativeEvaluations:
        images = [sr.SourceImageForMeasurementGroup(*image)] if has_image else None
        return sr.MeasurementsAndQualitativeEvaluations(source_images=images, **about(name), **items)

    yield of_film("Film", _film(reading))
    named = wording.named_classes(reading)
    for head, probabilities in (reading.classes or {}).items():
        yield of_film(wording.head_name(head), _classes(head, named.get(head), probabilities))
    if reading.severity:
        yield of_film("Severity", {"measurements": list(_severity(reading.severity))})
    for name in reading.found() | reading.decided():
        yield of_film(wording.capitalised(reading.spec(name).label), _finding(reading, name))
    if reading.measurements and reading.measurements.ctr is not None:
        yield of_film(concepts.CTR.meaning, {"measurements": [_ratio(reading.measurements)]})
    for number, (name, lesion, _) in enumerate(labelled_lesions(reading), 1):
        items = _lesion(reading, name, lesion)
        if not has_image:
            yield of_film(f"Lesion {number}", items)
            continue
        region = sr.ImageRegion("POLYLINE", outline(lesion), sr.SourceImageForRegion(*image))
        yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            referenced_region=region, **about(f"Lesion {number}", *lesion.box), **items
        )


def _film(reading: Reading) -> dict[str, Any]:
    """The status, the priority and what was looked for. As in a reading, pneumonia is repeated here."""
    answers = [(concepts.SUMMARY, concepts.STATUSES[reading.status])]
    if priority := reading.priority:
        answers.append((concepts.PRIORITY, concepts.private(f"priority={priority}", priority.capitalize())))
    answers += [(concepts.LOOKED_FOR, concepts.of_finding(reading.spec(name))) for name in reading.decided()]
    items = _finding(reading, PNEUMONIA) if PNEUMONIA in reading.decided() else {}
    evaluations = [sr.QualitativeEvaluation(*each) for each in answers]
    return items | {"qualitative_evaluations": evaluations + items.get("qualitative_evaluations", [])}


def _finding(reading: Reading, name: str) -> dict[str, Any]:
    """The finding is the question and not the group's finding, lest a negative be taken for a positive."""
    finding = reading.findings[name]
    numbers = (concepts.PROBABILITY, finding.probability), (concepts.THRESHOLD, finding.threshold)
    answer = concepts.of_finding(reading.spec(name)), concepts.DECISIONS[str(finding.decision)]
    return {
        "measurements": [_percent(concept, share) for concept, share in numbers if share is not None],
        "qualitative_evaluations": [sr.QualitativeEvaluation(*answer)],
    }


def _classes(head: str, named: str | None, probabilities: dict[str, float]) -> dict[str, Any]:
    question = concepts.private(head, wording.head_name(head))
    answers = [concepts.private(f"{head}={named}", wording.class_name(named))] if named else []
    return {
        "qualitative_evaluations": [sr.QualitativeEvaluation(question, answer) for answer in answers],
        "measurements": [
            _percent(concepts.private(f"p:{head}={name}", f"Probability of {wording.class_name(name)}"), each)
            for name, each in probabilities.items()
        ],
    }


def _ratio(measured: Measurements) -> sr.Measurement:
    method = concepts.CTR_ON_AP if measured.ctr_magnified else None
    return sr.Measurement(concepts.CTR, measured.ctr or 0, concepts.RATIO, method=method)


def _severity(severity: Severity) -> Iterator[sr.Measurement]:
    if severity.extent is not None:
        yield sr.Measurement(concepts.EXTENT, severity.extent, concepts.OUT_OF_EIGHT)
    shares = ("both", severity.involved), *(severity.lungs or {}).items(), *(severity.zones or {}).items()
    for part, share in shares:
        side, _, zone = part.partition("_")
        if share is not None:
            yield _percent(concepts.INVOLVED, share, finding_sites=[_site(side, zone)])


def _lesion(reading: Reading, name: str, lesion: Lesion) -> dict[str, Any]:
    """A pneumonia's lesion is coded by its type, and any other by its finding."""
    spec = reading.spec(name)
    kind = finding = concepts.of_finding(spec)
    if name == PNEUMONIA:
        words = wording.class_name(lesion.type)
        kind = concepts.LESION_TYPES.get(words.lower().replace("-", " ")) or concepts.private(
            lesion.type, words
        )
    sizes = zip((concepts.WIDTH, concepts.HEIGHT), lesion.size_mm or (), strict=False)
    method = concepts.SIZES_AT[reading.sizes_at or "detector"]
    region = concepts.LUNG if spec.region == "lungs" else concepts.CHEST
    return {
        "finding_type": kind,
        "finding_sites": [_site(lesion.side, lesion.zone, lesion.place, region)],
        "measurements": [
            _percent(concepts.CERTAINTY, lesion.score),
            *(sr.Measurement(side, mm, concepts.MILLIMETRE, method=method) for side, mm in sizes),
        ],
        "qualitative_evaluations": [sr.QualitativeEvaluation(concepts.LESION_OF, finding)],
    }


def _site(
    side: str | None, zone: str | None, place: str | None = None, region: Code = concepts.LUNG
) -> sr.FindingSite:
    return sr.FindingSite(
        concepts.ZONES.get(zone or "", region),
        concepts.SIDES.get(side or ""),
        concepts.PLACES.get(place or ""),
    )


def _percent(name: Code, share: float, **options: Any) -> sr.Measurement:
    return sr.Measurement(name, round(100 * share, 4), concepts.PERCENT, **options)


def _in_words(reading: Reading) -> sr.ContainerContentItem:
    impression = wording.findings(reading)
    if reading.status == "ok":
        impression = f"{wording.headline(reading)}. {impression}".strip()
    texts = [(concepts.IMPRESSION, impression)]
    for name, finding in reading.found().items():
        if finding.doubt:
            texts.append((concepts.COMMENT, f"Why {reading.spec(name).label} is uncertain: {finding.doubt}"))
    if reading.corrections:
        texts.append((concepts.COMMENT, f"Set right before reading: {'; '.join(reading.corrections)}"))
    container = sr.ContainerContentItem(concepts.EVALUATIONS, False, relationship_type="CONTAINS")
    container.ContentSequence = sr.ContentSequence(
        [
            sr.TextContentItem(name, _without_symbols(text), "CONTAINS")
            for name, text in (*texts, (concepts.COMMENT, wording.RESEARCH_ONLY))
        ]
    )
    return container


def _without_symbols(text: str) -> str:
    """hilum's own sentences should fit any character set that a film brings."""
    return text.replace("°", " degrees").replace("×", "x")
