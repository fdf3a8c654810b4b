# mypy: ignore-errors
"""Two layers with kernels of their own: RMS normalisation in Triton, and SwiGLU in a CUDA extension."""

from pathlib import Path

import torch
import triton
import triton.language as tl
from torch.utils import cpp_extension

EPSILON = 1e-6

cpp_extension.load("swiglu", [str(Path(__file__).parent / "extension/swiglu.cu")], is_python_module=False)


@triton.jit
def rms_norm_forward(rows, out, width, epsilon, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(rows + at, columns < width, 0.0)
    tl.store(out + at, row * tl.rsqrt(tl.sum(row * row) / width + epsilon), columns < width)


@triton.jit
def rms_norm_backward(rows, grads, out, width, epsilon, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row, grad = tl.load(rows + at, columns < width, 0.0), tl.load(grads + at, columns < width, 0.0)
    factor = tl.rsqrt(tl.sum(row * row) / width + epsilon)
    normal = row * factor
    tl.store(out + at, (grad - normal * tl.sum(grad * normal) / width) * factor, columns < width)


def for_each_row(kernel, rows, *others):
    out, width = torch.empty_like(rows), rows.size(1)
    kernel[(len(rows),)](rows, *others, out, width, EPSILON, triton.next_power_of_2(width), num_warps=1)
    return out


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context, rows):
        context.save_for_backward(rows)
        return for_each_row(rms_norm_forward, rows)

    @staticmethod
    def backward(context, grad):
        return for_each_row(rms_norm_backward, *context.saved_tensors, grad.contiguous())


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(context, rows):
        context.save_for_backward(rows)
        return torch.ops.example.swiglu(rows)

    @staticmethod
    def backward(context, grad):
        return torch.ops.example.swiglu_backward(*context.saved_tensors, grad.contiguous())


def rms_norm(x):
    return RmsNorm.apply(x.flatten(0, -2).contiguous()).view_as(x)


def swiglu(x):
    return SwiGlu.apply(x.flatten(0, -2).contiguous()).view(*x.shape[:-1], -1)
