"""The VGG Image Annotator, versions 1 and 2: projects, JSON exports and CSV exports."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from hilum.data.box import box_notes, corner_and_size, parse_box
from hilum.data.box_types import UNTYPED
from hilum.data.formats.labels import LabelledFilm, Labels, checking
from hilum.data.formats.outline import Polygons, check_points, polygons
from hilum.data.formats.picture import Classes, Picture, classes_of, declare_type
from hilum.data.formats.records import Record, records

COLUMNS = ("file_attributes", "region_shape_attributes", "region_attributes")
_NOTES = ("origin", "score", "rater")
_TYPE_ATTRIBUTES = ("type", "label", "class", "name", "category", "lesion", "finding")
_NO_LESION = "no_lesion"
_GROUP = "box_class"
"""What an exported region's type is, as `scar: lesion`. It names the type, as a person may choose another."""


def fits(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    first = next(iter(document.values()), None)
    return isinstance(document.get("_via_img_metadata"), dict) or (
        isinstance(first, dict) and "regions" in first
    )


def read_json(path: Path, document: dict[str, Any], type_attribute: str | None) -> Labels:
    return _read(path, document.get("_via_img_metadata", document).items(), type_attribute)


def read_csv(path: Path, type_attribute: str | None) -> Labels:
    images: dict[str, dict[str, Any]] = {}
    for record in records(path, COLUMNS):
        name = record.name("filename" if "filename" in record.cells else "#filename")
        attributes, shape, region = (_object(record, column) for column in COLUMNS)
        image = images.setdefault(name, {"filename": name, "file_attributes": attributes, "regions": []})
        if shape:
            image["regions"].append({"shape_attributes": shape, "region_attributes": region})
    return _read(path, images.items(), type_attribute)


def _object(record: Record, column: str) -> Any:
    try:
        return from_json(record[column] or "{}")
    except ValueError:
        record.refuse(column, "is not JSON")
        return {}


def _read(path: Path, images: Iterable[tuple[str, Any]], type_attribute: str | None) -> Labels:
    """A film without regions may not have been looked at yet, so its boxes are unknown."""
    labels, flat = Labels("VIA", path.parent, [path], []), 0
    with checking(path, labels) as checks:
        for key, image in images:
            with checks.required(f"image {key}"):
                if not isinstance(image["filename"], str):
                    raise ValueError("its filename is not text")
                attributes = dict(image.get("file_attributes") or {})
                entry = LabelledFilm(image["filename"])
                if attributes.pop(_NO_LESION, "") == "yes":
                    entry.boxes, entry.lesion_free = [], True
                entry.describe({name: _text(value) for name, value in attributes.items()})
                regions = image["regions"]
                for number, region in enumerate(
                    regions.values() if isinstance(regions, dict) else regions, 1
                ):
                    with checks.annotation(f"image {key}, region {number}", entry):
                        flat += not _mark(labels, entry, region, type_attribute)
                labels.entries.append(entry)
    labels.states_findings = bool(labels.lesion_types or labels.finding_types)
    if labels.states_findings:  # a film with only another finding's regions has not been cleared of pneumonia
        for entry in labels.entries:
            entry.lesion_free = bool(entry.lesion_free)
    bare = sum(entry.boxes is None for entry in labels.entries)
    labels.note(bare, "films without a region, whose boxes are unknown unless `unmarked_negative`")
    labels.note(flat, "points and other regions without area, left out")
    return labels


def _text(value: Any) -> str:
    """An attribute as text; VIA keeps ticked boxes as an object."""
    if isinstance(value, dict):
        return "|".join(option for option, ticked in value.items() if ticked)
    return "" if value is None else str(value).strip()


def _mark(labels: Labels, entry: LabelledFilm, region: dict[str, Any], type_attribute: str | None) -> bool:
    shape = region["shape_attributes"]
    outline = _outline(shape)
    if shape["name"] == "rect":
        x, y, width, height = (float(shape[key]) for key in ("x", "y", "width", "height"))
        corners = x, y, x + width, y + height
    else:
        corners = outline.bounds() if outline else (0, 0, 0, 0)
    if corners[0] == corners[2] or corners[1] == corners[3]:
        entry.incomplete = True
        return False
    given = {
        name.lower(): text
        for name, value in region.get("region_attributes", {}).items()
        if (text := _text(value))
    }
    notes, group = _take_notes(given), given.pop(_GROUP, None)
    if type_attribute:
        kind = given.get(type_attribute.lower(), UNTYPED)
    else:
        kind = next((given[name] for name in (*_TYPE_ATTRIBUTES, *given) if name in given), UNTYPED)
    entry.mark(parse_box([*corners, kind, notes]), outline)
    if group == f"{kind}: finding" or group == f"{kind}: lesion":
        declare_type(labels, kind, is_finding=group.endswith("finding"))
    return True


def _take_notes(attributes: dict[str, str]) -> dict[str, object]:
    """The attributes that hilum's export wrote; a user's own `score` or `origin` may mean anything."""
    notes: dict[str, Any] = {name: attributes.pop(f"box_{name}", None) for name in _NOTES}
    return notes | {"score": notes["score"] and float(notes["score"])}


def _outline(shape: dict[str, Any]) -> Polygons | None:
    if shape["name"] in ("polygon", "polyline"):
        return polygons([np.column_stack([shape["all_points_x"], shape["all_points_y"]])])
    if shape["name"] not in ("circle", "ellipse"):
        return None
    across, down = (shape["r"], shape["r"]) if shape["name"] == "circle" else (shape["rx"], shape["ry"])
    angles = np.radians(np.arange(0, 360, 3))
    check_points(np.array([across, down, shape["cx"], shape["cy"], shape.get("theta", 0)], float))
    ring = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * shape.get("theta", 0))
    return polygons([np.column_stack([shape["cx"] + ring.real, shape["cy"] + ring.imag])])


