"""The detector of the lesion paper: torchvision's Faster R-CNN, on a feature pyramid."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision import ops
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from hilum.model.card import Heads
from hilum.training.batch import Batch
from hilum.training.losses import Losses, partial_entropy
from hilum.training.network.base import Network, standardised
from hilum.training.network.encoder import new_encoder
from hilum.training.outputs import Outputs
from hilum.training.recipe import NetworkSettings

_ANCHORS = {4: 32, 8: 64, 16: 128, 32: 256, 64: 512}  # each level's stride, and its anchors' size in pixels
_RATIOS = (0.5, 1.0, 2.0)
_PROPOSALS = 1000
_LAST = 1e3  # taken off the logit of a suppressed proposal


class _Proposed(NamedTuple):
    """The pyramid's `levels`, and for each anchor of each film its logit, its `deltas` and its box."""

    levels: dict[str, Tensor]
    objectness: Tensor
    deltas: Tensor
    boxes: Tensor


class FasterRCNN(Network):
    """Gives boxes alone, one for each of a fixed number of proposals, and leaves suppression to the reader.

    torchvision's parts are called one by one, since its own pass takes no untyped box, gives lists of any
    length, and under mixed precision rounds the anchors.
    """

    ranks_boxes = True
    cpu_batch = 2
    anchors: Tensor

    def __init__(self, settings: NetworkSettings, heads: Heads, channels: int, size: int) -> None:
        super().__init__(heads)
        self.size, self.types = size, len(heads.box_types) or 1
        anchors = AnchorGenerator([(side,) for side in _ANCHORS.values()], [_RATIOS] * len(_ANCHORS))
        self.detector: Any = detection.FasterRCNN(
            _Backbone(settings, channels, size),
            1 + self.types,
            rpn_anchor_generator=anchors,
            rpn_post_nms_top_n_train=_PROPOSALS,
            rpn_post_nms_top_n_test=_PROPOSALS,
        )
        grids = [torch.empty(1, 1, *[math.ceil(size / stride)] * 2) for stride in _ANCHORS]
        self.counts = [len(_RATIOS) * grid.numel() for grid in grids]
        film = ImageList(torch.empty(1, 1, size, size), self._shapes(1))
        self.register_buffer("anchors", anchors(film, grids)[0], persistent=False)

    def forward(self, films: Tensor) -> Outputs:
        proposed = self._propose(films)
        proposals = list(map(self._best, proposed.boxes, proposed.objectness))
        logits, deltas = self._refine(proposed.levels, proposals)
        corners = self.detector.roi_heads.box_coder.decode(deltas.flatten(1), proposals)
        likeliest = 1 + logits[:, 1:].argmax(1)
        outputs = {
            "box.score": logits[:, 1:].logsumexp(1) - logits[:, 0],
            "box.corners": corners.gather(1, likeliest[:, None, None].expand(-1, 1, 4))[:, 0] / self.size,
        }
        outputs |= {"box.types": logits[:, 1:]} if self.heads.box_types else {}
        outputs = {name: each.unflatten(0, (len(films), -1)) for name, each in outputs.items()}
        return outputs | {"embedding": proposed.levels["3"].mean((2, 3))}

    def losses(self, batch: Batch) -> tuple[Losses, Outputs]:
        """The paper's four losses. They are of all the films with known boxes, so each gets their sum."""
        known = batch.known["boxes"]
        if not known.any():
            return {"boxes": next(self.parameters()).sum() * torch.zeros_like(known)}, {}
        labels = torch.where(batch.types < 0, self.types, batch.types) + 1  # untyped comes after the types
        targets = [
            {"boxes": boxes[real] * self.size, "labels": kinds[real]}
            for boxes, kinds, real in zip(
                batch.boxes[known], labels[known], batch.lesions()[known], strict=True
            )
        ]
        proposed = self._propose(batch.films[known])
        return {
            "boxes": (self._anchor_loss(proposed, targets) + self._region_loss(proposed, targets)) * known
        }, {}

    def _shapes(self, films: int) -> list[tuple[int, int]]:
        return [(self.size, self.size)] * films

    def _propose(self, films: Tensor) -> _Proposed:
        rpn, count = self.detector.rpn, len(films)
        levels = {name: level.float() for name, level in self.detector.backbone(standardised(films)).items()}
        objectness, deltas = (
            each.float() for each in concat_box_prediction_layers(*rpn.head([*levels.values()]))
        )
        boxes = rpn.box_coder.decode(deltas.detach(), [self.anchors] * count)
        return _Proposed(levels, objectness.view(count, -1), deltas, boxes.view(count, -1, 4))

    def _best(self, boxes: Tensor, objectness: Tensor) -> Tensor:
        """A film's proposals as torchvision picks them, filled up with the best that it suppresses."""
        tops = [logits.topk(min(len(logits), _PROPOSALS)) for logits in objectness.split(self.counts)]
        levels = [
            own[top.indices].clamp(0, self.size)
            for own, top in zip(boxes.split(self.counts), tops, strict=True)
        ]
        apart = torch.cat([own + level * (self.size + 1) for level, own in enumerate(levels)])
        logits = torch.cat([top.values for top in tops])
        kept = ops.nms(apart, logits, self.detector.rpn.nms_thresh)
        ranks = (logits - _LAST).scatter(0, kept, logits[kept])
        return torch.cat(levels)[ranks.topk(min(len(ranks), _PROPOSALS)).indices]

    def _refine(self, levels: dict[str, Tensor], proposals: list[Tensor]) -> tuple[Tensor, Tensor]:
        """For each proposal, a logit and four deltas for the background and for each type."""
        heads = self.detector.roi_heads
        pooled = heads.box_roi_pool(levels, proposals, self._shapes(len(proposals)))
        logits, deltas = heads.box_predictor(heads.box_head(pooled))
        return logits.float(), deltas.float().unflatten(1, (-1, 4))

    def _anchor_loss(self, proposed: _Proposed, targets: list[dict[str, Tensor]]) -> Tensor:
        rpn, anchors = self.detector.rpn, [self.anchors] * len(targets)
        labels, matched = rpn.assign_targets_to_anchors(anchors, targets)
        wanted = rpn.box_coder.encode(matched, anchors)
        return torch.add(*rpn.compute_loss(proposed.objectness, proposed.deltas, labels, wanted))

    def _region_loss(self, proposed: _Proposed, targets: list[dict[str, Tensor]]) -> Tensor:
        """An untyped box may be of any type, so it raises them together and teaches each its corners."""
        shapes = self._shapes(len(targets))
        proposals, _ = self.detector.rpn.filter_proposals(
            proposed.boxes, proposed.objectness, shapes, self.counts
        )
        proposals, _, labels, wanted = self.detector.roi_heads.select_training_samples(proposals, targets)
        logits, deltas = self._refine(proposed.levels, proposals)
        labels, classes = torch.cat(labels)[:, None], torch.arange(1 + self.types, device=logits.device)
        allowed = (labels == classes) | ((labels > self.types) & (classes > 0))
        lesion = labels[:, 0] > 0
        found, true = torch.broadcast_tensors(deltas[lesion], torch.cat(wanted)[lesion, None])
        errors = functional.smooth_l1_loss(found, true, beta=1 / 9, reduction="none").sum(2)
        shares = allowed[lesion] / allowed[lesion].sum(1, keepdim=True)
        return partial_entropy(logits, allowed).mean() + (errors * shares).sum() / len(labels)


class _Backbone(nn.Module):
    def __init__(self, settings: NetworkSettings, channels: int, size: int) -> None:
        super().__init__()
        self.encoder, widths = new_encoder(settings, channels, size)
        self.out_channels = settings.width
        self.pyramid = ops.FeaturePyramidNetwork(widths, settings.width, LastLevelMaxPool())

    def forward(self, films: Tensor) -> dict[str, Tensor]:
        return self.pyramid({str(level): each for level, each in enumerate(self.encoder(films)[-4:])})
