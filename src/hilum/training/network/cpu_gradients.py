"""The same gradients as torch's, by ways that are quicker on a CPU.

torch's CPU library, oneDNN, has no fast kernel for the input's gradient of a strided depthwise convolution in
bfloat16, nor for the weights' gradient of one that is wider than 3. Those few layers would take half of a
MobileNetV3's training step, so their gradients are put together here from the kernels that are fast.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.grad import conv2d_weight
from torch.overrides import TorchFunctionMode

Pair = tuple[int, int]

_WIDEST = 3  # of the kernels for whose weights oneDNN has a fast gradient


class QuickGradients(TorchFunctionMode):
    """A forward pass within this context gives what it always does, and records the quicker backward pass."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if function is functional.conv2d and len(args) == 7 and _is_depthwise(*args):
            features, kernel, bias, stride, padding, *_ = args
            if torch.is_autocast_enabled("cpu"):
                features = features.to(torch.get_autocast_dtype("cpu"))
            output = _Depthwise.apply(features, kernel.to(features.dtype), stride, padding)
            return output if bias is None else output + bias.to(output.dtype)[:, None, None]
        if function is Tensor.mean and args[1:] == ((2, 3),) and args[0].dtype != torch.float16:
            # The gradient of a mean is written out channels first, and is then slow to add to the others.
            return args[0].sum((2, 3), **(kwargs or {})) / (args[0].shape[2] * args[0].shape[3])
        return function(*args, **(kwargs or {}))


def _is_depthwise(
    features: Tensor,
    kernel: Tensor,
    bias: Tensor | None,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    groups: int,
) -> bool:
    """With a dilation or an unusual padding, the layer is left to torch."""
    is_plain = dilation == (1, 1) and isinstance(padding, tuple) and isinstance(stride, tuple)
    return (
        is_plain and kernel.shape[:2] == (groups, 1) and groups > 1 and max(padding) < min(kernel.shape[2:])
    )


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, kernel: Tensor, stride: Pair, padding: Pair) -> Tensor:
        context.save_for_backward(features, kernel)
        context.stride, context.padding = stride, padding
        return functional.conv2d(features, kernel, None, stride, padding, groups=len(kernel))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, kernel = context.saved_tensors
        given = features, kernel, gradient, context.stride, context.padding
        of_features, of_kernel = context.needs_input_grad[:2]
        return (
            _input_gradient(*given) if of_features else None,
            _kernel_gradient(*given) if of_kernel else None,
            None,
            None,
        )


def _input_gradient(
    features: Tensor, kernel: Tensor, gradient: Tensor, stride: Pair, padding: Pair
) -> Tensor:
    """The output's gradient, with zeros where the stride skipped, convolved with the reversed kernel."""
    groups, reach = len(kernel), kernel.shape[2:]
    if stride != (1, 1):
        size = (
            side + 2 * pad - k + 1 for side, pad, k in zip(features.shape[2:], padding, reach, strict=True)
        )
        spread = gradient.new_zeros(len(gradient), *size, groups).permute(0, 3, 1, 2)
        spread[..., :: stride[0], :: stride[1]] = gradient
        gradient = spread
    margin = [k - 1 - pad for k, pad in zip(reach, padding, strict=True)]
    return functional.conv2d(gradient, kernel.flip(2, 3), padding=margin, groups=groups)


def _kernel_gradient(
    features: Tensor, kernel: Tensor, gradient: Tensor, stride: Pair, padding: Pair
) -> Tensor:
    """A wide kernel's is found three columns at a time, each from the features that those columns meet."""
    groups, _, height, width = kernel.shape
    if width <= _WIDEST:
        return conv2d_weight(features, kernel.shape, gradient, stride, padding, groups=groups)
    padded = functional.pad(features, (padding[1], padding[1]))
    span, whole = (gradient.shape[3] - 1) * stride[1] + _WIDEST, torch.empty_like(kernel)
    for first in (min(column, width - _WIDEST) for column in range(0, width, _WIDEST)):
        met = padded[..., first : first + span].contiguous(memory_format=torch.channels_last)
        whole[..., first : first + _WIDEST] = conv2d_weight(
            met, (groups, 1, height, _WIDEST), gradient, stride, (padding[0], 0), groups=groups
        )
    return whole