def document(pictures: Sequence[Picture]) -> dict[str, Any]:
    """A VIA 2 project, in which a region's `type` is a menu of the lesion types and the findings."""
    classes = classes_of(pictures)
    images = {f"{picture.name}{picture.bytes}": _image(picture, classes) for picture in pictures}
    text = {"type": "text", "description": "", "default_value": ""}
    columns = dict.fromkeys(name for picture in pictures for name in picture.attributes)
    return {
        "_via_settings": {
            "ui": {"image": {"region_label": "type", "region_color": "type"}},
            "core": {"buffer_size": 18, "filepath": {}, "default_filepath": ""},
            "project": {"name": "hilum"},
        },
        "_via_img_metadata": images,
        "_via_attributes": {
            "region": {"type": _menu([*classes]), _GROUP: text} | {f"box_{name}": text for name in _NOTES},
            "file": {_NO_LESION: _menu(["yes", "no"])} | dict.fromkeys(columns, text),
        },
        "_via_data_format_version": "2.0.10",
        "_via_image_id_list": list(images),
    }


def _menu(options: Sequence[str]) -> dict[str, Any]:
    return {
        "type": "dropdown",
        "description": "",
        "options": dict.fromkeys(options, ""),
        "default_options": {},
    }


def _image(picture: Picture, classes: Classes) -> dict[str, Any]:
    regions = [
        {
            "shape_attributes": {"name": "rect"}
            | dict(zip(("x", "y", "width", "height"), corner_and_size(box), strict=True)),
            "region_attributes": {
                "type": box.type,
                _GROUP: f"{box.type}: {'finding' if classes[box.type] else 'lesion'}",
            }
            | {f"box_{key}": str(note) for key, note in box_notes(box).items()},
        }
        for box in picture.drawn(classes)
    ]
    attributes = picture.attributes | ({_NO_LESION: "yes"} if picture.boxes == () else {})
    return {
        "filename": picture.name,
        "size": picture.bytes,
        "regions": regions,
        "file_attributes": attributes,
    }
