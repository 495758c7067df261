"""The quicker backward pass, against torch's own."""

from contextlib import nullcontext

import pytest
import timm
import torch
from torch import nn

from hilum.training.network.cpu_gradients import QuickGradients


def gradients(network, films, context):
    films = films.clone().requires_grad_()
    with context:
        output = network(films)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1), dtype=output.dtype)
    return output, torch.autograd.grad((output * weights).sum(), [films, *network.parameters()])


@pytest.mark.parametrize("kernel", [3, 5, 7, (3, 4)])
@pytest.mark.parametrize("stride", [1, 2, (3, 2)])
@pytest.mark.parametrize("padding", [0, 2])
def test_a_depthwise_convolution_has_torchs_gradients(kernel, stride, padding):
    torch.manual_seed(0)
    layer = nn.Conv2d(4, 4, kernel, stride, padding, groups=4, bias=kernel == 7).double()
    films = torch.randn(2, 4, 11, 14, dtype=torch.float64)
    quick, plain = (gradients(layer, films, context) for context in (QuickGradients(), nullcontext()))
    assert quick[0].grad_fn.name() != plain[0].grad_fn.name()
    torch.testing.assert_close(quick, plain)


@pytest.mark.parametrize("encoder", ["mobilenetv3_small_050", "tf_efficientnetv2_b0"])
def test_a_whole_encoder_has_torchs_gradients(encoder):
    torch.manual_seed(0)
    network, films = timm.create_model(encoder, num_classes=3).double(), torch.randn(3, 3, 48, 48).double()
    torch.testing.assert_close(
        *(gradients(network, films, each) for each in (QuickGradients(), nullcontext()))
    )
