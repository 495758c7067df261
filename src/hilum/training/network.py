"""The one network: a timm encoder, a feature pyramid, and heads for classes, masks and boxes."""

import logging
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from hilum.errors import HilumError
from hilum.files import replacing
from hilum.reading.card import Architecture, Heads
from hilum.training.recipe import NetworkSettings

Outputs = dict[str, Tensor]

_EMBEDDING = 512
_RARE = -3.0  # the first logit of a box or a mask, so that early steps are not spent on the background


class Network(nn.Module):
    """Takes films `(batch, 1, size, size)` and gives named outputs.

    `class.NAME` are logits, each linear in `embedding`.
    `mask.NAME` are logits at half the input's size. Each cell of a grid at a sixteenth of that size proposes
    one box: a logit in `box.score`, and `x0, y0, x1, y1` from 0 to 1 in `box.corners`.
    """

    def __init__(self, settings: NetworkSettings, heads: Heads) -> None:
        super().__init__()
        self.heads = heads
        self.encoder = _encoder(settings)
        c4, c8, c16, c32 = self.encoder.feature_info.channels()[-4:]
        width = settings.width
        self.top = _block(c32, width, 1)
        self.merge16 = _Merge(width, c16, width)
        self.context = nn.ModuleList(_block(width, width, dilation=dilation) for dilation in (2, 4))
        self.pool = _block(c32 + width, _EMBEDDING, 1)
        self.dropout = nn.Dropout(0.2)
        # A column's name need not be a valid attribute, so the layers are found by their place.
        self.classes = nn.ModuleList(nn.Linear(_EMBEDDING, len(each)) for each in heads.classes.values())
        if heads.masks:
            self.merge8 = _Merge(width, c8, width // 2)
            self.merge4 = _Merge(width // 2, c4, width // 4)
            self.masks = nn.ModuleDict({name: _output(width // 4, 4, 1, _RARE) for name in heads.masks})
        if heads.boxes:
            self.box_tower = _block(width, width)
            self.box_score = _output(width, 1, 3, _RARE)
            self.box_reach = _output(width, 4, 3, -2.0)

    def forward(self, films: Tensor) -> Outputs:
        centred = films - films.mean((2, 3), keepdim=True)
        standard = centred * torch.rsqrt((centred * centred).mean((2, 3), keepdim=True) + 1e-4)
        f4, f8, f16, f32 = self.encoder(standard)[-4:]
        p16 = self.merge16(self.top(f32), f16)
        for block in self.context:
            p16 = p16 + block(p16)
        outputs = self._classes(f32, p16)
        if self.heads.masks:
            outputs |= self._masks(self.merge4(self.merge8(p16, f8), f4), films.shape[-1] // 2)
        if self.heads.boxes:
            outputs |= self._boxes(self.box_tower(p16))
        return {name: output.float() for name, output in outputs.items()}

    def _classes(self, f32: Tensor, p16: Tensor) -> Outputs:
        features = self.pool(torch.cat([f32, _resized(p16, f32.shape[-1])], 1))
        outputs = {"embedding": features.mean((2, 3))}
        for name, layer in zip(self.heads.classes, self.classes, strict=True):
            outputs[f"class.{name}"] = layer(self.dropout(outputs["embedding"]))
        return outputs

    def _masks(self, p4: Tensor, size: int) -> Outputs:
        return {
            f"mask.{name}": _resized(functional.pixel_shuffle(layer(p4), 2), size)[:, 0]
            for name, layer in self.masks.items()
        }

    def _boxes(self, tower: Tensor) -> Outputs:
        reach = self.box_reach(tower).float().sigmoid().flatten(2).transpose(1, 2)
        centres = cell_centres(tower.shape[-1], tower.device)
        return {
            "box.score": self.box_score(tower).flatten(1),
            "box.corners": torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1),
        }

    def save(self, path: Path) -> None:
        """Kernels and matrices go as float16; the few vectors, whose range is wider, stay float32."""
        tensors = {
            name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in self.state_dict().items()
        }
        with replacing(path) as draft:
            draft.write_bytes(save(tensors))

    def load(self, path: Path, saved: Heads | None = None) -> None:
        """Take saved weights. If they had other heads, `saved`, take those that both have."""
        tensors = load_file(path)
        if saved is not None:
            theirs = {name: tensors.pop(name) for name in list(tensors) if name.startswith("classes.")}
            places = {head: place for place, head in enumerate(saved.classes.items())}
            for place, head in enumerate(self.heads.classes.items()):
                for part in ("weight", "bias") if head in places else ():
                    tensors[f"classes.{place}.{part}"] = theirs[f"classes.{places[head]}.{part}"]
        self.load_state_dict(tensors, strict=saved is None)


def saved_network(architecture: Architecture, heads: Heads, weights: Path) -> Network:
    settings = NetworkSettings(encoder=architecture.encoder, width=architecture.width, pretrained=False)
    network = Network(settings, heads)
    network.load(weights)
    return network


def cell_centres(cells: int, device: torch.device) -> Tensor:
    """`x, y` from 0 to 1 of each cell of a square grid, row by row."""
    steps = (torch.arange(cells, device=device, dtype=torch.float32) + 0.5) / cells
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)


class _Merge(nn.Module):
    """Adds a coarse level of the pyramid to the encoder's next finer features."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.coarse, self.fine = _block(coarse, width, 1), _block(fine, width, 1)
        self.mix = _block(width, width)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(self.fine(fine) + _resized(self.coarse(coarse), fine.shape[-1], "nearest"))


def _resized(features: Tensor, size: int, mode: str = "bilinear") -> Tensor:
    return features if features.shape[-1] == size else functional.interpolate(features, size, mode=mode)


def _block(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1) -> nn.Module:
    padding = dilation * (kernel // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _output(inputs: int, outputs: int, kernel: int, bias: float) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(torch.full((outputs,), bias))
    return layer


def _encoder(settings: NetworkSettings) -> Any:
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier's weights go unused
    options: dict[str, Any] = {"drop_path_rate": settings.drop_path} if settings.drop_path else {}
    if isinstance(settings.pretrained, Path):
        options["pretrained_cfg_overlay"] = {"file": str(settings.pretrained)}
    try:
        encoder: Any = timm.create_model(
            settings.encoder, pretrained=bool(settings.pretrained), features_only=True, in_chans=1, **options
        )
    except (RuntimeError, OSError, TypeError) as error:
        raise HilumError(
            f"timm cannot give the encoder {settings.encoder}: {error} "
            "(network.pretrained may also be a file of its weights, or false)"
        ) from error
    if encoder.feature_info.reduction()[-4:] != [4, 8, 16, 32]:
        raise HilumError(f"the encoder {settings.encoder} has no features at strides 4, 8, 16 and 32")
    return encoder
