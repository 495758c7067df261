"""A Segmentation of the lungs and the opacity, pixel for pixel on the film."""

import highdicom as hd
import numpy as np
from pydicom import Dataset

from hilum.reading.reading import Reading
from hilum.report.dicom import concepts
from hilum.report.dicom.origin import Origin
from hilum.report.overlay import LUNGS, OPACITY

_SEGMENTS = {
    "lungs": (concepts.ANATOMY, concepts.LUNG, LUNGS),
    "opacity": (concepts.ABNORMALITY, concepts.OPACITY, OPACITY),
}


def segmentation(origin: Origin, reading: Reading) -> Dataset:
    """A frame for each mask, even an empty one. It refers to the film's pixels, and states no geometry."""
    masks = {name: mask for name in _SEGMENTS if (mask := getattr(reading, name)) is not None}
    algorithm = hd.AlgorithmIdentificationSequence("hilum", concepts.ARTIFICIAL_INTELLIGENCE, origin.model)
    segments = [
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
        for number, name in enumerate(masks, 1)
    ]
    result = hd.seg.Segmentation(
        [origin.image],
        np.stack(list(masks.values()), -1)[None],
        "BINARY",
        segments,
        omit_empty_frames=False,
        content_label="HILUM_RESEARCH",
        content_description="Masks made by a model. For research only.",
        **origin.instance("segmentation"),
    )
    result.PatientOrientation = None
    return result
