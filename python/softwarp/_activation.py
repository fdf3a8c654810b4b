"""Brings a running Python into the state that `softwarp run` would have started it in."""

import ctypes
import os
import subprocess
from pathlib import Path

import _softwarp_hooks

DRIVER = "libcuda.so.1"
_NOT_INITIALIZED = 3
_ON_DEMAND = ("libcublas", "libcufft", "libcurand", "libcusolver", "libcusparse", "libnccl", "libnvidia-ml")


def find_command() -> Path:
    package = Path(__file__).parent
    in_wheel = package / "bin/softwarp"
    # Otherwise this is the copy in lib/softwarp/python/, whose last folder is a link in a build tree.
    return in_wheel if in_wheel.exists() else package.parents[1].resolve().parents[1] / "bin/softwarp"


def library_folder() -> Path:
    return find_command().parents[1] / "lib/softwarp"


def _loaded(library: str | Path) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(str(library), os.RTLD_NOLOAD)
    except OSError:
        return None


def _is_initialized(driver: ctypes.CDLL) -> bool:
    return bool(driver.cuCtxGetCurrent(ctypes.byref(ctypes.c_void_p())) != _NOT_INITIALIZED)


def run_softwarp(*words: str, **variables: str) -> str:
    run = subprocess.run([find_command(), *words], capture_output=True, env=os.environ | variables)
    if run.returncode != 0:
        raise ValueError(os.fsdecode(run.stderr).strip())
    return os.fsdecode(run.stdout)


def _environment_changes(settings: dict[str, str | float | bool]) -> dict[str, str | None]:
    """What `softwarp run` does to the environment. Asking the command keeps its rules and messages in one place."""
    manual = run_softwarp("run", "--help") if settings else ""
    if settings.get("check"):
        manual += run_softwarp("check", "--help")
    variables = {}
    for name, value in settings.items():
        variable = f"SOFTWARP_{name.upper()}"
        if name != "check" and f"[{variable}]" not in manual:
            raise ValueError(f"softwarp run has no option --{name}")
        variables[variable] = str(int(value) if isinstance(value, bool) else value)
    entries = run_softwarp("run", "--", "/usr/bin/env", "-0", **variables).split("\0")
    wanted = dict(entry.split("=", 1) for entry in entries if entry)
    return {name: wanted.get(name) for name in {*wanted, *os.environ} if wanted.get(name) != os.environ.get(name)}


def activate(**settings: str | float | bool) -> None:
    """Makes Softwarp the CUDA device of this process and of those that it starts.

    Call it before importing any CUDA library. Each keyword is an option of `softwarp run`, as in
    `activate(engine="jit", threads=4)`. With `check=True`, kernels run under the checker, which reports to standard
    error, and the options of `softwarp check` that have a variable count too. Calling it again is harmless.

    Raises ValueError for a bad setting, and RuntimeError if another driver is loaded or a setting comes too late.
    """
    changes = _environment_changes(settings)
    folder = library_folder()
    if (driver := _loaded(DRIVER)) is not None:
        if _loaded(folder / DRIVER) is None:
            raise RuntimeError(f"another {DRIVER} is loaded already: activate Softwarp before importing CUDA libraries")
        late = sorted(name for name in changes if name.startswith("SOFTWARP_"))
        if late and _is_initialized(driver):
            raise RuntimeError(f"the device is in use, so {' and '.join(late)} cannot change until Python restarts")

    for name, value in changes.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
    # Once these are loaded, a request for one of NVIDIA's libraries by name finds them. Symbols without a version, as
    # `dlsym` asks for, come from the first to be loaded, so the order is that of `softwarp run`.
    for library in map(Path, os.environ["LD_PRELOAD"].split(":")):
        if library.parent.resolve() == folder.resolve():
            ctypes.CDLL(str(library), os.RTLD_GLOBAL)
    # A running process cannot take on the auditor that loads the others on demand. The newer version comes first.
    for library in sorted(folder.glob("lib*.so.*"), reverse=True):
        if library.name.startswith(_ON_DEMAND):
            ctypes.CDLL(str(library), os.RTLD_GLOBAL)
    _softwarp_hooks.install()
