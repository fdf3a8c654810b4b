"""How the host operators get into a process, and what is said when they cannot."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from _softwarp_hooks.pytorch import build

ADD = "import torch; x = torch.tensor([7]).cuda(); print(*x.tolist()); print((x + x).item())"


def test_without_a_compiler_operators_give_the_remedy(python, tmp_path):
    result = python(ADD, CXX="no-such-compiler", XDG_CACHE_HOME=str(tmp_path))
    assert result.stdout == "7\n"
    assert "Softwarp cannot run aten::add.Tensor" in result.stderr
    assert "apt install g++" in result.stderr.splitlines()[-1]


def test_of_several_processes_one_builds(python, tmp_path):
    compiler = tmp_path / "compiler"
    compiler.write_text(
        f'#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done\nsleep 3; cp "{build.cached_path(torch)}" "$2"'
    )
    compiler.chmod(0o755)
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(python, ADD, CXX=str(compiler), XDG_CACHE_HOME=str(tmp_path)) for _ in range(2)]
    assert [run.result().stdout for run in runs] == ["7\n14\n"] * 2
    assert sum(run.result().stderr.count("building the host operators") for run in runs) == 1


def test_activate(python):
    outside = "env", "-i", f"HOME={os.environ['HOME']}", f"XDG_CACHE_HOME={build.cached_path(torch).parents[2]}"
    start = f"import sys; sys.path.append('{build.library_folder()}/python'); import softwarp; "
    early = python(f"{start}softwarp.activate(); {ADD}", *outside)
    assert (early.stdout, early.stderr) == ("7\n14\n", "")
    late = python(f"{start}import torch; softwarp.activate()", *outside)
    assert "Activate Softwarp before importing torch" in late.stderr


def test_the_pytest_plugin_checks(tmp_path):
    (tmp_path / "test_two.py").write_text(
        "import torch\n"
        "twice = torch.cuda.jiterator._create_jit_fn('template <typename T> T twice(T x) { return 2 * x; }')\n"
        "def test_good(): twice(torch.ones(4, device='cuda'))\n"
        "def test_bad(): twice(torch.empty(4, device='cuda'))\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "softwarp.pytest_plugin", "--softwarp=check"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "FAILED test_two.py::test_bad" in output
    assert "1 failed, 1 passed" in output


def test_a_build_without_cuda_is_named(python, tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '2.9.0+cpu'\nclass version: cuda = None")
    result = python("import torch")
    assert result.returncode == 0
    assert "PyTorch 2.9.0+cpu was built without CUDA" in result.stderr


def test_doctor():
    result = subprocess.run(["softwarp", "doctor", sys.executable], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert f"PyTorch {torch.__version__}" in result.stdout


@pytest.mark.skipif(any("compute" in each for each in torch.cuda.get_arch_list()), reason="this build has PTX")
def test_the_switch_to_ptx_needs_a_build_that_has_it(python):
    assert "holds none" in python("import torch", SOFTWARP_ATEN="ptx").stderr
