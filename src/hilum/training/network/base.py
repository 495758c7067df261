"""What the loop and the export ask of any network, and the parts that all share."""

import hashlib
from collections.abc import Collection
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from hilum.errors import HilumError
from hilum.files import replacing
from hilum.model.card import Heads
from hilum.training.batch import Batch
from hilum.training.losses import Losses, label_losses, number_losses
from hilum.training.outputs import Outputs


class Network(nn.Module):
    """Takes films `(batch, channel, size, size)` and gives named outputs, `embedding` among them.

    `class.NAME` are logits and, outside training, `map.NAME` their class activation maps, less the mean over
    the classes. `mask.NAME` are logits at about half the input's size. Each cell of a grid at a sixteenth of
    that size proposes one box: a logit in `box.score`, `x0, y0, x1, y1` from 0 to 1 in `box.corners`, and a
    logit for each type, if there are types, in `box.types`. Those are pneumonia's; another finding's are
    `box.score.NAME` and `box.corners.NAME`. `value.NAME` is a numeric head's number.

    A network that `ranks_boxes` gives its own choice of boxes instead, whose order nothing may rely on.
    """

    ranks_boxes = False
    untrained: Collection[str] = ()  # of a teacher: the keys of the heads that it had no labels for
    cpu_batch = 16  # a CPU takes a larger batch in parts, to bound its memory

    def __init__(self, heads: Heads) -> None:
        super().__init__()
        self.heads = heads

    def losses(self, batch: Batch) -> tuple[Losses, Outputs]:
        """Each head's loss for each film against its labels, and the outputs that further losses may use."""
        outputs = self(batch.films)
        numbers = number_losses(outputs, batch.numbers, self.heads.numbers)
        numbers = {name: loss * batch.known[name] for name, loss in numbers.items()}
        return label_losses(outputs, batch) | numbers, outputs

    def last_layers(self, head: str) -> list[nn.Linear]:
        """The linear layers, if any, whose sum is a class head's logits or a numeric head's value."""
        return []

    def early_layers(self, stride: int) -> set[str]:
        """The names of the encoder's tensors from which its features at this stride are made."""
        return set()

    def freeze(self, names: Collection[str]) -> None:
        """Keep these tensors as they are, the statistics of their batch normalisations included."""
        for name, weights in self.named_parameters():
            weights.requires_grad_(name not in names)
        for module in self.modules():
            if module is not self and [*module.parameters()] and not is_learning(module):
                module.eval()

    def digest(self) -> str:
        """A text that changes when any of the weights does."""
        digest = hashlib.sha256()
        for tensor in self.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()

    def save(self, path: Path) -> None:
        """Kernels and matrices go as float16; the few vectors, whose range is wider, stay float32."""
        tensors = {
            name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in self.state_dict().items()
            if "auxiliary." not in name  # these heads serve only in training
        }
        with replacing(path) as temporary:
            temporary.write_bytes(save(tensors))

    def load(self, path: Path, saved: Heads) -> set[str]:
        """Take the weights of a network that had the heads `saved`, for all the parts that both have.

        Gives the names of the tensors that were taken.
        """
        places = {head: str(place) for place, head in enumerate(self.heads.classes.items())}
        theirs, tensors = list(saved.classes.items()), {}
        try:
            stored = load_file(path)
        except SafetensorError as error:
            raise HilumError(f"{path} is damaged: {error}") from error
        for name, tensor in stored.items():
            stream, is_class, rest = name.partition("classes.")
            place, _, part = rest.partition(".")
            if ("box_types." in name or "box_predictor." in name) and saved.box_types != self.heads.box_types:
                continue
            if not is_class:
                tensors[name] = tensor
            elif theirs[int(place)] in places:
                tensors[f"{stream}classes.{places[theirs[int(place)]]}.{part}"] = tensor
        # A class head that becomes a finding moves onto the branch, and starts afresh.
        own = self.state_dict()
        moved = {
            name.rpartition(".")[0]
            for name in tensors
            if name in own and "classes." in name and own[name].shape != tensors[name].shape
        }
        tensors = {name: tensor for name, tensor in tensors.items() if name.rpartition(".")[0] not in moved}
        missing = self.load_state_dict(tensors, strict=False).missing_keys
        if saved == self.heads and any(
            "auxiliary." not in name and "branch." not in name for name in missing
        ):
            raise HilumError(f"{path} does not hold the weights of this network")
        return set(tensors)


def is_learning(module: nn.Module) -> bool:
    return any(weights.requires_grad for weights in module.parameters())


def standardised(films: Tensor) -> Tensor:
    """Each channel of each film, with a mean of 0 and a deviation of 1."""
    centred = films - _mean(films)
    return centred * torch.rsqrt(_mean(centred * centred) + 1e-4)


def _mean(films: Tensor) -> Tensor:
    """Row by row, since ONNX Runtime's one sum of a million pixels is wrong in the fourth digit."""
    return films.mean(3, keepdim=True).mean(2, keepdim=True)


def block(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1, stride: int = 1) -> nn.Module:
    padding = dilation * (kernel // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
