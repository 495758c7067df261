"""The ids that hilum's COCO annotations and COCO results share, so that one scores against the other."""

from hashlib import sha256

from hilum.data.row import Row

_CATEGORIES = {"opacity": 1, "ggo": 2, "consolidation": 3, "infiltration": 4, "pneumonia": 5}


def coco_ids(file: str, lesion_type: str = "opacity") -> tuple[int, int]:
    """The image id of a film, named as its manifest writes it, and the category id of a lesion type.

    Each depends on the name alone, so it holds for any subset or order of the films.
    Image ids stay below 2**53, which JavaScript and floating point hold exactly.
    """
    return _digest(file.replace("\\", "/"), 52) + 1, _CATEGORIES.get(lesion_type) or _digest(
        lesion_type, 30
    ) + 100


def has_known_boxes(row: Row) -> bool:
    """Whether a default COCO export holds a row's film, and so whether COCO results may."""
    only_other_findings = "finding_boxes" in row.positions and "boxes" not in row.positions
    return bool(only_other_findings or row.label("boxes") or row.finding_boxes)


def _digest(name: str, bits: int) -> int:
    return int.from_bytes(sha256(name.encode(errors="surrogateescape")).digest()) % 2**bits
