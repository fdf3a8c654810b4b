import itertools
import os
import subprocess
import sys
import textwrap

import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def python(tmp_path):
    """Runs a script in a process of its own, after the words of `command`."""
    numbers = itertools.count()

    def python(script, *command, **variables):
        path = tmp_path / f"script{next(numbers)}.py"
        path.write_text(textwrap.dedent(script))
        words = [*command, sys.executable, path]
        return subprocess.run(words, capture_output=True, text=True, env=os.environ | variables, timeout=1200)

    return python
