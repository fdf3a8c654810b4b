# mypy: ignore-errors
"""matmul_f16.py FILE ARCH compiles Triton's usual fp16 matrix product, and writes its PTX and shared memory as JSON."""

import json
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def matmul_f16(a, b, out, n):
    rows = tl.program_id(1) * 64 + tl.arange(0, 64)
    columns = tl.program_id(0) * 64 + tl.arange(0, 64)
    depth = tl.arange(0, 32)
    sums = tl.zeros((64, 64), tl.float32)
    for first in range(0, n, 32):
        left = tl.load(a + rows[:, None] * n + first + depth[None, :])
        right = tl.load(b + (first + depth[:, None]) * n + columns[None, :])
        sums = tl.dot(left, right, sums)
    tl.store(out + rows[:, None] * n + columns[None, :], sums)


if __name__ == "__main__":
    signature = {"a": "*fp16", "b": "*fp16", "out": "*fp32", "n": "i32"}
    # What Triton's launcher would find out about these arguments.
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
    source = triton.compiler.ASTSource(matmul_f16, signature, attrs=aligned)
    kernel = triton.compile(source, GPUTarget("cuda", int(sys.argv[2]), 32), {"num_warps": 4})
    Path(sys.argv[1]).write_text(json.dumps({"ptx": kernel.asm["ptx"], "shared": kernel.metadata.shared}))
