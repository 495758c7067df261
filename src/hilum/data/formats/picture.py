"""What every format is written from."""

from collections.abc import Sequence
from dataclasses import dataclass

from hilum.data.box import Box
from hilum.data.formats.labels import Labels
from hilum.vocabulary import OPACITY

Classes = dict[str, str | None]
"""The classes of an export by name: each is a finding's, or with None a type of pneumonia's lesions."""

_AS_FINDING = " (finding)"


@dataclass(frozen=True)
class Picture:
    """A film at `name`, relative to the export, with `key` as its `file` in a manifest.

    `boxes` are pneumonia's and `finding_boxes` each other finding's, with None where they are unknown.
    `attributes` are its labels other than boxes and masks.
    """

    key: str
    name: str
    size: tuple[int, int]
    bytes: int
    boxes: tuple[Box, ...] | None
    finding_boxes: dict[str, tuple[Box, ...] | None]
    attributes: dict[str, str]

    def drawn(self, classes: Classes) -> list[Box]:
        """All its boxes, each with its class's name as its type."""
        others = (
            box._replace(type=name)
            for name, finding in classes.items()
            for box in self.finding_boxes.get(finding or "") or ()
        )
        return [*(self.boxes or ()), *others]

    def unknown(self, classes: Classes) -> list[str]:
        """The classes whose boxes it does not know."""
        return [
            name
            for name, finding in classes.items()
            if (self.finding_boxes[finding] if finding else self.boxes) is None
        ]


def classes_of(pictures: Sequence[Picture]) -> Classes:
    """A finding that is also a type of lesion here, such as consolidation, gets a class of its own."""
    findings = sorted({name for picture in pictures for name in picture.finding_boxes})
    lesions = sorted({box.type for picture in pictures for box in picture.boxes or ()})
    if not lesions and (not findings or any(picture.boxes is not None for picture in pictures)):
        lesions = [OPACITY]
    return {**dict.fromkeys(lesions), **{name + _AS_FINDING * (name in lesions): name for name in findings}}


def declare_type(labels: Labels, name: str, *, is_finding: bool) -> None:
    """Take a class of hilum's own export for what it was."""
    if is_finding:
        labels.finding_types[name] = name.removesuffix(_AS_FINDING)
    else:
        labels.lesion_types.add(name)
