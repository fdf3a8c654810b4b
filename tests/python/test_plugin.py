import sys

import pytest
from conftest import PACKAGES

PYTEST = (sys.executable, "-m", "pytest", "-p", "softwarp.pytest_plugin", "-q", "-rfE")
WORKERS = pytest.mark.parametrize("workers", ["-n0", "-n2"])


@WORKERS
def test_softwarp_is_there_before_conftest(run, tmp_path, workers):
    (tmp_path / "conftest.py").write_text("import ctypes; assert ctypes.CDLL('libcudart.so.12').cudaFree(None) == 0")
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    assert "1 passed" in run(*PYTEST, workers, "--softwarp", "test_it.py", PYTHONPATH=PACKAGES)
