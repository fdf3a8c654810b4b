"""Normalisations and softmaxes, whose CUDA kernels compute in 32 bits and keep their statistics so."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .table import SIXTEEN_BITS, into, kernel, on_host, typed_like, wide

_softmax_backward = on_host("_softmax_backward_data")
_log_softmax_backward = on_host("_log_softmax_backward_data")
_group_norm = on_host("native_group_norm")
_layer_norm = on_host("native_layer_norm")
_layer_norm_backward = on_host("native_layer_norm_backward")
_batch_norm = on_host("native_batch_norm")
_batch_norm_backward = on_host("native_batch_norm_backward")


def _softmax(host: Callable[..., Tensor], data: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return host(data.float() if half_to_float else data, dim, False)


for _name in ("_softmax", "_log_softmax"):
    kernel(_name)(functools.partial(_softmax, on_host(_name)))


@kernel("_softmax_backward_data")
def softmax_backward(grad: Tensor, output: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    if output.dtype not in SIXTEEN_BITS:
        return _softmax_backward(grad, output, dim, grad.dtype).to(dtype)
    products = wide(grad * output).contiguous()  # which a GPU rounds before it sums them
    return products.addcmul_(output, products.sum(dim, keepdim=True), value=-1).to(dtype)


@kernel("_log_softmax_backward_data")
def log_softmax_backward(grad: Tensor, output: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    return _log_softmax_backward(grad, output, dim, grad.dtype).to(dtype)


def _refuse_mixed_types(data: Tensor, *parameters: Tensor | None) -> None:
    for parameter in parameters:
        if parameter is not None and parameter.dtype != data.dtype:
            raise RuntimeError(f"expected scalar type {data.dtype} but found {parameter.dtype}")


@kernel("native_group_norm")
def group_norm(data: Tensor, weight: Tensor | None, bias: Tensor | None, *rest: Any) -> tuple[Tensor, ...]:
    _refuse_mixed_types(data, weight, bias)
    return tuple(_group_norm(data, weight, bias, *rest))


@kernel("native_layer_norm")
def layer_norm(data: Tensor, shape: list[int], weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, ...]:
    _refuse_mixed_types(data, weight, bias)
    output, mean, inverse_deviation = _layer_norm(wide(data), shape, wide(weight), wide(bias), eps)
    return typed_like(output, data), mean, inverse_deviation


@kernel("native_layer_norm_backward")
def layer_norm_backward(grad: Tensor, data: Tensor, shape: list[int], *rest: Any) -> tuple[Tensor, ...]:
    *saved, wanted = rest
    grads = _layer_norm_backward(wide(grad), wide(data), shape, *map(wide, saved), wanted)
    return tuple(typed_like(each, data) for each in grads)


def _rms_dimensions(shape: list[int]) -> list[int]:
    return list(range(-len(shape), 0))


@kernel("_fused_rms_norm")
def rms_norm(data: Tensor, shape: list[int], weight: Tensor | None, eps: float | None) -> tuple[Tensor, Tensor]:
    values = wide(data).contiguous()
    eps = torch.finfo(values.dtype).eps if eps is None else eps
    factor = values.square().mean(_rms_dimensions(shape), keepdim=True).add_(eps).rsqrt_()
    output = values * factor
    return typed_like(output if weight is None else output.mul_(weight), data), factor


@kernel("_fused_rms_norm_backward")
def rms_norm_backward(
    grad: Tensor, data: Tensor, shape: list[int], factor: Tensor, weight: Tensor | None, wanted: list[bool]
) -> tuple[Tensor | None, Tensor | None]:
    grad, normal = wide(grad).contiguous(), wide(data).contiguous() * factor
    grad_data = grad_weight = None
    if wanted[0]:
        scaled = grad if weight is None else grad * weight
        grad_data = (scaled - normal * (scaled * normal).mean(_rms_dimensions(shape), keepdim=True)) * factor
    if wanted[1] and weight is not None:
        grad_weight = (grad * normal).sum_to_size(shape)
    return typed_like(grad_data, data), typed_like(grad_weight, weight)


@kernel("native_batch_norm")
@kernel("_native_batch_norm_legit")
def batch_norm(data: Tensor, weight: Tensor, bias: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    *running, is_training, momentum, eps = rest
    wide_running = [wide(statistic) for statistic in running]
    output, *saved = _batch_norm(wide(data), wide(weight), wide(bias), *wide_running, is_training, momentum, eps)
    if not is_training:
        saved = [wide_running[0].clone(), (wide_running[1] + eps).rsqrt_()]
    for statistic, updated in zip(running, wide_running, strict=True):
        if is_training and updated is not statistic:
            statistic.copy_(updated)
    return typed_like(output, data), *saved


@kernel("_native_batch_norm_legit.no_stats")
def batch_norm_without_statistics(data: Tensor, weight: Tensor, bias: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return batch_norm(data, weight, bias, None, None, *rest)


@kernel("_batch_norm_with_update")
def batch_norm_with_update(*arguments: Any) -> tuple[Tensor, ...]:
    *tensors, momentum, eps = arguments
    return *batch_norm(*tensors, True, momentum, eps), tensors[0].new_empty(0, dtype=torch.uint8)


@kernel("native_batch_norm_backward")
@kernel("batch_norm_backward")
def batch_norm_backward(*arguments: Any) -> tuple[Tensor, ...]:
    _, data, weight, *_ = arguments
    grad_data, *grads = _batch_norm_backward(*map(wide, arguments[:7]), *arguments[7:10])
    return typed_like(grad_data, data), *(typed_like(each, weight) for each in grads)


# The steps of SyncBatchNorm, between which processes exchange their statistics.


def _all_but_channels(data: Tensor) -> list[int]:
    return [0, *range(2, data.dim())]


def _by_channel(vector: Tensor, data: Tensor) -> Tensor:
    return wide(vector).reshape(-1, *[1] * (data.dim() - 2))


@kernel("batch_norm_stats")
def statistics(data: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(wide(data), _all_but_channels(data), correction=0)
    return mean, variance.add_(eps).rsqrt_()


@kernel("batch_norm_gather_stats_with_counts")
def gather_statistics(data: Tensor, means: Tensor, inverse_deviations: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    running_mean, running_variance, momentum, eps, counts = rest
    counts = wide(counts).reshape(-1, 1)
    total = counts.sum()
    mean = (means * counts).sum(0) / total
    squares = ((inverse_deviations**-2 - eps + (means - mean).square()) * counts).sum(0)
    for running, latest in ((running_mean, mean), (running_variance, squares / (total - 1))):
        if running is not None:
            running.copy_(wide(running).lerp(latest, momentum))
    return mean, (squares / total + eps).rsqrt()


@kernel("batch_norm_gather_stats")
def gather_statistics_of_equal_parts(data: Tensor, means: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return gather_statistics(data, means, *rest[:-1], means.new_full([len(means)], rest[-1]))


@kernel("batch_norm_elemt")
@kernel("batch_norm_elemt.out")
def normalize(
    data: Tensor, weight: Tensor | None, bias: Tensor | None, *rest: Any, out: Tensor | None = None
) -> Tensor:
    mean, inverse_deviation, _ = rest
    factor = inverse_deviation if weight is None else inverse_deviation * weight
    output = (wide(data) - _by_channel(mean, data)) * _by_channel(factor, data)
    if bias is not None:
        output += _by_channel(bias, data)
    return typed_like(output, data) if out is None else into(out, output)


@kernel("batch_norm_backward_reduce")
def reduce_gradients(grad: Tensor, data: Tensor, mean: Tensor, *rest: Any) -> tuple[Tensor | None, ...]:
    inverse_deviation, weight, wants_data, wants_weight, wants_bias = rest
    total = wide(grad).sum(_all_but_channels(data))
    moment = (wide(grad) * (data - _by_channel(mean, data))).sum(_all_but_channels(data))
    grad_weight = typed_like(moment * inverse_deviation, weight) if wants_weight else None
    grad_bias = typed_like(total.clone(), weight) if wants_bias else None
    return total if wants_data else None, moment if wants_data else None, grad_weight, grad_bias


@kernel("batch_norm_backward_elemt")
def data_gradient(grad: Tensor, data: Tensor, mean: Tensor, *rest: Any) -> Tensor:
    inverse_deviation, weight, total, moment, counts = rest
    count = counts.sum()
    slope = _by_channel(inverse_deviation.square() * moment / count, data)
    factor = _by_channel(inverse_deviation if weight is None else inverse_deviation * weight, data)
    centred = data - _by_channel(mean, data)
    return typed_like((grad - _by_channel(total / count, data) - centred * slope) * factor, data)
