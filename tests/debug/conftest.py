import os
import subprocess
from pathlib import Path

import pytest

BUILT = Path(os.environ["SOFTWARP_BUILD"]) / "tests/debug"
OPTIMISED, WITH_VARIABLES = str(BUILT / "optimised"), str(BUILT / "with_variables")
SOURCE = Path(__file__).resolve().with_name("kernels.cu")


def line(mark):
    """The number of the line that ends in this comment."""
    (number,) = (n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if text.endswith(f"// {mark}"))
    return number


def at(mark):
    return f"kernels.cu:{line(mark)}"


def batch(command, *script, options=(), status=0):
    """All that the debugger and the program print."""
    commands = [word for each in script for word in ("--ex", each)]
    full = ["softwarp", "debug", "--batch", *options, *commands, "--", *command]
    done = subprocess.run(full, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60, check=False)
    assert done.returncode == status, done.stdout
    return done.stdout


@pytest.fixture(params=[OPTIMISED, WITH_VARIABLES], ids=["optimised", "-G"])
def program(request):
    return request.param
