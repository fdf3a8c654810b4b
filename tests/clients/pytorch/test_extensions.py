"""CUDA extensions, built with the nvcc on the path. The example has one that `load` builds."""

import subprocess
import sys

import pytest
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <ATen/core/Tensor.h>
#include <torch/library.h>

__global__ void count(int* out) { out[threadIdx.x] += threadIdx.x; }

void launch(const at::Tensor& out) { count<<<1, out.numel()>>>(out.data_ptr<int>()); }

TORCH_LIBRARY(counting, library) { library.def("count", launch); }
"""

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(name="counting", ext_modules=[CUDAExtension("counting", ["counting.cu"])], cmdclass={"build_ext": BuildExtension})
"""


def test_load_inline():
    load_inline("counting", "", SOURCE, is_python_module=False, no_implicit_headers=True)
    out = torch.ones(4, dtype=torch.int, device="cuda")
    torch.ops.counting.count(out)
    assert (out * 2).tolist() == [2, 4, 6, 8]

    # As on a GPU, the next operator tells of a launch that nobody checked.
    torch.ops.counting.count(out.repeat(1000))
    with pytest.raises(RuntimeError, match="CUDA error: invalid"):
        out.neg()
    assert out.neg()[3] == -4


def test_pip_install(tmp_path, python):
    (tmp_path / "counting.cu").write_text(SOURCE)
    (tmp_path / "setup.py").write_text(SETUP)
    pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--target", tmp_path / "site", tmp_path]
    subprocess.run(pip, check=True)
    script = f"""
        import torch
        torch.ops.load_library("{next(tmp_path.glob("site/counting*.so"))}")
        out = torch.ones(4, dtype=torch.int, device="cuda")
        torch.ops.counting.count(out)
        print(out.tolist())
    """
    result = python(script)
    assert result.stdout == "[1, 2, 3, 4]\n", result.stderr
