"""The fused attention kernels: flash, memory-efficient and cuDNN's. The first two take positions before heads."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .attention_math import Attention, Band
from .table import kernel, laid_out_like

_LOG_SUMS_ALIGNMENT = 32
_BIAS_ALIGNMENT = 16
_CAUSAL_FROM_END = 2
Starts = tuple[Tensor | None, Tensor | None]  # of each sequence's queries and keys, if sequences lie end to end


def _refuse(operator: str, options: dict[str, Any]) -> None:
    """The options that are left, but for those that only say how to divide the work."""
    for name, value in options.items():
        if value is not None and value is not False and not name.startswith("num_splits"):
            raise NotImplementedError(f"Softwarp cannot run aten::{operator} with {name}")


def _new_seed(query: Tensor, dropout: float) -> Tensor:
    seed = query.new_zeros((), dtype=torch.long)
    return seed.random_() if dropout else seed


def _spans(starts: Tensor) -> list[slice]:
    return [slice(*ends) for ends in pairwise(starts.tolist())]


def _parts(attention: Attention, starts: Starts) -> Iterator[tuple[Attention, slice, slice]]:
    for index, (queries, keys) in enumerate(zip(*map(_spans, starts), strict=True)):
        yield attention.part(index, queries, keys), queries, keys


def _forward(attention: Attention, starts: Starts) -> tuple[Tensor, Tensor]:
    if starts[0] is None:
        return attention.forward()
    rows = attention.query.shape[:-1]
    log_sums = attention.query.new_zeros(rows, dtype=torch.float)
    output = log_sums.new_zeros(*rows, attention.value.size(-1))
    for part, queries, _ in _parts(attention, starts):
        output[:, :, queries], log_sums[:, :, queries] = part.forward()
    return output, log_sums


def _backward(attention: Attention, starts: Starts, saved: list[Tensor], wants_bias: bool = False) -> list[Tensor]:
    """`saved` holds the output's gradient, the output and the logarithms of the sums."""
    if starts[0] is None:
        return attention.backward(saved[0], saved[1], saved[2], wants_bias)
    grads = [torch.zeros_like(operand) for operand in (attention.query, attention.key, attention.value)]
    for part, queries, keys in _parts(attention, starts):
        parts = part.backward(*(tensor[:, :, queries] for tensor in saved))
        grads[0][:, :, queries], grads[1][:, :, keys], grads[2][:, :, keys] = parts
    return grads


def _heads_first(tensor: Tensor) -> Tensor:
    return (tensor if tensor.dim() == 4 else tensor[None]).transpose(1, 2)


def _positions_first(tensor: Tensor, model: Tensor) -> Tensor:
    tensor = tensor.transpose(1, 2)
    return laid_out_like(tensor if model.dim() == 4 else tensor[0], model)


def _flash(operands: list[Tensor], is_causal: bool, dropout: float, seed: Tensor, options: dict[str, Any]) -> Attention:
    windows = options.pop("window_size_left", None), options.pop("window_size_right", None)
    left, right = (None if size is None or size < 0 else size for size in windows)
    band = Band(left, 0 if is_causal else right, ends_meet=True)
    query, key, value = map(_heads_first, operands)
    return Attention(query, key, value, None, band, options.pop("scale", None), dropout, seed)


@kernel("_flash_attention_forward")
def flash_forward(*arguments: Any, **options: Any) -> tuple[Tensor, ...]:
    *operands, query_starts, key_starts, _, _, dropout, is_causal, wants_debug_mask = arguments
    query = operands[0]
    seed = _new_seed(query, dropout)
    attention = _flash(operands, is_causal, dropout, seed, options)
    _refuse("_flash_attention_forward", options | {"return_debug_mask": wants_debug_mask})
    output, log_sums = _forward(attention, (query_starts, key_starts))
    state = seed.repeat(2).view(torch.uint64)
    log_sums = log_sums if query_starts is None else log_sums[0]
    return _positions_first(output, query), log_sums, state, state[0].clone(), query.new_empty(0)


@kernel("_flash_attention_backward")
def flash_backward(*arguments: Any, **options: Any) -> tuple[Tensor, ...]:
    grad, *operands, output, log_sums, query_starts, key_starts, _, _, dropout, is_causal, state, _ = arguments
    attention = _flash(operands, is_causal, dropout, state.view(torch.long)[0], options)
    _refuse("_flash_attention_backward", options)
    saved = [_heads_first(grad), _heads_first(output), log_sums if query_starts is None else log_sums[None]]
    return tuple(map(_positions_first, _backward(attention, (query_starts, key_starts), saved), operands))


