"""Triton's tensor descriptors, which are tensor maps from sm_90 on."""

import os

import numpy as np
import pytest
import triton
import triton.language as tl
from softwarp import DeviceArray
from test_triton import random
from triton.tools.tensor_descriptor import TensorDescriptor

ARCH = int(os.environ.get("SOFTWARP_ARCH", "sm_80").removeprefix("sm_"))
pytestmark = pytest.mark.skipif(ARCH < 90, reason="needs --arch sm_90 or later")

ROWS, COLUMNS, DEPTH = 200, 144, 328
triton.set_allocator(lambda size, alignment, stream: DeviceArray(np.zeros(size, np.uint8)))


def describe(array, box):
    strides = [stride // array.itemsize for stride in array.strides]
    return TensorDescriptor(DeviceArray(array), list(array.shape), strides, box)


def factors():
    a, b = random(ROWS, DEPTH, dtype=np.float16), random(COLUMNS, DEPTH, dtype=np.float16, seed=1)
    return a, b, a.astype(np.float64) @ b.astype(np.float64).T


@triton.jit
def split_matmul(a, b, out, depth, TILE: tl.constexpr, STEP: tl.constexpr):
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(tl.program_id(2) * STEP, depth, STEP * tl.num_programs(2)):
        total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
    out.atomic_add([row, column], total)


@pytest.mark.parametrize("blocks", [1, 2], ids=["one block", "cluster"])
def test_descriptors_from_the_host(blocks):
    a, b, want = factors()
    out = describe(np.zeros((ROWS, COLUMNS), np.float32), [128, 128])
    compiled = split_matmul[2, 2, 2](
        describe(a, [128, 64]), describe(b, [128, 64]), out, DEPTH, 128, 64, num_ctas=blocks
    )
    assert "cp.reduce.async.bulk.tensor" in compiled.asm["ptx"]
    np.testing.assert_allclose(out.base.numpy(), want, rtol=1e-3, atol=1e-3)


@triton.jit
def persistent_matmul(a_start, b_start, out_start, rows, columns, depth, TILE: tl.constexpr, ROLES: tl.constexpr):
    a = tl.make_tensor_descriptor(a_start, [rows, depth], [depth, 1], [TILE, 64])
    b = tl.make_tensor_descriptor(b_start, [columns, depth], [depth, 1], [TILE, 64])
    out = tl.make_tensor_descriptor(out_start, [rows, columns], [columns, 1], [TILE, TILE])
    down = tl.cdiv(rows, TILE)
    for tile in tl.range(tl.program_id(0), down * tl.cdiv(columns, TILE), tl.num_programs(0), warp_specialize=ROLES):
        row, column = tile % down * TILE, tile // down * TILE
        total = tl.zeros((TILE, TILE), tl.float32)
        for start in range(0, depth, 64):
            total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
        out.store([row, column], total.to(tl.float16))


@pytest.mark.parametrize("roles", [False, True], ids=["plain", "warp-specialised"])
def test_descriptors_from_the_kernel(roles):
    a, b, want = factors()
    out = DeviceArray(np.zeros((ROWS, COLUMNS), np.float16))
    compiled = persistent_matmul[(3,)](
        DeviceArray(a), DeviceArray(b), out, ROWS, COLUMNS, DEPTH, 128, roles, num_stages=2
    )
    assert "tensormap.replace" in compiled.asm["ptx"]
    np.testing.assert_allclose(out.numpy(), want, rtol=1e-3, atol=1e-3)


@triton.jit
def move_rows(source, target, from_start, to_start):
    at = tl.arange(0, 32)
    target.scatter(source.gather(tl.load(from_start + at), 16), tl.load(to_start + at), 32)


@pytest.mark.skipif(ARCH // 10 != 10, reason="needs --arch sm_100")
def test_gather_and_scatter():
    source, want = random(50, 128), np.zeros((40, 128), np.float32)
    rng = np.random.default_rng(0)
    sources, targets = rng.integers(0, 50, 32, np.int32), rng.permutation(40)[:32].astype(np.int32)
    target = describe(want, [1, 64])
    move_rows[(1,)](describe(source, [1, 64]), target, DeviceArray(sources), DeviceArray(targets))
    want[targets, 32:96] = source[sources, 16:80]
    np.testing.assert_array_equal(target.base.numpy(), want)
