"""A model folder, opened for reading."""

import hashlib
from pathlib import Path

import numpy as np
import onnxruntime

from hilum.errors import HilumError
from hilum.reading.card import GRAPH, load_card, model_folder

Outputs = dict[str, np.ndarray]


class Model:
    """A card and its network. `name` ends in a digest of the graph and calibration that make its readings."""

    def __init__(self, model: str | Path | None = None, threads: int = 1) -> None:
        self.folder = model_folder(model)
        self.card = load_card(self.folder)
        self._graph = open_graph(self.folder / GRAPH, threads)
        self._outputs = [output.name for output in self._graph.get_outputs()]
        with (self.folder / GRAPH).open("rb") as graph:
            digest = hashlib.file_digest(graph, "sha256")
        digest.update(
            self.card.model_dump_json(include={"input", "heads", "screens", "calibration"}).encode()
        )
        self.name = f"{self.card.name}@{digest.hexdigest()[:6]}"

    def __call__(self, image: np.ndarray) -> Outputs:
        """The network's named outputs for one preprocessed film."""
        found = self._graph.run(self._outputs, {"film": np.ascontiguousarray(image, np.float32)[None, None]})
        return {name: output[0] for name, output in zip(self._outputs, found, strict=True)}


def open_graph(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise HilumError(f"{path} cannot be opened: {error}") from error
