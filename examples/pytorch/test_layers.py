# mypy: ignore-errors
"""Run these with `softwarp run -- pytest`, with `softwarp check -- pytest`, or on a GPU."""

import pytest
import torch
import torch.nn.functional as F
from layers import EPSILON, rms_norm, swiglu
from train import train


def plain_rms_norm(x):
    return F.rms_norm(x, x.shape[-1:], eps=EPSILON)


def plain_swiglu(x):
    gate, value = x.chunk(2, -1)
    return F.silu(gate) * value


@pytest.mark.parametrize("shape", [(1, 2), (3, 5, 70)])
@pytest.mark.parametrize(("layer", "plain"), [(rms_norm, plain_rms_norm), (swiglu, plain_swiglu)])
def test_a_layer_and_its_gradient(layer, plain, shape):
    torch.manual_seed(0)
    x = torch.randn(shape, device="cuda", requires_grad=True)
    result, expected = layer(x), plain(x)
    grad = torch.randn_like(result)
    torch.testing.assert_close(result, expected)
    torch.testing.assert_close(torch.autograd.grad(result, x, grad), torch.autograd.grad(expected, x, grad))


def test_the_model_learns():
    assert train() > 0.99
