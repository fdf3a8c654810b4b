"""PyCUDA, which compiles with the nvcc on the path."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pytest
from pycuda import driver, gpuarray
from pycuda.compiler import SourceModule

SOURCE = """
__constant__ int offset;
__global__ void reverse(int* out, const int* in) {
  __shared__ int tile[64];
  tile[threadIdx.x] = in[threadIdx.x] + offset;
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}
"""


# Options of the caller's replace PyCUDA's default ones, and with them one of our two ways to keep the PTX.
@pytest.mark.parametrize("options", [None, ["-O2"]])
def test_compile_launch_and_copy(options):
    module = SourceModule(SOURCE, options=options, cache_dir=False)
    driver.memcpy_htod(module.get_global("offset")[0], np.array([100], np.int32))
    values, out = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    module.get_function("reverse")(driver.Out(out), driver.In(values), block=(64, 1, 1))
    np.testing.assert_array_equal(out, values[::-1] + 100)


def test_array_arithmetic_and_reduction():
    values = np.arange(3000, dtype=np.float32)
    assert gpuarray.sum(gpuarray.to_gpu(values) * 2).get() == values.sum() * 2
