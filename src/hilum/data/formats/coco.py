"""COCO's JSON: boxes, polygons and run-length masks."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hilum.data.box import Box, box_notes, corner_and_size, parse_box
from hilum.data.coco_ids import coco_ids
from hilum.data.columns import split_of
from hilum.data.formats.labels import Entry, Labels, checking, type_named
from hilum.data.formats.outline import Outline, Runs, polygons, unpack_counts
from hilum.data.formats.picture import Picture


def fits(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    return isinstance(document.get("images"), list) and isinstance(document.get("annotations") or [], list)


def read(path: Path, document: dict[str, Any]) -> Labels:
    """Ids are compared as text, because VIA writes them as numbers in one list and as text in another."""
    entries: dict[str, Entry] = {}
    types, flat = {}, 0
    split = split_of(path)
    with checking(path) as at:
        with at("categories"):
            types = {str(item["id"]): type_named(item["name"]) for item in document.get("categories", [])}
        for number, image in enumerate(document["images"], 1):
            with at(f"image {number}"):
                if str(image["id"]) in entries:
                    raise ValueError(f"another image has the id {image['id']}")
                entries[str(image["id"])] = _entry(image, split, "annotations" in document)
        for number, annotation in enumerate(document.get("annotations") or [], 1):
            with at(f"annotation {number}"):
                flat += not _mark(annotation, entries, types)
    for entry in entries.values():
        if entry.lung_outlines and not entry.boxes:
            entry.boxes = None
    home = path.parent.parent if path.parent.name == "annotations" else path.parent
    labels = Labels("COCO", home, [path], [*entries.values()])
    labels.note(flat, "annotations without area, left out")
    return labels


def _entry(image: dict[str, Any], split: str | None, annotated: bool) -> Entry:
    width, height = float(image.get("width") or 0), float(image.get("height") or 0)
    boxes: list[Box] | None = [] if annotated and image.get("annotated", True) else None
    entry = Entry(
        str(image["file_name"]), {"split": split}, boxes, (width, height) if min(width, height) > 0 else None
    )
    entry.describe(image.get("attributes", {}))
    return entry


def _mark(annotation: dict[str, Any], entries: dict[str, Entry], types: dict[str, str]) -> bool:
    image, category = str(annotation["image_id"]), annotation.get("category_id")
    if image not in entries:
        raise ValueError(f"no image has the id {image}")
    if types and category is not None and str(category) not in types:
        raise ValueError(f"no category has the id {category}")
    if annotation.get("iscrowd") and entries[image].boxes is None:
        return True
    outline = _outline(annotation.get("segmentation"))
    if annotation.get("bbox") or outline is None:
        x, y, width, height = map(float, annotation["bbox"])
        if not math.isfinite(x + y + width + height):
            raise ValueError(f"bbox {annotation['bbox']} holds a value that is not a finite number")
        corners = x, y, x + width, y + height
    else:
        corners = outline.bounds()
    if corners[0] == corners[2] or corners[1] == corners[3]:
        return False
    return entries[image].mark(
        parse_box([*corners, types.get(str(category), "opacity"), annotation]), outline
    )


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
    types = {box.type for picture in pictures for box in picture.boxes or ()} or {"opacity"}
    categories = dict(sorted(((kind, coco_ids("", kind)[1]) for kind in types), key=lambda item: item[1]))
    images = [_image(picture) for picture in pictures]
    annotations = (
        {"image_id": image["id"], **annotation}
        for image, picture in zip(images, pictures, strict=True)
        for annotation in _annotations(picture, categories)
    )
    return {
        "info": {"description": "Exported by hilum"},
        "licenses": [],
        "categories": [
            {"id": id_, "name": name, "supercategory": "lesion"} for name, id_ in categories.items()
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


def _annotations(picture: Picture, categories: dict[str, int]) -> Iterator[dict[str, Any]]:
    """A film whose boxes are unknown is covered by crowd regions, which COCO's scoring ignores."""
    unknown = picture.boxes is None
    for box in picture.boxes or [Box(0, 0, *picture.size, kind) for kind in categories if unknown]:
        bbox = corner_and_size(box)
        shape = {"bbox": bbox, "area": round(bbox[2] * bbox[3], 3), "iscrowd": int(unknown)}
        yield {"category_id": categories[box.type], **shape, **box_notes(box)}
