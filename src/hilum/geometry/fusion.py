"""Weighted boxes fusion (Solovyev et al. 2021): one box from those that several models or raters drew."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hilum.geometry.boxes import box_iou


@dataclass(frozen=True)
class FusedBoxes:
    """`boxes` (n, 4), best first, with their `scores`, `labels`, and how many models gave `votes` to each.

    `joined` is the fused box that each given box went into, model after model; -1 if its model has no weight.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    votes: np.ndarray
    joined: np.ndarray


def fuse_boxes(
    boxes: Sequence[np.ndarray],
    scores: Sequence[np.ndarray],
    labels: Sequence[np.ndarray] | None = None,
    *,
    weights: Sequence[float] | None = None,
    iou: float = 0.55,
) -> FusedBoxes:
    """Fuse the boxes (n, 4), scores (n,) and labels (n,) of each model; labels never mix.

    Best first, a box joins the fused box that it overlaps most, by more than `iou`, and moves it by
    its score times its model's weight. A fused score is the weighted mean, over all models, of each
    one's best score there (0 if it has none), so it stays within 0 and 1 for any weights.
    """
    shares = np.ones(len(boxes)) if weights is None else np.asarray(weights, float)
    if len(shares) != len(boxes) or not np.isfinite(shares).all() or (shares < 0).any() or not shares.any():
        raise ValueError("give each model one weight, none below 0 and at least one above")
    shares = shares / shares.sum()
    model = np.repeat(np.arange(len(boxes)), [len(some) for some in scores])
    corners = np.concatenate([np.reshape(some, (-1, 4)) for some in boxes]).astype(float)
    score = np.concatenate(scores).astype(float)
    label = np.zeros(len(score), int) if labels is None else np.array([x for some in labels for x in some])
    influence = score * shares[model]

    order = np.argsort(-influence, kind="stable")
    order = order[shares[model[order]] > 0]
    fused, cluster = _cluster(corners[order], influence[order], label[order], iou)
    best = np.full((len(fused), len(boxes)), -1.0)
    np.maximum.at(best, (cluster, model[order]), score[order])
    fused_scores = (best.clip(0) @ shares).clip(0, 1)
    fused_labels = label[order][np.unique(cluster, return_index=True)[1]]
    rank = np.argsort(-fused_scores, kind="stable")
    joined = np.full(len(score), -1)
    joined[order] = np.argsort(rank)[cluster]
    votes = (best >= 0).sum(axis=1)
    return FusedBoxes(fused[rank], fused_scores[rank], fused_labels[rank], votes[rank], joined)


def _cluster(
    boxes: np.ndarray, influence: np.ndarray, labels: np.ndarray, iou: float
) -> tuple[np.ndarray, np.ndarray]:
    """The fused boxes, and the one that each box joined."""
    fused, mass, fused_labels = boxes.copy(), np.zeros(len(boxes)), labels.copy()
    cluster, count = np.zeros(len(boxes), int), 0
    for index, box in enumerate(boxes):
        overlap = box_iou(box[None], fused[:count])[0] * (fused_labels[:count] == labels[index])
        if count and overlap.max() > iou:
            target = int(overlap.argmax())
        else:
            target, count = count, count + 1
            fused[target], fused_labels[target] = box, labels[index]
        cluster[index] = target
        mass[target] += influence[index]
        if mass[target] > 0:
            fused[target] += (box - fused[target]) * influence[index] / mass[target]
    return fused[:count], cluster
