"""`softwarp debug` on kernels that Python compiles, in a terminal and from an editor."""

import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

sys.path.append(str(Path(__file__).parents[1] / "debug"))
from editor import Editor

TRITON = """\
import numpy as np, triton, triton.language as tl
from softwarp import DeviceArray

@triton.jit
def doubled(x):
    return x + x

@triton.jit
def scale(x, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = doubled(tl.load(x + at, at < count))
    tl.store(out + at, values, at < count)
    if count < 0:
        tl.store(out, 0.0)

out = DeviceArray(np.zeros(250, np.float32))
scale[(2,)](DeviceArray(np.arange(250, dtype=np.float32)), out, 250, BLOCK=128)
print("last", out.numpy()[-1])
"""

NUMBA = """\
import numpy as np
from numba import cuda

@cuda.jit
def square(out):
    i = cuda.grid(1)
    product = i * i
    out[i] = product

square[2, 64](cuda.to_device(np.zeros(128)))
"""

IN_THREAD = "blockIdx.x == 1 && threadIdx.x == 37"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Triton's cache would give a kernel the path of an earlier file with the same text."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))


def script(folder, text):
    path = folder / "kernel.py"
    path.write_text(text)
    return str(path)


def test_triton_in_a_terminal(tmp_path):
    child = pexpect.spawn(
        "softwarp", ["debug", "--", sys.executable, script(tmp_path, TRITON)], encoding="utf-8", timeout=120
    )
    for command, answer in [
        (f"break kernel.py:6 if {IN_THREAD}", "Breakpoint 1"),
        ("run", r"block \(1,0,0\), thread \(37,0,0\).*return x \+ x"),
        ("backtrace", r"kernel.py:6.*scale.*kernel.py:11"),
        ("print ((float*)arg0)[165]", "= 165"),
        ("continue", "last 498.0"),
    ]:
        child.expect(r"\(softwarp\) ")
        child.sendline(command)
        child.expect(answer)
    child.close(force=True)


def test_triton_from_an_editor(tmp_path):
    path = script(tmp_path, TRITON)
    with Editor() as editor:
        thread, frames = editor.start(sys.executable, [path], path, 6, IN_THREAD)
        assert [frame.line for frame in frames] == [6, 11]
        editor.ask("stepOut", threadId=thread)
        assert [frame.line for frame in editor.stopped("step")[1]] == [12]


def test_numba_from_an_editor(tmp_path):
    path = script(tmp_path, NUMBA)
    with Editor() as editor:
        _, frames = editor.start(sys.executable, [path], path, 8, IN_THREAD)
        assert (frames[0].name, frames[0].line) == ("__main__::square", 8)
        assert editor.ask("evaluate", expression="((double*)arg4)[95]", frameId=frames[0].id).result == str(95 * 95)


def test_pytest_adds_the_coverage_of_a_triton_kernel(tmp_path):
    (tmp_path / "test_it.py").write_text(TRITON + "def test_it(): pass\n")
    options = ["-p", "softwarp.pytest_plugin", "--softwarp", "--softwarp-lcov=kernels.info"]
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, check=True)
    trace = (tmp_path / "kernels.info").read_text()
    assert "\nDA:12,256\n" in trace
    assert "\nDA:14,0\n" in trace
