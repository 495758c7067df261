"""Changes to one class head's loss: class weights, and three ways to learn from unlabelled films."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hilum.training.batch import Batch
from hilum.training.examples import Examples
from hilum.training.losses import labelled
from hilum.training.outputs import Outputs
from hilum.training.processes import gathered
from hilum.training.recipe import Recipe


def extra_losses(recipe: Recipe, examples: Examples, films: np.ndarray) -> list[nn.Module]:
    """Each takes the first class head's loss, the outputs, the batch and the share done, and gives a loss."""
    extras: list[nn.Module] = []
    head = recipe.first_head
    if recipe.balance == "class-weights":
        extras.append(ClassWeights(head, examples.classes[head][films]))
    if recipe.semi.method == "pseudo-label":
        extras.append(PseudoLabel(head))
    if recipe.semi.method == "temporal-ensembling":
        extras.append(TemporalEnsemble(head, *examples.classes[head].shape))
    if examples.soft_labels is not None:
        extras.append(SoftLabels(head, examples.soft_labels))
    return extras


class ClassWeights(nn.Module):
    """Every class counts as much in all, however few its films."""

    weights: Tensor

    def __init__(self, head: str, allowed: np.ndarray) -> None:
        super().__init__()
        counts = allowed[allowed.sum(1) == 1].sum(0).clip(1)
        self.head = head
        self.register_buffer("weights", torch.tensor(counts.mean() / counts, dtype=torch.float32))

    def forward(self, loss: Tensor, outputs: Outputs, batch: Batch, done: float) -> Tensor:
        allowed = batch.classes[self.head]
        return loss * (allowed * self.weights).sum(1) / allowed.sum(1)


class SoftLabels(nn.Module):
    """Xie et al. 2020: an augmented film learns what a teacher saw in the plain film."""

    targets: Tensor

    def __init__(self, head: str, targets: np.ndarray) -> None:
        super().__init__()
        self.head = head
        self.register_buffer("targets", torch.from_numpy(targets))

    def forward(self, loss: Tensor, outputs: Outputs, batch: Batch, done: float) -> Tensor:
        logits = outputs[f"class.{self.head}"]
        return loss + functional.cross_entropy(logits, self.targets[batch.indices], reduction="none")


class PseudoLabel(nn.Module):
    """Lee 2013: an unlabelled film learns its likeliest class, more and more from 10% to 60% of the run."""

    def __init__(self, head: str) -> None:
        super().__init__()
        self.head = head

    def forward(self, loss: Tensor, outputs: Outputs, batch: Batch, done: float) -> Tensor:
        logits = outputs[f"class.{self.head}"]
        own = functional.cross_entropy(logits, logits.argmax(1), reduction="none")
        return loss + min(max((done - 0.1) / 0.5, 0), 1) * own * ~labelled(batch, self.head)


class TemporalEnsemble(nn.Module):
    """Laine and Aila 2017: each film is drawn to the running mean of its own earlier predictions."""

    _MOMENTUM, _WEIGHT, _RAMP = 0.6, 3.0, 0.3
    history: Tensor

    def __init__(self, head: str, films: int, classes: int) -> None:
        super().__init__()
        self.head = head
        self.register_buffer("history", torch.zeros(films, classes))

    def forward(self, loss: Tensor, outputs: Outputs, batch: Batch, done: float) -> Tensor:
        found, past = outputs[f"class.{self.head}"].softmax(1), self.history[batch.indices]
        self.history[gathered(batch.indices)] = gathered(found.detach().lerp(past, self._MOMENTUM))
        mass = past.sum(1, keepdim=True)  # under 1 at first; dividing by it is the paper's bias correction
        distance = (found - past / mass.clamp(min=1e-6)).square().sum(1) * (mass[:, 0] > 0)
        return loss + self._WEIGHT * math.exp(-5 * (1 - min(done / self._RAMP, 1)) ** 2) * distance
