"""Films with their labels, as the loop passes them around."""

from dataclasses import dataclass

from lightning_utilities import apply_to_collection
from torch import Tensor


@dataclass
class Batch:
    """Square films `(n, channel, size, size)`, their `indices` among the examples, and their labels.

    `classes` marks, for each head, every class that a film may be in: all of them where nothing is known.
    `masks` are `(n, 2, size / 2, size / 2)`, lungs and opacity. `boxes` are `(n, most, 4)`, from 0 to 1,
    filled up with empty ones, and `types` the index of each one's type, or -1. `known` says which films have
    `lungs`, `opacity` and `boxes`, which are `sick` somewhere in the lungs, and which are a `chest` as it
    should be hung.
    """

    indices: Tensor
    films: Tensor
    masks: Tensor
    boxes: Tensor
    types: Tensor
    classes: dict[str, Tensor]
    known: dict[str, Tensor]

    def lesions(self) -> Tensor:
        """Which of `boxes` are not empty."""
        return (self.boxes[..., 2:] > self.boxes[..., :2]).all(-1)

    def pin_memory(self) -> "Batch":
        """Called by torch's loader, so that the copy to a GPU does not stall it."""
        return apply_to_collection(self, Tensor, Tensor.pin_memory)
