#!/usr/bin/env python3
# mypy: ignore-errors
"""A linear layer with its bias and GELU, fused into one Triton tile kernel."""

import argparse
import time
from importlib.util import find_spec

import numpy as np
import triton
import triton.language as tl


@triton.jit
def fused_layer(x, weights, bias, out, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, k, DEPTH):
        depth = first + tl.arange(0, DEPTH)
        left = tl.load(x + rows * k + depth[None, :], (rows < m) & (depth[None, :] < k), 0.0)
        right = tl.load(weights + depth[:, None] * n + columns, (depth[:, None] < k) & (columns < n), 0.0)
        sums = tl.dot(left, right, sums)
    sums += tl.load(bias + columns, columns < n, 0.0)
    tl.store(out + rows * n + columns, sums * tl.sigmoid(1.702 * sums), (rows < m) & (columns < n))


def to_device(array):
    """Softwarp's arrays under `softwarp run`, and otherwise PyTorch's."""
    if find_spec("softwarp"):
        from softwarp import DeviceArray

        return DeviceArray(array)
    import torch

    return torch.from_numpy(array).cuda()


def to_host(array):
    return (array.cpu() if hasattr(array, "cpu") else array).numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    m, n, k, repeats = (70, 80, 48, 1) if parser.parse_args().small else (1024, 1024, 1024, 20)

    random = np.random.default_rng(0)
    x, weights = (random.normal(0, k**-0.25, shape).astype(np.float16) for shape in ((m, k), (k, n)))
    bias = random.normal(0, 1, n).astype(np.float32)
    arrays = [to_device(array) for array in (x, weights, bias, np.zeros((m, n), np.float32))]

    def seconds_each(launches):
        start = time.perf_counter()
        for _ in range(launches):
            fused_layer[triton.cdiv(m, 64), triton.cdiv(n, 64)](*arrays, m, n, k, TILE=64, DEPTH=32)
        triton.runtime.driver.active.get_device_interface().synchronize()
        return (time.perf_counter() - start) / launches

    seconds_each(1)
    seconds = min(seconds_each(repeats) for _ in range(3))
    sums = x.astype(np.float32) @ weights.astype(np.float32) + bias
    error = np.abs(to_host(arrays[-1]) - sums / (1 + np.exp(-1.702 * sums))).max()
    print(f"{m} x {n} x {k}  {1e3 * seconds:.3f} ms  {2e-9 * m * n * k / seconds:.1f} GFLOP/s  error {error:.1e}")
    if not error < 1e-4:
        raise SystemExit("FAILED: the result differs from numpy's")


if __name__ == "__main__":
    main()
