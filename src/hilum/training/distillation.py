"""Teachers' predictions as soft targets: made afresh in each step, or once for each film and stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hilum.data import Row
from hilum.model.card import CHECKS, Heads, Input
from hilum.model.model import Model, box_output
from hilum.parallel import Progress, threaded
from hilum.training.network import Network
from hilum.training.outputs import Outputs
from hilum.training.precision import autocast, device
from hilum.training.prepared import network_input, write_records

_AT_ONCE = 8


def soft_targets(teacher: Network, films: Tensor, heads: Heads) -> Outputs:
    """A teacher's probabilities and boxes, for those of its heads that are among the student's `heads`."""
    outputs, predicted = teacher(films), {}
    for name, classes in teacher.heads.classes.items():
        if heads.classes.get(name) == classes and name not in CHECKS:
            predicted[f"class.{name}"] = outputs[f"class.{name}"].softmax(1)
    for name in (name for name in teacher.heads.masks if name in heads.masks):
        predicted[f"mask.{name}"] = outputs[f"mask.{name}"].sigmoid()
    for name in (name for name in teacher.heads.numbers if name in heads.numbers):
        predicted[f"value.{name}"] = outputs[f"value.{name}"]
    for name in (name for name in teacher.heads.boxed if name in heads.boxed):
        score, corners = box_output("score", name), box_output("corners", name)
        predicted |= {score: outputs[score].sigmoid(), corners: outputs[corners]}
    if heads.box_types and heads.box_types == teacher.heads.box_types:
        predicted["box.types"] = outputs["box.types"].softmax(2)
    return predicted


@dataclass(frozen=True)
class Predictor:
    """A teacher, the `input` and the `guide` that prepare its films, and the `heads` that it teaches."""

    network: Network
    input: Input
    guide: Model | None
    heads: Heads
    precision: str

    def write(self, path: Path, rows: Sequence[Row], mask_size: int, progress: Progress) -> None:
        """Store a record of the soft targets of each row's film. Masks are bytes, `mask_size` on a side."""
        write_records(path, self._records(rows, mask_size, progress), len(rows))

    def _records(self, rows: Sequence[Row], mask_size: int, progress: Progress) -> Iterator[np.ndarray]:
        network = self.network.eval().to(device()).to(memory_format=torch.channels_last)
        films, done = threaded(lambda row: network_input(row, self.input, self.guide)[0], rows), 0
        while batch := list(islice(films, _AT_ONCE)):
            with torch.no_grad(), autocast(self.precision):
                targets = soft_targets(network, torch.from_numpy(np.stack(batch)).to(device()), self.heads)
            fields = {_field(name): _compact(name, each, mask_size) for name, each in targets.items()}
            records = np.zeros(
                len(batch), [(key, each.dtype, each.shape[1:]) for key, each in fields.items()]
            )
            for key, each in fields.items():
                records[key] = each
            yield records
            progress("Predicting", done := done + len(batch), len(rows))


class StoredTargets:
    """The mean of the stored predictions for any films, by their indices among the examples.

    `stored` holds each teacher's file, and the sorted indices of the films in it. Only one teacher, which has
    every film, may give more than classes. A film for which no teacher gives a class head has zeros there,
    and those cost nothing.
    """

    def __init__(self, stored: Sequence[tuple[Path, np.ndarray]]) -> None:
        self._stored = [(np.load(path, mmap_mode="r"), films) for path, films in stored]

    def __getitem__(self, indices: np.ndarray) -> Outputs:
        sums: Outputs = {}
        for records, films in self._stored:
            places = np.searchsorted(films, indices).clip(max=len(films) - 1)
            taken, is_there = records[places], torch.from_numpy(films[places] == indices)
            for key in records.dtype.names:
                name, values = _name(key), torch.from_numpy(taken[key].astype(np.float32))
                if name.startswith("class."):
                    values = values * is_there[:, None] + sums.get(name, 0)
                sums[name] = values / 255 if name.startswith("mask.") else values
        return {
            name: functional.normalize(each, p=1) if name.startswith("class.") else each
            for name, each in sums.items()
        }


def _compact(name: str, values: Tensor, mask_size: int) -> np.ndarray:
    if name.startswith("mask."):
        values = functional.interpolate(values[:, None], mask_size, mode="bilinear", antialias=True)[:, 0]
        return (values * 255).round().byte().cpu().numpy()
    return (values.half() if name.startswith("box.") else values.float()).cpu().numpy()


def _field(name: str) -> str:
    """The header of a `.npy` file cannot hold every letter that a head's name may."""
    return name.encode().hex()


def _name(field: str) -> str:
    return bytes.fromhex(field).decode()
