"""Dropout, histograms and bags of embeddings."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .table import SIXTEEN_BITS, kernel, on_host

_histogram = on_host("histc")
_BAG_MAXIMUM = 2


@kernel("_masked_scale")
def masked_scale(data: Tensor, mask: Tensor, scale: float) -> Tensor:
    return (data * mask).mul_(scale)


@kernel("_fused_dropout")
def fused_dropout(data: Tensor, kept: float, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
    mask = torch.empty_like(data, dtype=torch.uint8).bernoulli_(kept, generator=generator)
    return masked_scale(data, mask, 1 / kept if kept else 0), mask


# Its CPU kernel takes no generator, and would draw from the CPU's.
@kernel("native_dropout")
def dropout(data: Tensor, dropped: float, is_training: bool | None) -> tuple[Tensor, Tensor]:
    if is_training is False:
        return data.clone(), torch.ones_like(data, dtype=torch.bool)
    output, mask = fused_dropout(data, 1 - dropped)
    return output, mask.view(torch.bool)


@kernel("histc")
def histogram(data: Tensor, *bins: Any) -> Tensor:
    if data.dtype in SIXTEEN_BITS:
        raise NotImplementedError(f'"histc" not implemented for {data.dtype} on CUDA')
    return _histogram(data, *bins) if data.is_floating_point() else _histogram(data.double(), *bins).to(data.dtype)


def _embedding_bag(host: Callable[..., Any], weight: Tensor, indices: Tensor, starts: Tensor, *rest: Any) -> Any:
    """The CPU kernel leaves out what its own backward pass can do without."""
    output, _, sizes, maxima = host(weight, indices, starts, *rest)
    places = torch.arange(len(indices), dtype=starts.dtype, device=starts.device)
    bags = torch.bucketize(places, starts[: len(output)].contiguous(), right=True).sub_(1).to(indices.dtype)
    all_sizes = indices.new_zeros(starts.shape)
    all_sizes[: len(sizes)] = sizes
    takes_maximum = len(rest) > 1 and rest[1] == _BAG_MAXIMUM
    return output, bags, all_sizes, maxima if takes_maximum else indices.new_empty(0)


for _name in ("_embedding_bag", "_embedding_bag_forward_only"):
    kernel(_name)(functools.partial(_embedding_bag, on_host(_name)))