def _efficient(
    operands: list[Tensor], mask_type: int, dropout: float, seed: Tensor, options: dict[str, Any]
) -> Attention:
    window = options.pop("window_size", None)
    band = Band(window - 1 if window else None, 0 if mask_type else None, mask_type == _CAUSAL_FROM_END)
    query, key, value = map(_heads_first, operands[:3])
    return Attention(query, key, value, operands[3], band, options.pop("scale", None), dropout, seed)


def _round_up(size: int, multiple: int) -> int:
    return size + -size % multiple


@kernel("_efficient_attention_forward")
def efficient_forward(*arguments: Any, **options: Any) -> tuple[Tensor | int, ...]:
    *operands, query_starts, key_starts, most_queries, most_keys, dropout, mask_type = arguments[:10]
    wants_log_sums = any(arguments[10:])
    query, key, _, bias = operands
    seed = _new_seed(query, dropout)
    attention = _efficient(operands, mask_type, dropout, seed, options)
    if query_starts is None:
        most_queries, most_keys = query.size(1), key.size(1)
    else:
        options["both a bias and sequences of several lengths"] = bias
    _refuse("_efficient_attention_forward", options)
    output, log_sums = _forward(attention, (query_starts, key_starts))

    batch = query.size(0) if query_starts is None else len(query_starts) - 1
    padded = log_sums.new_zeros(batch, query.size(2), _round_up(most_queries, _LOG_SUMS_ALIGNMENT) * wants_log_sums)
    if wants_log_sums and query_starts is None:
        padded[..., :most_queries] = log_sums
    elif wants_log_sums:
        for row, span in zip(padded, _spans(query_starts), strict=True):
            row[:, : span.stop - span.start] = log_sums[0, :, span]
    output = output.transpose(1, 2).contiguous().to(query.dtype)
    return output, padded, seed, seed.clone(), most_queries, most_keys or key.size(1)


@kernel("_efficient_attention_backward")
def efficient_backward(*arguments: Any, **options: Any) -> tuple[Tensor | None, ...]:
    grad, *operands, output, query_starts, key_starts, _, _, padded, dropout, seed, _, mask_type, wants_bias = arguments
    attention = _efficient(operands, mask_type, dropout, seed, options)
    _refuse("_efficient_attention_backward", options)
    if query_starts is None:
        log_sums = padded[..., : output.size(1)]
    else:
        rows = zip(padded, _spans(query_starts), strict=True)
        log_sums = torch.cat([row[:, : span.stop - span.start] for row, span in rows], -1)[None]
    saved = [_heads_first(grad), _heads_first(output), log_sums]
    grads = _backward(attention, (query_starts, key_starts), saved, wants_bias)
    grad_bias = None
    if wants_bias:
        *rows_shape, keys = operands[3].shape
        grad_bias = operands[3].new_empty(*rows_shape, _round_up(keys, _BIAS_ALIGNMENT))[..., :keys].copy_(grads[3])
    results = (grad.transpose(1, 2).contiguous().to(output.dtype) for grad in grads[:3])
    return *results, grad_bias


@kernel("_scaled_dot_product_cudnn_attention")
def cudnn_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    wants_log_sums: bool,
    dropout: float = 0.0,
    is_causal: bool = False,
    wants_debug_mask: bool = False,
    scale: float | None = None,
) -> tuple[Tensor | int | None, ...]:
    seed = _new_seed(query, dropout)
    band = Band(right=0 if is_causal else None)
    output, log_sums = Attention(query, key, value, bias, band, scale, dropout, seed).forward()
    lengths = query.size(2), key.size(2)
    return laid_out_like(output, query), log_sums[..., None], None, None, *lengths, seed, seed.clone(), None


@kernel("_scaled_dot_product_cudnn_attention_backward")
def cudnn_backward(*arguments: Any, scale: float | None = None) -> tuple[Tensor, ...]:
    grad, query, key, value, output, log_sums, seed, _, bias, *_, dropout, is_causal = arguments
    attention = Attention(query, key, value, bias, Band(right=0 if is_causal else None), scale, dropout, seed)
    return tuple(map(laid_out_like, attention.backward(grad, output, log_sums[..., 0]), (query, key, value)))
