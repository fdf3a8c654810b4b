"""Compiles native/ against the user's PyTorch, whose C++ interface changes with each version, and caches the result."""

import ctypes
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from softwarp._activation import DRIVER, library_folder

from .libraries import runtime_name
from .messages import report

_SOURCES = Path(__file__).parent / "native"


class BuildError(Exception):
    """Its text gives the remedy."""


def cached_path(torch: ModuleType) -> Path:
    key = hashlib.sha256(f"{torch.__version__} {torch.version.git_version} {torch.version.cuda}".encode())
    key.update(torch._C._cxx_flags().encode())
    for source in sorted(_SOURCES.iterdir()):
        key.update(source.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "softwarp/torch" / f"{torch.__version__}-{key.hexdigest()[:16]}.so"


def find_compiler() -> list[str]:
    command = shlex.split(os.environ.get("CXX") or "c++")
    if shutil.which(command[0]) is None:
        raise BuildError(
            f"PyTorch's operators on 'cuda' need a C++ compiler, once, and there is no '{command[0]}'. "
            "Install one, as with `apt install g++`, or name it in CXX"
        )
    return command


def _compile(torch: ModuleType, output: Path) -> None:
    root = Path(torch.__path__[0])
    command = [*find_compiler(), "-std=c++20", "-O1", "-w", "-shared", "-fPIC", "-fvisibility=hidden"]
    command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    # conda keeps PyTorch's headers and libraries in the prefix.
    command += [f"-I{root}/include", f"-I{sys.prefix}/include", f"-L{root}/lib", f"-L{sys.prefix}/lib"]
    command += [str(_SOURCES / "serve.cpp"), "-o", str(output), "-lc10", "-ltorch_cpu", "-ltorch_cuda"]
    command += [str(library_folder() / name) for name in (runtime_name(torch), DRIVER)]
    report(f"building the host operators for PyTorch {torch.__version__}; this is done once")
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if result.returncode != 0:
        raise BuildError(
            f"the host operators do not build for PyTorch {torch.__version__}. They need a compiler for C++20, such as "
            f"g++ 11, which CXX may name.\n{shlex.join(command)}\n{result.stdout[:4000].rstrip()}"
        )


def _build_once(torch: ModuleType, path: Path) -> None:
    """Of several processes, one builds and the others wait. None ever sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if path.exists():
            return
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            _compile(torch, Path(folder, path.name))
            Path(folder, path.name).rename(path)


def load(torch: ModuleType) -> ctypes.CDLL:
    path = cached_path(torch)
    try:
        if not path.exists():
            _build_once(torch, path)
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise BuildError(
            f"PyTorch's host operators cannot be kept in {path.parent}: {error}. "
            "Delete that folder, or set XDG_CACHE_HOME to one that can be written"
        ) from None
