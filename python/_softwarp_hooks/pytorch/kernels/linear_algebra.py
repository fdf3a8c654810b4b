"""Products with a wider result, LU without pivoting, and the layouts that cuFFT and cuSOLVER give."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .table import into, kernel, on_host, wide

_lu_factor = on_host("linalg_lu_factor_ex")
_lu = on_host("linalg_lu")


def _product(multiply: Callable[..., Tensor], *arguments: Any, out: Tensor | None = None, **factors: Any) -> Tensor:
    *matrices, dtype = arguments
    left, right = matrices[-2:]
    if left.dtype != right.dtype or dtype not in (left.dtype, wide(left.new_empty(0)).dtype):
        raise RuntimeError(f"out_dtype cannot be {dtype} for a product of {left.dtype} and {right.dtype}")
    result = multiply(*map(wide, matrices), **factors).to(dtype)
    return result if out is None else into(out, result)


for _name in ("mm", "bmm", "addmm", "baddbmm"):
    for _overload in ("dtype", "dtype_out"):
        kernel(f"{_name}.{_overload}")(functools.partial(_product, getattr(torch, _name)))


@kernel("linalg_lu_factor_ex")
def lu_factor(matrix: Tensor, pivot: bool = True, check_errors: bool = False) -> tuple[Tensor, ...]:
    if pivot:
        return tuple(_lu_factor(matrix, check_errors=check_errors))
    factors = matrix.mT.clone(memory_format=torch.contiguous_format).mT
    steps = min(matrix.shape[-2:])
    first_zero = matrix.new_zeros(matrix.shape[:-2], dtype=torch.int32)
    for step in range(steps):
        diagonal, below = factors[..., step, step], factors[..., step + 1 :, step]
        first_zero.masked_fill_((diagonal == 0) & (first_zero == 0), step + 1)
        below /= diagonal.masked_fill(diagonal == 0, 1)[..., None]
        factors[..., step + 1 :, step + 1 :] -= below[..., None] * factors[..., step, None, step + 1 :]
    if check_errors:
        torch._linalg_check_errors(first_zero, "torch.linalg.lu_factor_ex", is_matrix=matrix.dim() == 2)
    pivots = torch.arange(1, steps + 1, dtype=torch.int32, device=matrix.device)
    return factors, pivots.repeat(*matrix.shape[:-2], 1), first_zero


@kernel("linalg_lu")
def lu(matrix: Tensor, pivot: bool = True) -> tuple[Tensor, ...]:
    if pivot:
        return tuple(_lu(matrix))
    factors, pivots, _ = lu_factor(matrix, pivot=False)
    return tuple(torch.lu_unpack(factors, pivots, unpack_pivots=False))


def _restrided(tensor: Tensor, model: Tensor) -> Tensor:
    if tensor.stride() == model.stride() or tensor.shape != model.shape:
        return tensor
    return tensor.new_empty_strided(model.shape, model.stride()).copy_(tensor)


def _with_cuda_strides(name: str, host: Callable[..., Any], data: Tensor, *arguments: Any, **keywords: Any) -> Any:
    """The meta kernels know them."""
    results = host(data, *arguments, **keywords)
    meta = torch.empty_strided(data.shape, data.stride(), dtype=data.dtype, device="meta")
    models = getattr(torch.ops.aten, name).default(meta, *arguments, **keywords)
    return _restrided(results, models) if isinstance(results, Tensor) else tuple(map(_restrided, results, models))


def _transform(name: str, host: Callable[..., Tensor], data: Tensor, dims: list[int], *rest: Any) -> Tensor:
    if data.dtype == torch.bfloat16:  # which gives complex64, at any size
        data = data.float()
    result = _with_cuda_strides(name, host, data, dims, *rest)
    signal = result if data.is_complex() else data
    sizes = [signal.size(dim) for dim in dims]
    if data.dtype.to_real() == torch.float16 and any(size.bit_count() != 1 for size in sizes):
        raise RuntimeError(f"cuFFT only supports sizes that are powers of two in half precision, but got {sizes}")
    return result


for _name in ("_fft_c2c", "_fft_c2r", "_fft_r2c"):
    kernel(_name)(functools.partial(_transform, _name, on_host(_name)))
kernel("linalg_eig")(functools.partial(_with_cuda_strides, "linalg_eig", on_host("linalg_eig")))

_svd = on_host("_linalg_svd")


@kernel("_linalg_svd")
def svd(*arguments: Any, driver: str | None = None) -> tuple[Tensor, ...]:
    """`driver` chooses among cuSOLVER's methods."""
    left, values, right = _svd(*arguments)
    return left, values, right.contiguous()
