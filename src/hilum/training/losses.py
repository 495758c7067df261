"""Each head's loss, film by film, against the labels that a film has and against teachers."""

import math
from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor
from torch.nn import functional

from hilum.model.model import box_output
from hilum.training.batch import Batch, has_area
from hilum.training.outputs import HAS_PNEUMONIA, Outputs, boxes_key, cell_centres, mask_key
from hilum.vocabulary import PNEUMONIA

Losses = dict[str, Tensor]
MaskLoss = Callable[[Tensor, Tensor], Tensor]

_WEIGHTS = {"lungs": 4.0, "opacity": 1.5, "pneumonia": 0.7, "posture": 0.5, "polarity": 0.5}
_BOX_SCORE, _BOX_SHAPE, _BOX_TYPE = 8.0, 1.5, 0.5
_CORE, _BODY = 0.55, 0.8  # cells this far from a box's centre, its edge being 1, learn its score; its shape
_DISTILLED_MASK = {"lungs": 4.0}
_DISTILLED_OTHER_MASK, _OTHER_MASK = 2.5, 4.0
_AUXILIARY = 0.2
_WEAK = 0.3  # what a label counts for that says only roughly where an opacity is
_FEW_CELLS = 0.005  # the share of a film's cells that a finding without a box is taken to cover


def label_losses(outputs: Outputs, batch: Batch, mask_loss: MaskLoss | None = None) -> Losses:
    """For each class, mask and box head, a loss for each film: zero where the film has no label for it."""
    losses = {name: _class_loss(outputs, name, allowed) for name, allowed in batch.classes.items()}
    for channel, name in enumerate(batch.mask_names):
        if f"mask.{name}" in outputs:
            logits = outputs[f"mask.{name}"]
            target = functional.adaptive_avg_pool2d(batch.masks[:, channel], logits.shape[-1])
            losses[mask_key(name)] = (mask_loss or _mask_loss)(logits, target) * batch.known[mask_key(name)]
    for name, boxes in ({PNEUMONIA: batch.boxes} | batch.finding_boxes).items():
        if box_output("score", name) in outputs:
            losses[boxes_key(name)] = (
                _box_loss(outputs, name, boxes, batch.types) * batch.known[boxes_key(name)]
            )
    return losses


def number_losses(
    outputs: Outputs, targets: Mapping[str, Tensor], numbers: Mapping[str, tuple[float, float]]
) -> Losses:
    """The Huber loss of each numeric head that has `targets`, in standard deviations of its labels."""
    return {
        name: functional.smooth_l1_loss(
            outputs[f"value.{name}"] / numbers[name][1], values / numbers[name][1], reduction="none", beta=0.5
        )
        for name, values in targets.items()
    }


def implied_losses(outputs: Outputs, batch: Batch) -> Losses:
    """What other labels say of masks and boxes that a film lacks."""
    losses = {}
    unboxed = batch.known[HAS_PNEUMONIA] & ~batch.known["boxes"]
    if "mask.opacity" in outputs:
        logits = outputs["mask.opacity"]
        lungs = outputs["mask.lungs"].detach().sigmoid() if "mask.lungs" in outputs else 1.0
        rough = _boxes_as_mask(logits, batch, lungs) * batch.known["boxes"]
        rough = rough + _somewhere((logits - 8 * (1 - lungs)).flatten(1), 0.03, 0.7) * unboxed * _WEAK
        losses["opacity"] = rough * ~batch.known["opacity"] * _WEAK
    if "box.score" in outputs:
        losses["boxes"] = _somewhere(outputs["box.score"], 0.02, 0.4) * unboxed * _WEAK
    for name in (name for name in batch.finding_boxes if box_output("score", name) in outputs):
        logits, (may_lack, may_have) = outputs[box_output("score", name)], batch.classes[name].T
        unlocated = ~may_lack & ~batch.known[boxes_key(name)]
        # The same few cells must be low on films without the finding. Otherwise the cheapest answer is to
        # keep one place high on every film, such as a corner.
        losses[boxes_key(name)] = _WEAK * (
            _somewhere(logits, _FEW_CELLS, 0.3) * unlocated + _nowhere(logits, _FEW_CELLS) * ~may_have
        )
    return losses


def teacher_losses(outputs: Outputs, targets: Outputs, numbers: Mapping[str, tuple[float, float]]) -> Losses:
    """For each head that the teachers have, how far each film's output is from their probabilities."""
    losses = {}
    for name, target in targets.items():
        kind, _, head = name.partition(".")
        if kind == "class":
            losses[head] = functional.cross_entropy(outputs[name], target, reduction="none")
        elif kind == "value":
            losses |= number_losses(outputs, {head: target}, numbers)
        elif kind == "mask":
            weight = _DISTILLED_MASK.get(head, _DISTILLED_OTHER_MASK)
            losses[mask_key(head)] = weight * _entropy(outputs[name], target).mean((1, 2))
        elif name.startswith("box.score"):
            finding = head.partition(".")[2] or PNEUMONIA
            corners = box_output("corners", finding)
            shape = _shape_loss(outputs[corners], targets[corners], target * target)
            losses[boxes_key(finding)] = (
                _BOX_SCORE * _entropy(outputs[name], target).mean(1) + _BOX_SHAPE * shape
            )
    if "box.types" in targets:
        losses["boxes"] += _type_loss(
            outputs["box.types"], targets["box.types"].mT, targets["box.score"] ** 2
        )
    return losses


def labelled(batch: Batch, head: str) -> Tensor:
    """Which films have a full label for a head."""
    return batch.classes[head].sum(1) == 1 if head in batch.classes else batch.known[head]


