"""A Segmentation of the lungs and the opacity, pixel for pixel on the film."""

import math
from collections.abc import Iterable

import highdicom as hd
import numpy as np
from pydicom import Dataset

from hilum.reading.overlay import LUNGS, OPACITY
from hilum.reading.reading import Reading
from hilum.report.dicom import concepts
from hilum.report.dicom.header import text_of
from hilum.report.dicom.origin import Origin

_SEGMENTS = {
    "lungs": (concepts.ANATOMY, concepts.LUNG, LUNGS),
    "opacity": (concepts.ABNORMALITY, concepts.OPACITY, OPACITY),
}


def segmentation(origin: Origin, reading: Reading) -> Dataset:
    """A frame for each mask, even an empty one. It refers to the film's pixels, and states no geometry."""
    masks = {name: mask for name in _SEGMENTS if (mask := getattr(reading, name)) is not None}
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
        segments(origin, masks),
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


def segments(origin: Origin, names: Iterable[str]) -> list[hd.seg.SegmentDescription]:
    algorithm = hd.AlgorithmIdentificationSequence("hilum", concepts.ARTIFICIAL_INTELLIGENCE, origin.model)
    return [
        hd.seg.SegmentDescription(
            number,
            name.capitalize(),
            *_SEGMENTS[name][:2],
            algorithm_type="AUTOMATIC",
            algorithm_identification=algorithm,
            tracking_id=name.capitalize(),
            tracking_uid=origin.uid(name),
            display_color=hd.color.CIELabColor.from_rgb(*_SEGMENTS[name][2]),
        )
        for number, name in enumerate(names, 1)
    ]


def _set_frames(result: Dataset, frames: list[np.ndarray]) -> None:
    """The frames' bits follow each other without a gap, the first in a byte's lowest place."""
    packed = [np.packbits(frame, bitorder="little") for frame in frames]
    run = sum(int.from_bytes(each.data, "little") << n * frames[0].size for n, each in enumerate(packed))
    words = math.ceil(len(frames) * frames[0].size / 16)
    result.Rows, result.Columns = frames[0].shape
    result.PixelData = run.to_bytes(2 * words, "little")
    result.SegmentsOverlap = "YES" if len(frames) > 1 and (packed[0] & packed[1]).any() else "NO"
