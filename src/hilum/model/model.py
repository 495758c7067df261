"""A model folder, opened for reading."""

import hashlib
from pathlib import Path

import numpy as np
from pydantic_core import from_json, to_json

from hilum.errors import HilumError
from hilum.geometry.boxes import mirror_boxes
from hilum.model.card import load_card
from hilum.model.folder import CARD, GRAPH, GUIDE, model_folder
from hilum.model.graph import fastest_graph
from hilum.vocabulary import PNEUMONIA

Outputs = dict[str, np.ndarray]

_IN_DIGEST = ("input", "heads", "finding_specs", "screens", "calibration")


def box_output(part: str, finding: str) -> str:
    """The name of the output that holds the `score` or the `corners` of a finding's boxes."""
    return f"box.{part}" if finding == PNEUMONIA else f"box.{part}.{finding}"


class Model:
    """A card, its network and perhaps a `guide`. `name` ends in a digest of all that makes its readings."""

    def __init__(self, model: str | Path | None = None, threads: int = 1) -> None:
        self.folder = model_folder(model)
        self.card = load_card(self.folder)
        self._graph, self.device_note = fastest_graph(self.folder / GRAPH, threads)
        if (size := self._graph.get_inputs()[0].shape[-1]) != self.card.input.size:
            raise HilumError(
                f"{self.folder}: {CARD} and {GRAPH} do not belong together, as one is for films of "
                f"{self.card.input.size} px and the other of {size} px"
            )
        self._outputs = [output.name for output in self._graph.get_outputs()]
        with (self.folder / GRAPH).open("rb") as graph:
            digest = hashlib.file_digest(graph, "sha256")
        # The card as it is stored, so that a model of an older format keeps its name.
        stored = from_json((self.folder / CARD).read_bytes())
        digest.update(to_json({key: stored[key] for key in _IN_DIGEST if key in stored}))
        guided = (self.folder / GUIDE).is_dir() or self.card.input.needs_lungs
        self.guide: Model | None = Model(self.folder / GUIDE, threads) if guided else None
        digest.update(self.guide.name.encode() if self.guide else b"")
        self.name: str = f"{self.card.name}@{digest.hexdigest()[:6]}"

    def __call__(self, image: np.ndarray) -> Outputs:
        """The network's named outputs for one preprocessed film."""
        found = self._graph.run(self._outputs, {"film": np.ascontiguousarray(image, np.float32)[None]})
        return {name: output[0] for name, output in zip(self._outputs, found, strict=True)}

    def mirrored(self, image: np.ndarray) -> Outputs:
        """The outputs for the mirror image, with their places mirrored back."""
        outputs = self(image[..., ::-1])
        outputs |= {
            name: mirror_boxes(each) for name, each in outputs.items() if name.startswith("box.corners")
        }
        return {
            n: each[..., ::-1] if n.startswith(("mask.", "map.")) else each for n, each in outputs.items()
        }
