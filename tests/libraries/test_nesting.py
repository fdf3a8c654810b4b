"""Dynamic parallelism."""

import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("nesting") / "program"
    nvcc = [os.environ["SOFTWARP_NVCC"], "-rdc=true", "-arch=sm_80", HERE / "programs/nesting.cu", "-o", path]
    subprocess.run(["softwarp", "run", "--", *nvcc], check=True)
    return path


@pytest.mark.parametrize(
    "words",
    [
        ["run", "--engine", "interp"],
        ["run", "--engine", "jit", "--strict"],
        ["run", "--strict", "--devices", "2"],
        ["check"],
    ],
)
def test_results_are_a_gpus(program, words):
    # The GPU's cudaMemsetAsync stored zeros in a kernel, and not the byte that it was given.
    wanted = (HERE / "recorded/nesting.out").read_text().replace("0 7 0 0 0 7", f"0 7 0 {0x01010101} 0 7")
    assert subprocess.check_output(["softwarp", *words, "--", program], text=True, timeout=120) == wanted
