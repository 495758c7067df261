"""The measurement report, TID 1500."""

from collections.abc import Iterator
from typing import Any

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.coding import Code

from hilum.reading import wording
from hilum.reading.reading import Lesion, Reading, Severity
from hilum.report import RESEARCH_ONLY
from hilum.report.dicom import concepts
from hilum.report.dicom.origin import Origin, derived_uid, software_version
from hilum.report.dicom.presentation import outline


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

    def about(name: str) -> dict[str, Any]:
        tracking = sr.TrackingIdentifier(origin.uid(name.lower()), name)
        return {"tracking_identifier": tracking, "algorithm_id": algorithm}

    def of_film(name: str, items: dict[str, Any]) -> sr.MeasurementsAndQualitativeEvaluations:
        images = [sr.SourceImageForMeasurementGroup(*image)] if has_image else None
        return sr.MeasurementsAndQualitativeEvaluations(source_images=images, **about(name), **items)

    yield of_film("Film", _decision(reading))
    for head, likeliest in wording.likeliest(reading).items():
        yield of_film(wording.head_name(head), _classes(head, likeliest, (reading.classes or {})[head]))
    if reading.severity:
        yield of_film("Severity", {"measurements": list(_severity(reading.severity))})
    for number, lesion in enumerate(reading.lesions or (), 1):
        if not has_image:
            yield of_film(f"Lesion {number}", _lesion(lesion))
            continue
        region = sr.ImageRegion("POLYLINE", outline(lesion), sr.SourceImageForRegion(*image))
        yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            referenced_region=region, **about(f"Lesion {number}"), **_lesion(lesion)
        )


def _decision(reading: Reading) -> dict[str, Any]:
    """Pneumonia is the question and not the group's finding, lest a negative be taken for a positive."""
    evaluations = [sr.QualitativeEvaluation(concepts.SUMMARY, concepts.STATUSES[reading.status])]
    measurements = []
    if pneumonia := reading.pneumonia:
        measurements.append(_percent(concepts.PROBABILITY, pneumonia.probability))
        if pneumonia.threshold is not None:
            measurements.append(_percent(concepts.THRESHOLD, pneumonia.threshold))
        if pneumonia.decision:
            decision = concepts.DECISIONS[pneumonia.decision]
            evaluations.append(sr.QualitativeEvaluation(concepts.PNEUMONIA, decision))
    return {"measurements": measurements, "qualitative_evaluations": evaluations}


def _classes(head: str, likeliest: str, probabilities: dict[str, float]) -> dict[str, Any]:
    question = concepts.private(head, wording.head_name(head))
    answer = concepts.private(f"{head}={likeliest}", wording.class_name(likeliest))
    return {
        "qualitative_evaluations": [sr.QualitativeEvaluation(question, answer)],
        "measurements": [
            _percent(concepts.private(f"p:{head}={name}", f"Probability of {wording.class_name(name)}"), each)
            for name, each in probabilities.items()
        ],
    }


def _severity(severity: Severity) -> Iterator[sr.Measurement]:
    if severity.extent is not None:
        yield sr.Measurement(concepts.EXTENT, severity.extent, concepts.OUT_OF_EIGHT)
    shares = ("both", severity.involved), *(severity.lungs or {}).items(), *(severity.zones or {}).items()
    for part, share in shares:
        side, _, zone = part.partition("_")
        if share is not None:
            yield _percent(concepts.INVOLVED, share, finding_sites=[_site(side, zone)])


def _lesion(lesion: Lesion) -> dict[str, Any]:
    name = wording.class_name(lesion.type)
    sizes = zip((concepts.WIDTH, concepts.HEIGHT), lesion.size_mm or (), strict=False)
    return {
        "finding_type": concepts.LESION_TYPES.get(name.lower().replace("-", " "))
        or concepts.private(lesion.type, name),
        "finding_sites": [_site(lesion.side, lesion.zone, lesion.place)],
        "measurements": [
            _percent(concepts.CERTAINTY, lesion.score),
            *(sr.Measurement(side, mm, concepts.MILLIMETRE) for side, mm in sizes),
        ],
    }


def _site(side: str | None, zone: str | None, place: str | None = None) -> sr.FindingSite:
    return sr.FindingSite(
        concepts.ZONES.get(zone or "", concepts.LUNG),
        concepts.SIDES.get(side or ""),
        concepts.PLACES.get(place or ""),
    )


def _percent(name: Code, share: float, **options: Any) -> sr.Measurement:
    return sr.Measurement(name, round(100 * share, 4), concepts.PERCENT, **options)


def _in_words(reading: Reading) -> sr.ContainerContentItem:
    impression = wording.findings(reading)
    if reading.status == "ok":
        impression = f"{wording.verdict(reading).capitalize()}. {impression}".strip()
    texts = [(concepts.IMPRESSION, impression)]
    if reading.pneumonia and reading.pneumonia.doubt:
        texts.append((concepts.COMMENT, f"Why uncertain: {reading.pneumonia.doubt}"))
    if reading.corrections:
        texts.append((concepts.COMMENT, f"Set right before reading: {'; '.join(reading.corrections)}"))
    container = sr.ContainerContentItem(concepts.EVALUATIONS, False, relationship_type="CONTAINS")
    container.ContentSequence = sr.ContentSequence(
        [
            sr.TextContentItem(name, _ascii(text), "CONTAINS")
            for name, text in (*texts, (concepts.COMMENT, RESEARCH_ONLY))
        ]
    )
    return container


def _ascii(text: str) -> str:
    """hilum's own sentences must fit any character set that a film brings."""
    return text.replace("°", " degrees").replace("×", "x").encode("ascii", "replace").decode()
