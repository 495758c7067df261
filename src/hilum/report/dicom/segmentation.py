"""A Segmentation of every mask, pixel for pixel on the film."""

import math
from typing import NamedTuple

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code

from hilum.reading.colours import colour
from hilum.reading.reading import Reading
from hilum.reading.wording import capitalised
from hilum.report.dicom import concepts
from hilum.report.dicom.header import text_of
from hilum.report.dicom.origin import Origin, label
from hilum.vocabulary import LUNGS, OPACITY, anatomy_spec


class _Segment(NamedTuple):
    label: str
    category: Code
    type: Code


def shown_masks(reading: Reading) -> dict[str, np.ndarray]:
    """The lungs, the opacity, and then the others by name; but none of a finding that has no decision."""
    undecided = {
        reading.spec(name).mask
        for name, finding in reading.findings.items()
        if finding.probability is not None and not finding.decision
    }
    names = sorted(
        {*reading.mask_arrays} - undecided, key=lambda name: (name != LUNGS, name != OPACITY, name)
    )
    return {name: reading.mask_arrays[name] for name in names}


def segmentation(origin: Origin, reading: Reading) -> Dataset:
    """A frame for each mask, even an empty one. It refers to the film's pixels, and states no geometry."""
    masks = shown_masks(reading)
    # highdicom lays out the object for a film of one pixel: its checks of whole masks are slow.
    image = Dataset(origin.image)
    for keyword in ("Rows", "Columns"):
        image.add_new(keyword, "US", 1)
    lossy = origin.stored and text_of(origin.header, "LossyImageCompression") == "01"
    image.LossyImageCompression = "01" if lossy else "00"
    result = hd.seg.Segmentation(
        [image],
        np.ones((1, 1, 1, len(masks)), np.uint8),
        "BINARY",
        segments(origin, reading),
        omit_empty_frames=False,
        content_label="HILUM_RESEARCH",
        content_description="Masks made by a model. For research only.",
        **origin.instance("segmentation"),
    )
    _set_frames(result, list(masks.values()))
    result.PatientOrientation = None
    for item in (*result.DimensionOrganizationSequence, *result.DimensionIndexSequence):
        item.DimensionOrganizationUID = origin.uid("dimensions")
    return result


def segments(origin: Origin, reading: Reading) -> list[hd.seg.SegmentDescription]:
    algorithm = hd.AlgorithmIdentificationSequence("hilum", concepts.ARTIFICIAL_INTELLIGENCE, origin.model)
    described = {name: _segment(reading, name) for name in shown_masks(reading)}
    return [
        hd.seg.SegmentDescription(
            number,
            *segment,
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
            tracking_id=segment.label,
            tracking_uid=origin.uid(segment.label.lower()),
            display_color=hd.color.CIELabColor.from_rgb(*colour(name)),
        )
        for number, (name, segment) in enumerate(described.items(), 1)
    ]


def _segment(reading: Reading, mask: str) -> _Segment:
    if mask == OPACITY:
        return _Segment("Opacity", concepts.ABNORMALITY, concepts.OPACITY)
    if mask in reading.findings:
        spec = reading.spec(mask)
        return _Segment(label(capitalised(spec.label)), concepts.ABNORMALITY, concepts.of_finding(spec))
    return _Segment(label(capitalised(anatomy_spec(mask).label)), concepts.ANATOMY, concepts.of_anatomy(mask))


def _set_frames(result: Dataset, frames: list[np.ndarray]) -> None:
    """The frames' bits follow each other without a gap, the first in a byte's lowest place."""
    packed = [np.packbits(frame, bitorder="little") for frame in frames]
    run = sum(int.from_bytes(each.data, "little") << n * frames[0].size for n, each in enumerate(packed))
    words = math.ceil(len(frames) * frames[0].size / 16)
    result.Rows, result.Columns = frames[0].shape
    result.PixelData = run.to_bytes(2 * words, "little")
    earlier = np.bitwise_or.accumulate(packed)[:-1]
    result.SegmentsOverlap = "YES" if (earlier & np.array(packed)[1:]).any() else "NO"
