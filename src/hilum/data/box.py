"""A labelled box, and the JSON in which a manifest's cell holds a film's boxes."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic_core import from_json

FAR = 1e9
"""A coordinate beyond any film."""


class Box(NamedTuple):
    """A lesion's box in the file's pixels, so that `box[:4]` is its corners.

    `origin` is "person" or "model", where known.
    """

    x0: float
    y0: float
    x1: float
    y1: float
    type: str = "opacity"
    origin: str | None = None
    score: float | None = None
    rater: str | None = None


def parse_boxes(cell: str) -> tuple[Box, ...]:
    """The boxes of a cell; `ValueError` says what is wrong with it."""
    return tuple(map(parse_box, _items(cell)))


def check_boxes(cell: str) -> str:
    """The cell, if `parse_boxes` would take it. Quicker, as it builds no boxes."""
    for item in _items(cell):
        _fields(item)
    return cell


def format_boxes(boxes: Iterable[Box]) -> str:
    """The cell for these boxes, with corners to a thousandth of a pixel."""
    return json.dumps([_box_item(box) for box in boxes], separators=(",", ":"), ensure_ascii=False)


def parse_box(item: Any) -> Box:
    """A box from `[x0, y0, x1, y1, type, notes]`, the last two being optional."""
    return Box(*_fields(item))


def _items(cell: str) -> list[Any]:
    try:
        items = from_json(cell, allow_inf_nan=False)
    except ValueError:
        items = None
    if type(items) is not list:
        raise ValueError(f'{cell[:60]!r} is not a JSON list such as [[10, 20, 110, 220, "opacity"]]')
    return items


def _fields(item: Any) -> list[Any]:
    try:
        has_area = -FAR < item[0] < item[2] < FAR and -FAR < item[1] < item[3] < FAR
        count = len(item)
    except (TypeError, LookupError):
        count = 0
    if not 4 <= count <= 6:
        raise ValueError(f"{json.dumps(item)[:60]} is not a box: [x0, y0, x1, y1, type]")
    if not has_area:
        raise ValueError(f"box {item[:4]} has no area: give its corners x0, y0, x1, y1, not its size")
    if count > 4 and not (type(item[4]) is str and item[4]):
        raise ValueError(f'box {item[:4]} needs a name as its type, such as "opacity"')
    return [*item[:5], *_parse_notes(item[5])] if count == 6 else item


def _parse_notes(notes: Any) -> tuple[str | None, float | None, str | None]:
    if not isinstance(notes, dict):
        raise ValueError("a box's sixth element must be an object with origin, score or rater")
    origin, score, rater = notes.get("origin"), notes.get("score"), notes.get("rater")
    if origin not in (None, "person", "model"):
        raise ValueError(f"a box's origin is person or model, not {origin!r}")
    if score is not None and not (type(score) in (int, float) and 0 <= score <= 1):
        raise ValueError(f"a box's score is a number from 0 to 1, not {score!r}")
    return origin, score, None if rater is None else str(rater)


def box_notes(box: Box) -> dict[str, object]:
    """Those of a box's origin, score and rater that are known."""
    given = {
        "origin": box.origin,
        "score": None if box.score is None else float(box.score),
        "rater": box.rater,
    }
    return {key: value for key, value in given.items() if value is not None}


def corner_and_size(box: Box) -> list[float]:
    """`x, y, width, height`, as COCO and VIA write a box."""
    return [round(side, 3) for side in (box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0)]


def _box_item(box: Box) -> list[object]:
    notes = box_notes(box)
    return [*(round(float(side), 3) for side in box[:4]), box.type, *([notes] if notes else [])]
