"""Triton's compiler and launcher, without PyTorch."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from softwarp import DeviceArray


def random(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@triton.jit
def add_kernel(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


def test_vector_add():
    count = 10_007
    x, y = random(count), random(count, seed=1)
    out = DeviceArray(np.zeros_like(x))
    add_kernel[(triton.cdiv(count, 512),)](DeviceArray(x), DeviceArray(y), out, count, BLOCK=512)
    np.testing.assert_array_equal(out.numpy(), x + y)


@triton.jit
def softmax_kernel(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, other=float("-inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), column < width)


def test_softmax():
    x = random(37, 781)
    out = DeviceArray(np.zeros_like(x))
    softmax_kernel[(37,)](DeviceArray(x), out, 781, BLOCK=1024)
    np.testing.assert_allclose(out.numpy(), softmax(x.astype(np.float64)), rtol=1e-5)


@triton.jit
def layer_norm_kernel(x, scale, shift, out, width, epsilon, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    inside = column < width
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, inside, other=0.0)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / width + epsilon)
    tl.store(out + at, normal * tl.load(scale + column, inside) + tl.load(shift + column, inside), inside)


def test_layer_norm():
    x, scale, shift = random(29, 600), random(600, seed=1), random(600, seed=2)
    out = DeviceArray(np.zeros_like(x))
    layer_norm_kernel[(29,)](*map(DeviceArray, (x, scale, shift)), out, 600, 1e-5, BLOCK=1024)
    wide = x.astype(np.float64)
    normal = (wide - wide.mean(axis=1, keepdims=True)) / np.sqrt(wide.var(axis=1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(out.numpy(), normal * scale + shift, rtol=1e-5, atol=1e-5)


TILINGS = [
    triton.Config({"ROWS": 32, "COLUMNS": 32, "DEPTH": 32}, num_warps=2, num_stages=2),
    triton.Config({"ROWS": 64, "COLUMNS": 64, "DEPTH": 32}, num_warps=4, num_stages=3),
    triton.Config({"ROWS": 128, "COLUMNS": 64, "DEPTH": 64}, num_warps=8, num_stages=4),
]


@triton.jit
def matmul_kernel(a, b, c, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, DEPTH):
        depth = start + tl.arange(0, DEPTH)
        left = tl.load(a + row * k + depth[None, :], (row < m) & (depth[None, :] < k), other=0.0)
        right = tl.load(b + depth[:, None] * n + column, (depth[:, None] < k) & (column < n), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + row * n + column, total.to(tl.float16), (row < m) & (column < n))


def check_matmul(kernel, **options):
    m, n, k = 200, 176, 272
    a, b = random(m, k, dtype=np.float16), random(k, n, dtype=np.float16, seed=1)
    c = DeviceArray(np.zeros((m, n), np.float16))
    launch = kernel[lambda tile: (triton.cdiv(m, tile["ROWS"]), triton.cdiv(n, tile["COLUMNS"]))]
    compiled = launch(DeviceArray(a), DeviceArray(b), c, m, n, k, **options)
    assert re.search(r"\b(mma\.sync|wgmma\.mma_async|tcgen05\.mma)", compiled.asm["ptx"])
    np.testing.assert_allclose(c.numpy(), a.astype(np.float64) @ b.astype(np.float64), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("tiling", TILINGS, ids=lambda tiling: str(tiling.kwargs["ROWS"]))
def test_matmul(tiling):
    check_matmul(matmul_kernel, **tiling.all_kwargs())


def test_autotuned_matmul():
    tuned = triton.autotune(TILINGS, key=["m", "n", "k"])(matmul_kernel)
    check_matmul(tuned)
    assert all(0 < times[0] < float("inf") for times in tuned.configs_timings.values())


@triton.jit
def attention_kernel(q, k, v, out, length, scale, CAUSAL: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """One block of queries against the keys, a block at a time, rescaling the sums as the running maximum grows."""
    features = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    query = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    queries = tl.load(q + query * WIDTH + features, query < length, other=0.0)
    peak = tl.full((BLOCK,), float("-inf"), tl.float32)
    mass = tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, WIDTH), tl.float32)
    for start in range(0, length, BLOCK):
        key = start + tl.arange(0, BLOCK)
        at, inside = key[:, None] * WIDTH + features, key[:, None] < length
        scores = tl.dot(queries, tl.trans(tl.load(k + at, inside, other=0.0))) * scale
        scores = tl.where(key[None, :] < length, scores, float("-inf"))
        if CAUSAL:
            scores = tl.where(key[None, :] <= query, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), tl.load(v + at, inside, other=0.0), total * decay[:, None])
        peak = new_peak
    tl.store(out + query * WIDTH + features, (total / mass[:, None]).to(tl.float16), query < length)


@pytest.mark.parametrize("causal", [False, True])
def test_attention(causal):
    heads, length, width = 3, 200, 64
    inputs = [random(heads, length, width, dtype=np.float16, seed=seed) for seed in range(3)]
    out = DeviceArray(np.zeros_like(inputs[0]))
    launch = attention_kernel[(triton.cdiv(length, 64), heads)]
    launch(*map(DeviceArray, inputs), out, length, width**-0.5, CAUSAL=causal, WIDTH=width, BLOCK=64)
    q, k, v = (x.astype(np.float64) for x in inputs)
    scores = q @ k.transpose(0, 2, 1) * width**-0.5
    if causal:
        scores = np.where(np.tri(length, dtype=bool), scores, -np.inf)
    np.testing.assert_allclose(out.numpy(), softmax(scores) @ v, rtol=1e-3, atol=1e-3)
