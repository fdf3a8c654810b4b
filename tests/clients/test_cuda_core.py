"""cuda.core, compiling with NVRTC and linking with nvJitLink."""

import ctypes

import numpy as np
import pytest

from cuda import core

SOURCE = """
extern "C" __global__ void scale(float* values, float factor, int count) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) values[at] *= factor;
}
"""


@pytest.fixture
def device():
    device = core.Device()
    device.set_current()
    return device


def compile_to(kind, device, **options):
    return core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}", **options)).compile(kind)


def check_scale(code, device):
    values = np.arange(1000, dtype=np.float32)
    stream = device.create_stream()
    host = core.LegacyPinnedMemoryResource().allocate(values.nbytes)
    view = np.ctypeslib.as_array((ctypes.c_float * values.size).from_address(int(host.handle)))
    view[:] = values
    buffer = device.allocate(values.nbytes, stream=stream)
    buffer.copy_from(host, stream=stream)
    config = core.LaunchConfig(grid=8, block=128)
    core.launch(stream, config, code.get_kernel("scale"), buffer, np.float32(2.5), np.int32(values.size))
    buffer.copy_to(host, stream=stream)
    stream.sync()
    np.testing.assert_array_equal(view, values * 2.5)


@pytest.mark.parametrize("kind", ["ptx", "cubin"])
def test_compile_launch_and_copy(kind, device):
    check_scale(compile_to(kind, device), device)


@pytest.mark.parametrize(("kind", "option"), [("ptx", "relocatable_device_code"), ("ltoir", "link_time_optimization")])
def test_link(kind, option, device):
    options = core.LinkerOptions(arch=f"sm_{device.arch}", link_time_optimization=kind == "ltoir" or None)
    check_scale(core.Linker(compile_to(kind, device, **{option: True}), options=options).link("cubin"), device)
