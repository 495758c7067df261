"""A presentation state: the boxes on the film's own pixels, which it shows upright and bone bright."""

from functools import cache
from typing import Any

import highdicom as hd
import numpy as np
from PIL import ImageCms
from pydicom import Dataset

from hilum.film.formats.dicom.header import code, number, numbers
from hilum.reading.overlay import BOXES, lesion_label, turns_to_upright, was_mirrored
from hilum.reading.reading import Lesion, Reading
from hilum.reading.wording import verdict
from hilum.report.dicom.header import value_of
from hilum.report.dicom.origin import Origin, label

_LAYER = "HILUM"


def presentation_state(origin: Origin, reading: Reading) -> Dataset:
    lesions = reading.lesions or ()
    layer = hd.pr.GraphicLayer(_LAYER, 1, "Findings", hd.color.CIELabColor.from_rgb(*BOXES))
    notice = hd.pr.TextObject(
        f"hilum: {verdict(reading)}. For research only.",
        "DISPLAY",
        bounding_box=(0.02, 0.95, 0.98, 0.99),
        text_justification="LEFT",
    )
    names = [
        hd.pr.TextObject(
            label(lesion_label(number, lesion)),
            "PIXEL",
            anchor_point=tuple(outline(lesion)[0]),
            anchor_point_visible=False,
        )
        for number, lesion in enumerate(lesions, 1)
    ]
    boxes = [hd.pr.GraphicObject("POLYLINE", outline(lesion), "PIXEL") for lesion in lesions]
    arguments: dict[str, Any] = origin.instance("presentation") | {
        "referenced_images": [origin.image],
        "content_label": "HILUM_RESEARCH",
        "content_description": "Lesions found by a model. For research only.",
        "graphic_layers": [layer],
        "graphic_annotations": [
            hd.pr.GraphicAnnotation(
                [origin.image], layer, graphic_objects=boxes, text_objects=[*names, notice]
            )
        ],
    }
    state: Dataset
    if origin.image.SamplesPerPixel == 1:
        state = hd.pr.GrayscaleSoftcopyPresentationState(**arguments)
        _set_greys(state, origin.header if origin.stored else Dataset(), reading)
    else:
        state = hd.pr.ColorSoftcopyPresentationState(icc_profile=_srgb(), **arguments)
    state.BodyPartExamined = "CHEST"
    _set_area(state, reading)
    return state


def outline(lesion: Lesion) -> np.ndarray:
    """A box as a closed line of `(column, row)`. DICOM, like hilum, counts from the first pixel's corner."""
    x0, y0, x1, y1 = lesion.box
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], float).clip(0)


@cache
def _srgb() -> bytes:
    """DICOM wants the profile of an input device, which differs from a monitor's only in its class."""
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes().replace(b"mntr", b"scnr", 1)


def _set_greys(state: Dataset, header: Dataset, reading: Reading) -> None:
    """A viewer takes the whole greyscale pipeline from the state, and none of it from the film."""
    if table := _first_table(header, "ModalityLUTSequence"):
        table.ModalityLUTType = "US"
        state.ModalityLUTSequence = [table]
    elif numbers(header, "RescaleSlope") or numbers(header, "RescaleIntercept"):
        state.RescaleSlope = _decimal(number(header, "RescaleSlope", 1) or 1)
        state.RescaleIntercept = _decimal(number(header, "RescaleIntercept", 0))
        state.RescaleType = "US"
    if voi := _voi(header):
        state.SoftcopyVOILUTSequence = [voi]
    negative = "inverted from a negative" in (reading.corrections or ())
    inverse = code(header, "PhotometricInterpretation") == "MONOCHROME1"
    inverse |= code(header, "PresentationLUTShape") == "INVERSE"
    state.PresentationLUTShape = "INVERSE" if inverse != negative else "IDENTITY"


def _voi(header: Dataset) -> Dataset:
    """The film's first table or window: a state may hold only one."""
    voi = Dataset()
    if table := _first_table(header, "VOILUTSequence"):
        voi.VOILUTSequence = [table]
    elif numbers(header, "WindowCenter") and number(header, "WindowWidth", 0) >= 1:
        voi.WindowCenter = _decimal(number(header, "WindowCenter", 0))
        voi.WindowWidth = _decimal(number(header, "WindowWidth", 0))
        if (function := code(header, "VOILUTFunction")) in ("SIGMOID", "LINEAR_EXACT"):
            voi.VOILUTFunction = function
    return voi


def _first_table(header: Dataset, keyword: str) -> Dataset | None:
    for item in value_of(header, keyword) or ():
        descriptor, data = numbers(item, "LUTDescriptor"), value_of(item, "LUTData")
        if len(descriptor) == 3 and data:
            word = "<u2" if header.original_encoding[1] else ">u2"
            entries = np.frombuffer(data, word) if isinstance(data, bytes) else np.array(data)
            table = Dataset()
            table.add_new("LUTDescriptor", "SS" if descriptor[1] < 0 else "US", [*map(int, descriptor)])
            table.add_new("LUTData", "OW", entries.astype("<u2").tobytes())
            return table
    return None


def _decimal(value: float) -> str:
    return f"{value:.9g}"


def _set_area(state: Dataset, reading: Reading) -> None:
    """The displayed area names the stored pixels that lie top left and bottom right after turn and flip."""
    area = state.DisplayedAreaSelectionSequence[0]
    if reading.film and (spacing := reading.film.spacing) and spacing[0] != spacing[1]:
        area.PresentationPixelAspectRatio = [round(10_000 * mm) for mm in spacing]
    turns, mirrored = turns_to_upright(reading) % 4, was_mirrored(reading)
    if turns or mirrored:
        state.ImageRotation, state.ImageHorizontalFlip = -90 * turns % 360, "Y" if mirrored else "N"
    width, height = area.DisplayedAreaBottomRightHandCorner
    clockwise = [[1, 1], [width, 1], [width, height], [1, height]]
    first = (turns + mirrored) % 4
    area.DisplayedAreaTopLeftHandCorner = clockwise[first]
    area.DisplayedAreaBottomRightHandCorner = clockwise[first - 2]