def total(losses: Losses, masks: Iterable[str] = ()) -> Tensor:
    """The weighted sum of the heads' mean losses. `masks` names the network's masks."""
    weights = dict.fromkeys(map(mask_key, masks), _OTHER_MASK) | _WEIGHTS
    return torch.stack([weights.get(head, 1.0) * loss.mean() for head, loss in losses.items()]).sum()


def _entropy(logits: Tensor, target: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target, reduction="none")


def _class_loss(outputs: Outputs, head: str, allowed: Tensor) -> Tensor:
    """Each auxiliary head takes its share of the loss from the main one."""
    extra = [each for name, each in outputs.items() if name in (f"auxiliary0.{head}", f"auxiliary1.{head}")]
    main = (1 - _AUXILIARY * len(extra)) * partial_entropy(outputs[f"class.{head}"], allowed)
    return sum((_AUXILIARY * partial_entropy(logits, allowed) for logits in extra), main)


def partial_entropy(logits: Tensor, allowed: Tensor) -> Tensor:
    """-log of the probability of all the classes that a film may be in."""
    return logits.logsumexp(1) - logits.masked_fill(~allowed, -math.inf).logsumexp(1)


def _mask_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy, plus soft Dice where the true mask is not empty."""
    return _entropy(logits, target).mean((1, 2)) + 0.5 * dice_loss(logits, target, 0) * (
        target.sum((1, 2)) > 1
    )


def dice_loss(logits: Tensor, target: Tensor, smooth: float = 1) -> Tensor:
    """1 - soft Dice. By `smooth`, finding nothing in an empty mask costs nothing."""
    found = logits.sigmoid()
    return 1 - (2 * (found * target).sum((1, 2)) + smooth) / (found.sum((1, 2)) + target.sum((1, 2)) + 1)


def _offsets(cells: int, boxes: Tensor, least: float = 1e-3) -> Tensor:
    """Each cell's `x, y` from each box's centre, as `(n, box, cell, 2)`; 1 at the box's edge."""
    real, boxes = has_area(boxes), boxes[:, :, None]
    half = ((boxes[..., 2:] - boxes[..., :2]) / 2).clamp(min=least)
    offsets = (cell_centres(cells, boxes.device) - (boxes[..., :2] + boxes[..., 2:]) / 2) / half
    return offsets.masked_fill(~real[:, :, None, None], 1e3)


def _box_loss(outputs: Outputs, finding: str, boxes: Tensor, types: Tensor) -> Tensor:
    """Cells near a box's centre learn its corners, and as their score the overlap that they reach."""
    logits, corners = (outputs[box_output(part, finding)] for part in ("score", "corners"))
    cells = math.isqrt(corners.shape[1])
    # A small box is widened until its core holds a cell.
    distance, nearest = _offsets(cells, boxes, least=1.3 / cells).norm(dim=-1).min(1)
    target = boxes.gather(1, nearest[..., None].expand(-1, -1, 4))
    score = _entropy(logits, _overlap(corners.detach(), target) * (distance < _CORE))
    weight = (1 - distance / _BODY).clamp(min=0)
    box_weight = torch.zeros_like(boxes[..., 0]).scatter_add(1, nearest, weight).gather(1, nearest)
    weight = weight / (box_weight + 1e-6)
    loss = _BOX_SCORE * score.mean(1) + _BOX_SHAPE * _shape_loss(corners, target, weight)
    if finding != PNEUMONIA or "box.types" not in outputs:
        return loss
    return loss + _type_loss(outputs["box.types"], types.gather(1, nearest), weight)


def _type_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy against each cell's type, or its probability of each type. A type of -1 costs nothing."""
    entropy = functional.cross_entropy(logits.mT, target, reduction="none", ignore_index=-1)
    return _BOX_TYPE * _cell_mean(entropy, weight)


def _cell_mean(losses: Tensor, weight: Tensor) -> Tensor:
    return (losses * weight).sum(1) / weight.sum(1).clamp(min=1)


def _area(low: Tensor, high: Tensor) -> Tensor:
    sides = (high - low).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def _overlap(a: Tensor, b: Tensor) -> Tensor:
    shared = _area(a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:]))
    return shared / (_area(a[..., :2], a[..., 2:]) + _area(b[..., :2], b[..., 2:]) - shared + 1e-7)


def _shape_loss(corners: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """1 - IoU. A cell's box holds the cell, so it meets its target, and the loss has a slope."""
    return _cell_mean(1 - _overlap(corners, target), weight)


def _boxes_as_mask(logits: Tensor, batch: Batch, lungs: Tensor | float) -> Tensor:
    """Nothing is opaque well outside the boxes, and the lung in the ellipse inside a box is."""
    coarse = functional.avg_pool2d(logits, 4)
    offsets = _offsets(coarse.shape[-1], batch.boxes)
    inside = (offsets.norm(dim=-1).amin(1) < 0.9).view_as(coarse)
    outside = (offsets.abs().amax(-1).amin(1) > 1.15).view_as(coarse)
    target = inside * (functional.avg_pool2d(lungs, 4) if isinstance(lungs, Tensor) else lungs)
    return (_entropy(coarse, target) * (4 * target + 2 * outside)).mean((1, 2))


def _somewhere(logits: Tensor, share: float, least: float) -> Tensor:
    """Pushes the highest `share` of the logits up to the probability `least`."""
    return (math.log(least) - functional.logsigmoid(_highest(logits, share))).clamp(min=0)


def _nowhere(logits: Tensor, share: float) -> Tensor:
    """Pushes the highest `share` of the logits down."""
    return functional.softplus(_highest(logits, share))


def _highest(logits: Tensor, share: float) -> Tensor:
    return logits.topk(math.ceil(share * logits.shape[1]), sorted=False).values.mean(1)
