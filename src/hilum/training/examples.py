"""Prepared films with their labels, as tensors."""

import copy
from collections.abc import Sequence

import cv2
import numpy as np
import torch

from hilum.data import Row
from hilum.model.card import CHECKS, Heads
from hilum.training.batch import Batch
from hilum.training.prepared import Prepared


class Examples(torch.utils.data.Dataset[Batch]):
    """Gives the `Batch` of any films, by their indices. Films and masks are still bytes."""

    def __init__(self, prepared: Prepared, heads: Heads, implied: bool, ellipses: bool = False) -> None:
        self.prepared = prepared
        rows = prepared.rows
        self.known = {
            "lungs": np.array([row.lung_mask is not None for row in rows]),
            "opacity": np.array([row.opacity_mask is not None for row in rows]),
            "boxes": np.array([row.boxes is not None for row in rows]),
            "chest": np.array([row.label("frontal") != "0" for row in rows]),
            "sick": np.zeros(len(rows), bool),
        }
        self.known["lungs"] |= ~self.known["chest"]  # what is no frontal chest has no lungs to find
        self.classes = {
            name: _allowed(rows, name, each) for name, each in heads.classes.items() if name not in CHECKS
        }
        self.types = _types(rows, heads.box_types, prepared.boxes.shape[1])
        self.ellipses = self.known["boxes"] & ~self.known["opacity"] & ellipses
        self.known["opacity"] |= self.ellipses
        if implied:
            self._imply(heads)

    def _imply(self, heads: Heads) -> None:
        """A marked opacity means pneumonia; no pneumonia means no opacity, no box and the grade negative."""
        said = np.array([row.class_label("pneumonia") or "" for row in self.prepared.rows])
        opaque = np.array([masks[1].any() for masks in self.prepared.masks])
        sick = (said == "1") | ((said == "") & (opaque | self.prepared.boxes.any((1, 2))))
        well = (said == "0") & ~self.prepared.boxes.any((1, 2))
        self.known["sick"] = sick
        self.known["opacity"] |= well
        self.known["boxes"] |= well
        for head, healthy in (("pneumonia", "0"), ("grade", "negative")):
            if head in self.classes and healthy in heads.classes[head]:
                allowed, is_healthy = self.classes[head], np.array(heads.classes[head]) == healthy
                unknown = allowed.all(1)
                allowed[unknown & sick], allowed[unknown & well] = ~is_healthy, is_healthy

    def __len__(self) -> int:
        return len(self.prepared.rows)

    def labels(self, head: str) -> np.ndarray:
        """The index of each film's class, or -1 where that is not known."""
        return np.where(self.classes[head].sum(1) == 1, self.classes[head].argmax(1), -1)

    def relabelled(self, head: str, labels: dict[int, int]) -> "Examples":
        """A copy in which some films, by their indices, have these classes."""
        other, allowed = copy.copy(self), self.classes[head].copy()
        allowed[list(labels)] = np.eye(allowed.shape[1], dtype=bool)[list(labels.values())]
        other.classes = self.classes | {head: allowed}
        return other

    def forget(self, heads: Sequence[str]) -> None:
        """Take every film for unlabelled in these class heads."""
        for head in heads:
            self.classes[head][:] = True

    def __getitem__(self, indices: np.ndarray) -> Batch:
        masks, boxes = self.prepared.masks[indices], self.prepared.boxes[indices]
        for film in np.flatnonzero(self.ellipses[indices]):
            masks[film, 1] = _ellipses(boxes[film], masks.shape[-1])
        return Batch(
            indices=torch.from_numpy(indices),
            films=torch.from_numpy(self.prepared.films[indices]),
            masks=torch.from_numpy(masks),
            boxes=torch.from_numpy(boxes),
            types=torch.from_numpy(self.types[indices]),
            classes={name: torch.from_numpy(each[indices]) for name, each in self.classes.items()},
            known={name: torch.from_numpy(each[indices]) for name, each in self.known.items()},
        )


def _ellipses(boxes: np.ndarray, size: int) -> np.ndarray:
    """A mask of the ellipse that fills each box."""
    mask = np.zeros((size, size), np.uint8)
    for x0, y0, x1, y1 in (boxes[boxes.any(1)] * size).tolist():
        cv2.ellipse(mask, (((x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2), (x1 - x0, y1 - y0), 0), (255,), cv2.FILLED)
    return mask


def _allowed(rows: Sequence[Row], head: str, classes: tuple[str, ...]) -> np.ndarray:
    marked = np.array([[row.class_label(head, classes) == name for name in classes] for row in rows])
    return marked | ~marked.any(1, keepdims=True)


def _types(rows: Sequence[Row], names: tuple[str, ...], most: int) -> np.ndarray:
    types = np.full((len(rows), most), -1)
    for film, row in enumerate(rows if names else ()):
        for place, box in enumerate(row.boxes or ()):
            if box.type.casefold() in names:
                types[film, place] = names.index(box.type.casefold())
    return types
