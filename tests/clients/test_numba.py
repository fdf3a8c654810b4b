"""numba-cuda, whose kernels reach us only through our hook."""

from unittest.mock import patch

import numpy as np
import pytest
from numba import cuda
from softwarp import DeviceArray

pytestmark = pytest.mark.filterwarnings("ignore:Grid size")


@cuda.jit
def histogram(values, counts):
    local = cuda.shared.array(32, np.int32)
    lane = cuda.threadIdx.x
    local[lane] = 0
    cuda.syncthreads()
    for at in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(local, values[at], 1)
    cuda.syncthreads()
    cuda.atomic.add(counts, lane, local[lane])


def test_histogram():
    values = np.random.default_rng(0).integers(0, 32, 5000, np.int32)
    counts = DeviceArray(np.zeros(32, np.int32))
    histogram[8, 32](cuda.to_device(values), counts)
    np.testing.assert_array_equal(counts.numpy(), np.bincount(values))


def test_linking_with_cuda_c():
    source = cuda.CUSource('extern "C" __device__ int triple(int* result, int x) { *result = 3 * x; return 0; }')
    triple = cuda.declare_device("triple", "int32(int32)", link=source)

    @cuda.jit
    def kernel(values):
        values[cuda.grid(1)] = triple(values[cuda.grid(1)])

    values = cuda.to_device(np.arange(64, dtype=np.int32))
    kernel[2, 32](values)
    np.testing.assert_array_equal(values.copy_to_host(), 3 * np.arange(64))


def test_kernels_that_numba_cannot_give_lines():
    @cuda.jit
    def count(out, tuples):
        out[0] = len(tuples)

    @cuda.jit
    def total(out):
        out[0] = np.ones(5, np.int32).sum()

    out = cuda.to_device(np.zeros(1, np.int32))
    count[1, 1](out, ((), (), ()))
    assert out[0] == 3
    with patch.object(cuda.config, "CUDA_ENABLE_NRT", True):
        total[1, 1](out)
    assert out[0] == 5


def test_grid_sync():
    @cuda.jit
    def rotate(rows):
        i, grid = cuda.grid(1), cuda.cg.this_grid()
        for row in range(1, rows.shape[0]):
            rows[row, i] = rows[row - 1, (i + 40) % rows.shape[1]]
            grid.sync()

    rows = np.zeros((6, 8 * 32), np.int32)
    rows[0] = np.arange(8 * 32)
    device = cuda.to_device(rows)
    rotate[8, 32](device)
    np.testing.assert_array_equal(device.copy_to_host()[-1], np.roll(rows[0], -5 * 40))
