"""A model folder, opened for reading."""

import hashlib
import shutil
from pathlib import Path

import numpy as np

from hilum.errors import HilumError
from hilum.files import replacing
from hilum.geometry.boxes import mirror_boxes
from hilum.reading.card import CARD, GRAPH, GUIDE, WEIGHTS, load_card, model_folder
from hilum.reading.graph import fastest_graph

Outputs = dict[str, np.ndarray]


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
        digest.update(
            self.card.model_dump_json(include={"input", "heads", "screens", "calibration"}).encode()
        )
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
        if "box.corners" in outputs:
            outputs["box.corners"] = mirror_boxes(outputs["box.corners"])
        return {
            n: each[..., ::-1] if n.startswith(("mask.", "map.")) else each for n, each in outputs.items()
        }


def copy_model(source: Path, target: Path, names: tuple[str, ...] = (WEIGHTS, GRAPH, CARD)) -> None:
    """Copy a model's guide, and those of its files in `names` that it has."""
    if (source / GUIDE).is_dir():
        copy_model(source / GUIDE, target / GUIDE, (GRAPH, CARD))
    for name in (name for name in names if (source / name).exists()):
        with replacing(target / name) as draft:
            shutil.copyfile(source / name, draft)
