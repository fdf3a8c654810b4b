import os
import shutil
import subprocess
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "data"
BUILD = Path(os.environ["SOFTWARP_BUILD"])
NVCC = Path(os.environ["SOFTWARP_NVCC"])


def call(*words, status=0, env=None, **options):
    """Runs a command, and checks its exit status."""
    result = subprocess.run(
        [str(word) for word in words],
        capture_output=True,
        text=True,
        timeout=120,
        env=os.environ | (env or {}),
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def softwarp(*words, **options):
    return call("softwarp", *words, **options)


def refusal(*words, **options):
    """The message of a command that must be refused."""
    return softwarp(*words, status=2, **options).stderr


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    os.environ["PATH"] += f":{NVCC.parent}"
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test starts in a folder of its own, with a space in its name and a copy of data/ in it."""
    path = shutil.copytree(DATA, tmp_path / "a folder")
    monkeypatch.chdir(path)
    return path


@pytest.fixture(scope="session")
def saxpy_object(tmp_path_factory):
    """Compiled once, with machine code alone asked for, so that its only PTX is what `softwarp run` keeps."""
    path = tmp_path_factory.mktemp("build") / "saxpy.o"
    softwarp("run", "--", NVCC, "-gencode", "arch=compute_75,code=sm_80", "-c", DATA / "saxpy.cu", "-o", path)
    return path
