"""Films with their labels, as the loop passes them around."""

from dataclasses import dataclass, field

from lightning_utilities import apply_to_collection
from torch import Tensor

from hilum.training.outputs import FIRST_MASKS, Outputs


@dataclass
class Batch:
    """Square films `(n, channel, size, size)`, their `indices` among the examples, and their labels.

    `classes` marks, for each head, every class that a film may be in: all of them where nothing is known.
    `masks` are `(n, mask, size / 2, size / 2)`, in the order of `mask_names`. `boxes` are pneumonia's,
    `(n, most, 4)` from 0 to 1 and filled up with empty ones, and `types` the index of each one's type, or -1.
    `finding_boxes` are the like for other findings, and `numbers` the values of the numeric heads.
    `targets` are the teachers' stored predictions, named as a network's outputs are.

    `known` says which films have each mask, each finding's boxes and each number, and holds the `FILM_FLAGS`.
    """

    indices: Tensor
    films: Tensor
    masks: Tensor
    boxes: Tensor
    types: Tensor
    classes: dict[str, Tensor]
    known: dict[str, Tensor]
    mask_names: tuple[str, ...] = FIRST_MASKS
    finding_boxes: dict[str, Tensor] = field(default_factory=dict)
    numbers: dict[str, Tensor] = field(default_factory=dict)
    targets: Outputs = field(default_factory=dict)

    def lesions(self) -> Tensor:
        """Which of `boxes` are not empty."""
        return has_area(self.boxes)

    def pin_memory(self) -> "Batch":
        """Called by torch's loader, so that the copy to a GPU does not stall it."""
        return apply_to_collection(self, Tensor, Tensor.pin_memory)


def has_area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] > boxes[..., :2]).all(-1)
