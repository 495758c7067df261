"""A model and a manifest in your own torch code."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hilum.data import ManifestSource, read_manifest
from hilum.errors import HilumError
from hilum.film import FilmError
from hilum.model.card import CHECKS, Card, load_card
from hilum.model.folder import GUIDE, WEIGHTS, model_folder
from hilum.model.model import Model
from hilum.training.network import saved_network
from hilum.training.prepared import mask_in_frame, network_input
from hilum.vocabulary import finding_name


class TorchModel(nn.Module):
    """A model's network, with its `card`. It takes preprocessed films `(batch, channel, size, size)`.

    Calling it gives the outputs of the model's ONNX graph, by the same names: `embedding`; logits in
    `class.NAME` and `mask.NAME`; `value.NAME`; `box.score` and `box.corners`; and, in evaluation mode, class
    activation maps in `map.NAME`.
    """

    def __init__(self, card: Card, weights: Path) -> None:
        super().__init__()
        self.card = card
        self.network = saved_network(card.network, card.input, card.heads, weights)

    def forward(self, films: Tensor) -> dict[str, Tensor]:
        shape = (sum(self.card.input.channels), self.card.input.size, self.card.input.size)
        if films.ndim != 4 or tuple(films.shape[1:]) != shape:
            raise HilumError(
                f"the network takes films of shape (batch, {', '.join(map(str, shape))}), as FilmDataset "
                f"gives them, and not {tuple(films.shape)}"
            )
        return self.network(films)

    def features(self, films: Tensor) -> Tensor:
        """The pooled features `(batch, feature)`, which are a reading's `embedding`."""
        return self(films)["embedding"]

    def probabilities(self, films: Tensor) -> dict[str, Tensor]:
        """Calibrated probabilities: `(batch,)` for a finding, and `(batch, class)` for another class head."""
        outputs, found = self(films), {}
        for head in (head for head in self.card.heads.classes if head not in CHECKS):
            logits = outputs[f"class.{head}"]
            if scaling := self.card.calibration.scalings.get(head):
                logits = scaling.scale * logits + logits.new_tensor(scaling.bias)
            found[head] = logits.softmax(1)[:, 1] if head in self.card.heads.findings else logits.softmax(1)
        return found


def load_network(model: str | Path | None = None) -> TorchModel:
    """The shipped model, or that in a folder, as a module in evaluation mode through which gradients flow."""
    folder = model_folder(model)
    if not (folder / WEIGHTS).is_file():
        raise HilumError(
            f"{folder} has no {WEIGHTS}, so its model can read films but cannot be used in torch"
        )
    return TorchModel(load_card(folder), folder / WEIGHTS).eval()


class FilmDataset(torch.utils.data.Dataset[dict[str, Any]]):
    """A manifest's films, preprocessed as `model` takes them, with their labels.

    An item is a dictionary. `image` is the film, and `source` its path as the manifest writes it. `labels`
    has 0 or 1 for each of `findings`, by default the model's, and `known` is false where the manifest has no
    label, which `labels` then gives as 0. For each name in `masks` there is `mask.NAME`, `(1, size, size)`
    from 0 to 1, and `known.NAME`. `transform` is applied to each item, as MONAI's dictionary transforms are.
    """

    def __init__(
        self,
        manifest: ManifestSource,
        split: str | None = None,
        *,
        model: str | Path | None = None,
        findings: Sequence[str] | None = None,
        masks: Sequence[str] = (),
        transform: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    ) -> None:
        self._folder = model_folder(model)
        self._guide: Model | None = None
        card = load_card(self._folder)
        self.input, self.masks, self.transform = card.input, tuple(masks), transform
        self.rows = read_manifest(manifest).select(split).rows
        self.findings = card.heads.findings if findings is None else tuple(map(finding_name, findings))
        given = np.array([[row.finding(name) for name in self.findings] for row in self.rows], np.float32)
        given = given.reshape(len(self.rows), len(self.findings))
        self.labels, self.known = torch.from_numpy(np.nan_to_num(given)), torch.from_numpy(~np.isnan(given))
        unlabelled = [
            name for name, known in zip(self.findings, self.known.T, strict=True) if not known.any()
        ]
        if findings is not None and unlabelled:
            raise HilumError(f"none of these films has a label in the column {', '.join(unlabelled)}")

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        row, size = self.rows[index], self.input.size
        try:
            image, frame = network_input(row, self.input, self._lung_finder())
        except FilmError as error:
            raise HilumError(f"{row.manifest}, row {row.line}, {row.file}: {error}") from error
        item = {"image": torch.from_numpy(image), "labels": self.labels[index], "known": self.known[index]}
        for name in self.masks:
            mask = mask_in_frame(row, name, frame, size)
            item[f"mask.{name}"] = (
                torch.zeros(1, size, size) if mask is None else torch.from_numpy(mask)[None] / 255
            )
            item[f"known.{name}"] = torch.tensor(mask is not None)
        return (self.transform or dict)({**item, "source": row.file})

    def _lung_finder(self) -> Model | None:
        """Opened on first use, and so in each worker process, since a graph cannot be pickled."""
        if self.input.needs_lungs and self._guide is None:
            self._guide = Model(self._folder / GUIDE)
        return self._guide

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_guide": None}
