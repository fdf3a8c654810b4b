"""Convolutions, with cuDNN's layouts and rounding."""

from typing import Any

import torch
from torch import Tensor

from .table import SIXTEEN_BITS, kernel, on_host

_convolution = on_host("_convolution")
_convolution_backward = on_host("convolution_backward")


def _layout(data: Tensor, weight: Tensor) -> torch.memory_format:
    return torch._C._conv_determine_backend_memory_format(data, weight, torch._C._ConvBackend.Cudnn)


@kernel("_convolution")
def convolution(data: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Any) -> Tensor:
    # A GPU rounds the sums before it adds the bias.
    if bias is not None and bias.dtype == data.dtype in SIXTEEN_BITS:
        output = convolution(data, weight, None, *geometry)
        return output.add_(bias.reshape(output.size(1), *[1] * (output.dim() - 2)))
    return _convolution(data, weight, bias, *geometry).contiguous(memory_format=_layout(data, weight))


@kernel("convolution_backward")
def convolution_backward(grad: Tensor, data: Tensor, weight: Tensor, *geometry: Any) -> tuple[Tensor | None, ...]:
    *grads, grad_bias = _convolution_backward(grad, data, weight, *geometry)
    layout = _layout(data, weight)
    return *(None if each is None else each.contiguous(memory_format=layout) for each in grads), grad_bias


@kernel("_conv_depthwise2d")
@kernel("conv_depthwise3d")
def depthwise(data: Tensor, weight: Tensor, size: list[int], bias: Tensor | None, *geometry: list[int]) -> Tensor:
    stride, padding, dilation = geometry
    return torch.convolution(data, weight, bias, stride, padding, dilation, False, [0] * len(size), data.size(1))
