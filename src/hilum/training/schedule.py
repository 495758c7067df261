"""The optimiser, and its learning rate over a run."""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn

from hilum.training.network.transformer import Transformer
from hilum.training.recipe import Optimiser

_PLATEAU = 0.3  # what is left of the rate after a validation that is no better than the best


class Schedule(nn.Module):
    """A module, so that what it has seen of val goes into checkpoints."""

    best: Tensor
    cuts: Tensor

    def __init__(self, settings: Optimiser) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("best", torch.tensor(math.inf))
        self.register_buffer("cuts", torch.tensor(0))

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        """The encoder has a rate of its own, and only kernels and matrices decay."""
        settings, kinds = self.settings, defaultdict(list)
        own: dict[nn.Parameter, float] = {}
        for module in network.modules():
            if isinstance(module, Transformer):
                own |= module.rates(settings.encoder_rate)
        for name, weights in network.named_parameters():
            if not weights.requires_grad:
                continue
            share = own.get(weights, settings.encoder_rate) if "encoder." in name else None
            kinds[share, weights.ndim > 1].append(weights)
        groups = [
            {
                "params": weights,
                "peak": settings.learning_rate * (1 if share is None else share),
                "weight_decay": settings.weight_decay * decays,
            }
            for (share, decays), weights in kinds.items()
        ]
        return torch.optim.SGD(groups, momentum=0.9) if settings.kind == "sgd" else torch.optim.AdamW(groups)

    def set_rates(self, optimiser: torch.optim.Optimizer, done: float) -> None:
        factor = min(done / self.settings.warm_up, 1) * self._decay(done)
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * factor

    def observe(self, val_loss: float) -> None:
        self.cuts += self.best <= val_loss
        self.best.clamp_(max=val_loss)

    def _decay(self, done: float) -> float:
        match self.settings.schedule:
            case "cosine":
                return 0.51 + 0.49 * math.cos(math.pi * done)
            case "steps":
                return 0.1 ** sum(done >= milestone for milestone in self.settings.milestones)
            case "plateau":
                return _PLATEAU ** int(self.cuts)
        return 1
