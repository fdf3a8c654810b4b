import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

# Added now rather than through PYTHONPATH, so that its sitecustomize.py stays out of the tests of activate().
PACKAGES = str(Path(os.environ["SOFTWARP_BUILD"]) / "lib/softwarp/python")
sys.path.append(PACKAGES)
KERNELS = Path(__file__).with_name("kernels.ptx")
# Once a test activates Softwarp, this process's children would otherwise start on it.
ENVIRONMENT = dict(os.environ)


@pytest.fixture
def run(tmp_path):
    """Runs a command in a folder of its own, checks its exit status, and returns all that it printed."""

    def run(*words, status=0, **variables):
        result = subprocess.run(
            words,
            cwd=tmp_path,
            env=ENVIRONMENT | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    return run


def script(text):
    """A command that runs Python code, with the package imported but not active."""
    start = f"import ctypes, os, sys; sys.path.append({PACKAGES!r}); import softwarp\n"
    return sys.executable, "-c", start + textwrap.dedent(text)
