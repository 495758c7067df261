"""What every format is written from."""

from dataclasses import dataclass

from hilum.data.box import Box


@dataclass(frozen=True)
class Picture:
    """A film at `name`, relative to the export, with `key` as its `file` in a manifest.

    `attributes` are its labels other than boxes and masks.
    """

    key: str
    name: str
    size: tuple[int, int]
    bytes: int
    boxes: tuple[Box, ...] | None
    attributes: dict[str, str]
