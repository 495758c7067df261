"""Prepared films with their labels, as tensors."""

import copy
from collections.abc import Sequence

import cv2
import numpy as np
import torch

from hilum.data import Row
from hilum.model.card import CHECKS, Heads
from hilum.training.batch import Batch
from hilum.training.distillation import StoredTargets
from hilum.training.labels import class_of
from hilum.training.outputs import HAS_PNEUMONIA, IS_FRONTAL, boxes_key, mask_channels, mask_key
from hilum.training.prepared import Prepared
from hilum.vocabulary import ABNORMAL, FINDINGS, OPACITY, PNEUMONIA


class Examples(torch.utils.data.Dataset[Batch]):
    """Gives the `Batch` of any films, by their indices. Films and masks are still bytes."""

    soft_labels: np.ndarray | None = None
    stored_targets: StoredTargets | None = None

    def __init__(self, prepared: Prepared, heads: Heads, implied: bool, ellipses: bool = False) -> None:
        self.prepared = prepared
        rows = prepared.rows
        self.mask_names = mask_channels(heads)
        self.known = {
            mask_key(name): np.array([row.mask(name) is not None for row in rows]) for name in self.mask_names
        }
        self.known |= {
            "boxes": np.array([row.boxes is not None for row in rows]),
            IS_FRONTAL: np.array([row.label("frontal") != "0" for row in rows]),
            HAS_PNEUMONIA: np.zeros(len(rows), bool),
        }
        self.known["lungs"] |= ~self.known[IS_FRONTAL]  # what is no frontal chest has no lungs to find
        self.classes = {name: _allowed(rows, name, heads) for name in heads.classes if name not in CHECKS}
        self.numbers = {
            name: np.array([row.number(name) for row in rows], np.float32) for name in heads.numbers
        }
        self.known |= {name: ~np.isnan(values) for name, values in self.numbers.items()}
        self.types = _types(rows, heads.box_types, prepared.boxes.shape[1])
        self.ellipses = self.known["boxes"] & ~self.known["opacity"] & ellipses
        self.known["opacity"] |= self.ellipses
        if implied:
            self._imply_pneumonia(heads)
            self._imply_abnormal(heads)
        for name in (name for name in heads.findings if name != PNEUMONIA):
            self._reconcile(name)

    def _reconcile(self, finding: str) -> None:
        """A finding's own mask says that it is present. Where it is absent, it has no mask and no box."""
        if finding in self.mask_names:
            channel = self.mask_names.index(finding)
            for film in np.flatnonzero(self.known[mask_key(finding)] & (self.labels(finding) < 0)):
                present = self.prepared.masks[film, channel].any()
                self.classes[finding][film] = not present, present
            self.known[mask_key(finding)] |= self.labels(finding) == 0
        if finding in self.prepared.finding_boxes:
            located = self.prepared.finding_boxes[finding].any((1, 2))
            self.known[boxes_key(finding)] = located | (self.labels(finding) == 0)

    def _imply_abnormal(self, heads: Heads) -> None:
        """A built-in finding makes a film abnormal, and a normal film has none."""
        named = [name for name in heads.findings if name in FINDINGS and name != ABNORMAL]
        if ABNORMAL not in heads.findings:
            return
        normal, unknown = self.labels(ABNORMAL) == 0, self.labels(ABNORMAL) < 0
        for name in named:
            self.classes[name][normal & (self.labels(name) < 0)] = True, False
            self.classes[ABNORMAL][unknown & (self.labels(name) == 1)] = False, True

    def _imply_pneumonia(self, heads: Heads) -> None:
        """A marked opacity means pneumonia; no pneumonia means no opacity, no box and the grade negative."""
        given = np.array([row.class_label("pneumonia") or "" for row in self.prepared.rows])
        positive = (given == "1") | ((given == "") & (self.marked(OPACITY) | self.prepared.boxes.any((1, 2))))
        negative = (given == "0") & ~self.prepared.boxes.any((1, 2))
        self.known[HAS_PNEUMONIA] = positive
        self.known["opacity"] |= negative
        self.known["boxes"] |= negative
        for head, healthy in (("pneumonia", "0"), ("grade", "negative")):
            if head in self.classes and healthy in heads.classes[head]:
                allowed, is_healthy = self.classes[head], np.array(heads.classes[head]) == healthy
                unknown = allowed.all(1)
                allowed[unknown & positive], allowed[unknown & negative] = ~is_healthy, is_healthy

    def __len__(self) -> int:
        return len(self.prepared.rows)

    def labels(self, head: str) -> np.ndarray:
        """The index of each film's class, or -1 where that is not known."""
        return np.where(self.classes[head].sum(1) == 1, self.classes[head].argmax(1), -1)

    def marked(self, mask: str) -> np.ndarray:
        """Which films have this mask, with something in it."""
        channel = self.mask_names.index(mask)
        drawn = zip(self.known[mask_key(mask)], self.prepared.masks, strict=True)
        return np.array([is_known and masks[channel].any() for is_known, masks in drawn])

    def targets(self, head: str) -> np.ndarray:
        """Each film's number, or the index of its class; NaN where that is not known."""
        return (
            self.numbers[head]
            if head in self.numbers
            else np.where(self.labels(head) < 0, np.nan, self.labels(head))
        )

    def unlabelled(self, films: np.ndarray) -> set[str]:
        """The keys of the heads for which none of these films has a label."""
        known = self.known | {head: self.labels(head) >= 0 for head in self.classes}
        return {key for key, flags in known.items() if not flags[films].any()}

    def relabelled(self, head: str, labels: dict[int, int]) -> "Examples":
        """A copy in which some films, by their indices, have these classes."""
        other, allowed = copy.copy(self), self.classes[head].copy()
        allowed[list(labels)] = np.eye(allowed.shape[1], dtype=bool)[list(labels.values())]
        other.classes = self.classes | {head: allowed}
        return other

    def with_soft_labels(self, films: np.ndarray, probabilities: np.ndarray) -> "Examples":
        """A copy whose `soft_labels` are a teacher's probabilities for these films, and otherwise zero."""
        other = copy.copy(self)
        other.soft_labels = np.zeros((len(self), probabilities.shape[1]), np.float32)
        other.soft_labels[films] = probabilities
        return other

    def with_targets(self, targets: StoredTargets) -> "Examples":
        """A copy whose batches hold the teachers' stored predictions."""
        other = copy.copy(self)
        other.stored_targets = targets
        return other

    def ignore_labels(self, heads: Sequence[str]) -> None:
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
            mask_names=self.mask_names,
            finding_boxes={
                name: torch.from_numpy(each[indices]) for name, each in self.prepared.finding_boxes.items()
            },
            numbers={
                name: torch.from_numpy(np.nan_to_num(each[indices])) for name, each in self.numbers.items()
            },
            targets=self.stored_targets[indices] if self.stored_targets else {},
        )


def _ellipses(boxes: np.ndarray, size: int) -> np.ndarray:
    """A mask of the ellipse that fills each box."""
    mask = np.zeros((size, size), np.uint8)
    for x0, y0, x1, y1 in (boxes[boxes.any(1)] * size).tolist():
        cv2.ellipse(mask, (((x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2), (x1 - x0, y1 - y0), 0), (255,), cv2.FILLED)
    return mask


def _allowed(rows: Sequence[Row], head: str, heads: Heads) -> np.ndarray:
    marked = np.array([class_of(row, head, heads) for row in rows], object)[:, None] == np.array(
        heads.classes[head], object
    )
    return marked | ~marked.any(1, keepdims=True)


def _types(rows: Sequence[Row], names: tuple[str, ...], most: int) -> np.ndarray:
    types = np.full((len(rows), most), -1)
    for film, row in enumerate(rows if names else ()):
        for place, box in enumerate(row.boxes or ()):
            if box.type.casefold() in names:
                types[film, place] = names.index(box.type.casefold())
    return types
