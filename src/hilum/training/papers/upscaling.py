"""The network of the CT paper: a small classifier and five upscale blocks, on an encoder's last features."""

import math

from torch import Tensor, nn
from torch.nn import functional

from hilum.model.card import CHECKS, Heads
from hilum.training.batch import Batch
from hilum.training.losses import Losses, dice_loss, label_losses
from hilum.training.network.base import Network, block, standardised
from hilum.training.network.encoder import new_encoder
from hilum.training.outputs import Outputs, mask_key
from hilum.training.recipe import NetworkSettings

_BLOCKS, _HIDDEN = 5, 10
_SEED = 15 / 1024  # the side from which five doublings make 480 pixels, as a share of the paper's input


class Upscaling(Network):
    """The first block has `width` channels, and each further one half as many. Masks learn by Dice alone."""

    def __init__(self, settings: NetworkSettings, heads: Heads, channels: int, size: int) -> None:
        super().__init__(heads)
        self.encoder, (*_, deepest) = new_encoder(settings, channels, size)
        self.classes = nn.ModuleList(_Classifier(deepest, len(each)) for each in heads.classes.values())
        if heads.masks:
            widths = [max(settings.width >> level, 8) for level in range(_BLOCKS)]
            self.upscale = nn.Sequential(*map(_Upscale, [deepest, *widths], widths))
            self.masks = nn.ModuleDict({mask_key(name): nn.Conv2d(widths[-1], 1, 1) for name in heads.masks})

    def forward(self, films: Tensor) -> Outputs:
        features = self.encoder(standardised(films))[-1]
        outputs = {"embedding": features.amax((2, 3))}
        for name, classifier in zip(self.heads.classes, self.classes, strict=True):
            assert isinstance(classifier, _Classifier)
            outputs[f"class.{name}"] = classifier(outputs["embedding"])
            if not self.training and name not in CHECKS:
                outputs[f"map.{name}"] = classifier.maps(outputs["embedding"], features)
        if self.heads.masks:
            seed = functional.interpolate(features, math.ceil(_SEED * films.shape[-1]), mode="bilinear")
            grown = self.upscale(seed)
            outputs |= {f"mask.{name}": self.masks[mask_key(name)](grown)[:, 0] for name in self.heads.masks}
        return {name: output.float() for name, output in outputs.items()}

    def losses(self, batch: Batch) -> tuple[Losses, Outputs]:
        outputs = self(batch.films)
        return label_losses(outputs, batch, dice_loss), outputs


class _Classifier(nn.Module):
    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.hidden, self.out = nn.Linear(channels, _HIDDEN), nn.Linear(_HIDDEN, classes)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.out(self.hidden(pooled).relu())

    def maps(self, pooled: Tensor, features: Tensor) -> Tensor:
        """Grad-CAM: the features weighted by each logit's slope, which passes through the live nodes."""
        nodes = functional.conv2d(features, self.hidden.weight[..., None, None])
        live = (self.hidden(pooled) > 0)[..., None, None]
        maps = functional.conv2d(nodes * live, self.out.weight[..., None, None])
        return maps - maps.mean(1, keepdim=True)


class _Upscale(nn.Module):
    """A residual block, then a transposed convolution that doubles each side."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shortcut = block(inputs, outputs, 1)
        self.residual = nn.Sequential(block(inputs, outputs), block(outputs, outputs))
        self.grow = nn.ConvTranspose2d(outputs, outputs, 4, 2, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.grow(self.shortcut(features) + self.residual(features))
