"""The walk through a mistake in docs/debug.md shows what really happens."""

import os
import re
import shutil
import subprocess

from conftest import SOURCE, batch

PAGE = (SOURCE.parents[2] / "docs/debug.md").read_text()


def test_the_walk_through_is_real(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SOURCE.with_name("attention.cu"), ".")
    lines = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    subprocess.run([os.environ["SOFTWARP_NVCC"], *lines[0].split()[2:]], check=True)
    commands = [line.removeprefix("(softwarp) ") for line in lines if line.startswith("(softwarp) ")]
    output = batch(["./attention"], *commands, "delete", "continue").splitlines()
    shown = [line for line in lines if not line.startswith(("$ ", "(softwarp) "))]
    assert len(shown) >= 10
    assert [line for line in shown if line not in output] == []
