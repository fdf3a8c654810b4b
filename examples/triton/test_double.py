# mypy: ignore-errors
"""This test passes, on a GPU too, though the kernel's load lacks its mask. `softwarp check -- pytest` finds that."""

import torch
import triton
import triton.language as tl


@triton.jit
def double(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, 2 * tl.load(source + at), mask=at < count)


def test_double():
    x = torch.randn(100, device="cuda")
    y = torch.empty_like(x)
    double[(1,)](x, y, len(x), BLOCK=128)
    torch.testing.assert_close(y, 2 * x)
