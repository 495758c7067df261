"""COCO's JSON: boxes, polygons and run-length masks."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hilum.data.box import Box, box_notes, corner_and_size, parse_box
from hilum.data.box_types import UNTYPED
from hilum.data.coco_ids import coco_ids
from hilum.data.columns import split_of
from hilum.data.formats.labels import LabelledFilm, Labels, checking, type_named
from hilum.data.formats.outline import Outline, Runs, polygons, unpack_counts
from hilum.data.formats.picture import Classes, Picture, classes_of, declare_type

_INFO = {"description": "Exported by hilum"}
_TWO_CORNERS, _CORNER_AND_SIZE = 0, 1


def fits(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    return isinstance(document.get("images"), list) and isinstance(document.get("annotations") or [], list)


def read(path: Path, document: dict[str, Any]) -> Labels:
    """Ids are compared as text, because VIA writes them as numbers in one list and as text in another."""
    entries: dict[str, LabelledFilm] = {}
    types, flat = {}, 0
    split = split_of(path)
    labels = Labels(
        "COCO", path.parent.parent if path.parent.name == "annotations" else path.parent, [path], []
    )
    labels.states_findings = document.get("info") == _INFO
    with checking(path, labels) as checks:
        with checks.required("categories"):
            for category in document.get("categories", []):
                types[str(category["id"])] = kind = type_named(category["name"])
                if labels.states_findings:
                    declare_type(labels, kind, is_finding=category.get("supercategory") == "finding")
        for number, image in enumerate(document["images"], 1):
            with checks.required(f"image {number}"):
                if str(image["id"]) in entries:
                    raise ValueError(f"another image has the id {image['id']}")
                entries[str(image["id"])] = _entry(image, split, "annotations" in document)
        for number, annotation in enumerate(document.get("annotations") or [], 1):
            entry = entries.get(str(annotation.get("image_id"))) if isinstance(annotation, dict) else None
            with checks.annotation(f"annotation {number}", entry):
                if entry is None:
                    raise ValueError(f"no image has the id {annotation['image_id']}")
                if not (annotation.get("iscrowd") and (labels.states_findings or entry.boxes is None)):
                    flat += not _mark(annotation, entry, types)
    labels.entries, labels.types = [*entries.values()], [*types.values()]
    labels.note(flat, "annotations without area, or marked to be ignored, left out")
    return labels


def _entry(image: dict[str, Any], split: str | None, annotated: bool) -> LabelledFilm:
    width, height = float(image.get("width") or 0), float(image.get("height") or 0)
    entry = LabelledFilm(
        str(image["file_name"]), {"split": split}, size=(width, height) if min(width, height) > 0 else None
    )
    entry.boxes = [] if annotated and image.get("annotated", True) else None
    entry.lesion_free = bool(image["annotated"]) if "annotated" in image else None
    entry.describe(image.get("attributes", {}))
    return entry


def _mark(annotation: dict[str, Any], entry: LabelledFilm, types: dict[str, str]) -> bool:
    category = annotation.get("category_id")
    if types and category is not None and str(category) not in types:
        raise ValueError(f"no category has the id {category}")
    outline = _outline(annotation.get("segmentation"))
    corners = _corners(annotation, outline)
    if corners[0] == corners[2] or corners[1] == corners[3] or annotation.get("ignore"):
        entry.incomplete = True
        return False
    entry.mark(parse_box([*corners, types.get(str(category)) or UNTYPED, annotation]), outline)
    return True


def _corners(annotation: dict[str, Any], outline: Outline | None) -> tuple[float, float, float, float]:
    """CVAT gives a box before its `rotation`, in degrees about its centre. Detectron2 has a `bbox_mode`."""
    attributes = annotation.get("attributes")
    turns = (fields.get("rotation") for fields in (attributes, annotation) if isinstance(fields, dict))
    angle = math.radians(float(next(filter(None, turns), 0)))
    if outline and (angle or not annotation.get("bbox")):
        return outline.bounds()
    bbox, mode = annotation["bbox"], annotation.get("bbox_mode", _CORNER_AND_SIZE)
    try:
        x, y, width, height = map(float, bbox)
    except (TypeError, ValueError):
        raise ValueError(f"bbox {json.dumps(bbox)[:60]} is not four numbers") from None
    if not math.isfinite(x + y + width + height):
        raise ValueError(f"bbox {bbox} holds a value that is not a finite number")
    if mode == _TWO_CORNERS:
        width, height = width - x, height - y
    elif mode != _CORNER_AND_SIZE:
        raise ValueError(f"bbox_mode {mode} is not one that hilum reads")
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    across, down = width * cos + height * sin, width * sin + height * cos
    x, y = x + (width - across) / 2, y + (height - down) / 2
    return x, y, x + across, y + down


def _outline(segmentation: Any) -> Outline | None:
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        (height, width), counts = segmentation["size"], segmentation["counts"]
        return Runs(width, height, unpack_counts(counts) if isinstance(counts, str) else counts)
    shape = polygons(segmentation if isinstance(segmentation[0], list) else [segmentation])
    return None if shape is None or shape.is_rectangle() else shape


def document(pictures: Sequence[Picture]) -> dict[str, Any]:
    """The COCO annotations of these films; an image's `attributes` are its other labels."""
    classes = classes_of(pictures)
    ids = {name: coco_ids("", name)[1] for name in classes}
    images = [_image(picture) for picture in pictures]
    annotations = (
        {"image_id": image["id"], **annotation}
        for image, picture in zip(images, pictures, strict=True)
        for annotation in _annotations(picture, classes, ids)
    )
    return {
        "info": _INFO,
        "licenses": [],
        "categories": [
            {"id": ids[name], "name": name, "supercategory": "finding" if classes[name] else "lesion"}
            for name in sorted(ids, key=ids.__getitem__)
        ],
        "images": images,
        "annotations": [{"id": id_, **annotation} for id_, annotation in enumerate(annotations, 1)],
    }


def _image(picture: Picture) -> dict[str, Any]:
    return {
        "id": coco_ids(picture.key)[0],
        "file_name": picture.name,
        "width": picture.size[0],
        "height": picture.size[1],
        "annotated": picture.boxes is not None,
        "attributes": picture.attributes,
    }


def _annotations(picture: Picture, classes: Classes, ids: dict[str, int]) -> Iterator[dict[str, Any]]:
    """Where a class's boxes are unknown, a crowd region covers the film, which COCO's scoring ignores."""
    crowds = [Box(0, 0, *picture.size, name) for name in picture.unknown(classes)]
    for crowd, boxes in enumerate([picture.drawn(classes), crowds]):
        for box in boxes:
            bbox = corner_and_size(box)
            shape = {"bbox": bbox, "area": round(bbox[2] * bbox[3], 3), "iscrowd": crowd}
            yield {"category_id": ids[box.type], **shape, **box_notes(box)}
