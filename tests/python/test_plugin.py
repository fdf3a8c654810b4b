import sys

import pytest
from conftest import PACKAGES

PYTEST = (sys.executable, "-m", "pytest", "-p", "softwarp.pytest_plugin", "-q", "-rfE")
WORKERS = pytest.mark.parametrize("workers", ["-n0", "-n2"])
RACE = """.version 8.3
.target sm_80
.address_size 64
.entry race(.param .u64 out) {
  .reg .b32 thread;
  .reg .b64 address;
  mov.u32 thread, %tid.x;
  ld.param.u64 address, [out];
  st.global.u32 [address], thread;
}"""


@WORKERS
def test_softwarp_is_there_before_conftest(run, tmp_path, workers):
    (tmp_path / "conftest.py").write_text("import ctypes; assert ctypes.CDLL('libcudart.so.12').cudaFree(None) == 0")
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    assert "1 passed" in run(*PYTEST, workers, "--softwarp", "test_it.py", PYTHONPATH=PACKAGES)


@WORKERS
def test_a_finding_fails_its_own_test_once(run, tmp_path, workers):
    (tmp_path / "test_it.py").write_text(f"""
import numpy as np, softwarp
def launch(threads):
    softwarp.Module({RACE!r}).launch("race", np.zeros(1, np.uint32), grid=1, block=threads)
def test_racing():
    launch(2)
    launch(2)
def test_alone():
    launch(1)
""")
    output = run(*PYTEST, workers, "-rN", "--softwarp=check", "test_it.py", status=1, PYTHONPATH=PACKAGES)
    assert "1 failed, 1 passed" in output and "_ test_racing _" in output
    assert output.count("in kernel race") == 1
