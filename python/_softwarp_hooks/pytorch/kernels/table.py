"""Where kernels enter themselves, and what they share."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: dict[str, Callable[..., Any]] = {}
HOST_OPERATORS: list[str] = []
SIXTEEN_BITS = (torch.float16, torch.bfloat16)


def kernel(name: str) -> Callable[[Function], Function]:
    """Makes a function the CUDA kernel of an operator of ATen, in the versions that have it."""

    def add(function: Function) -> Function:
        KERNELS[f"aten::{name}"] = function
        return function

    return add


def on_host(name: str) -> Callable[..., Any]:
    """The CPU kernel of an operator, for CUDA tensors, even where `kernel` has replaced the operator."""
    HOST_OPERATORS.append(name)
    base, _, overload = name.partition(".")

    def call(*arguments: Any, **keywords: Any) -> Any:
        return getattr(getattr(torch.ops.softwarp, base), overload or "default")(*arguments, **keywords)

    return call


def wide(tensor: Tensor | None) -> Tensor:
    """In the type that a CUDA kernel computes in. None stays None."""
    return tensor.float() if tensor is not None and tensor.dtype in SIXTEEN_BITS else tensor


def typed_like(tensor: Tensor | None, model: Tensor | None) -> Tensor:
    return tensor if tensor is None or model is None or tensor.dtype == model.dtype else tensor.to(model.dtype)


def laid_out_like(tensor: Tensor, model: Tensor) -> Tensor:
    """With the type of `model`, and its dimensions in the same order in memory."""
    if tensor.shape == model.shape:
        if tensor.dtype == model.dtype and tensor.stride() == model.stride():
            return tensor
        return torch.empty_like(model, device=tensor.device).copy_(tensor)
    order = sorted(range(model.dim()), key=model.stride, reverse=True)
    return torch.empty_permuted(tensor.shape, order, dtype=model.dtype, device=tensor.device).copy_(tensor)


def into(out: Tensor, result: Tensor) -> Tensor:
    return out.resize_(result.shape).copy_(result)
