"""How things are timed: each side of a comparison lives in a process of its own, and the sides take turns."""

import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from unittest.mock import patch

import numpy as np
from driver import Device

KERNELS = Path(__file__).resolve().parent / "kernels"
SHARED = KERNELS.parents[2] / "shared"
# OpenMP's and OpenBLAS's threads spin for a while after their work, and would take cores from the next side.
SETTLE_SECONDS = 0.05
TURN_SECONDS = 0.1

T = TypeVar("T")


class Unavailable(Exception):
    """This machine lacks something that the case needs."""


@dataclass(frozen=True)
class Options:
    driver: Path
    out: Path
    threads: int
    quick: bool
    ggml: Path | None = None

    @property
    def rounds(self) -> int:
        return 1 if self.quick else 3

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def built(self, source: str, product: str, command: Callable[[str, str], list[str]]) -> Path:
        """Runs command(source, product) unless the product is newer than its source."""
        origin, path = KERNELS / source, self.out / product
        if not path.exists() or path.stat().st_mtime < origin.stat().st_mtime:
            subprocess.run(command(str(origin), str(path)), check=True)
        return path


@dataclass(frozen=True)
class Trial:
    """Work that is ready to repeat. `run` returns the seconds that count."""

    run: Callable[[], float]
    output: Callable[[], np.ndarray] | None = None
    expected: Callable[[], np.ndarray] | None = None
    tolerance: float = 1e-4  # of the largest expected value; integers must be equal


Setup = Callable[[Options], Trial]


def require_close(got: np.ndarray, expected: np.ndarray, tolerance: float) -> None:
    error = np.abs(got.ravel().astype(np.float64) - expected.ravel()).max()
    allowed = tolerance * np.abs(expected).max() if got.dtype.kind == "f" else 0
    if not error <= allowed:
        raise ArithmeticError(f"the result is off by {error:.3g}, where {allowed:.3g} is allowed")


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class TimedDevice(Device):
    """Counts the time inside the driver, so that what Python does around the calls is left out."""

    def __init__(self, options: Options) -> None:
        self.in_driver = self.in_kernels = 0.0
        super().__init__(str(options.driver))

    def call(self, name: str, *arguments: object) -> None:
        start = time.perf_counter()
        super().call(name, *arguments)
        seconds = time.perf_counter() - start
        self.in_driver += seconds
        if name in ("cuLaunchKernel", "cuCtxSynchronize"):
            self.in_kernels += seconds

    def kernel_seconds(self, launches: Callable[[], object]) -> float:
        self.in_kernels = 0.0
        launches()
        return self.in_kernels


# What runs in a worker.

_trials: list[Trial] = []


def _log_to(path: str) -> None:
    os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), 2)


def _prepare(setup: Setup, options: Options) -> float:
    _trials[:] = [setup(options)]
    return _trials[0].run()


def _turn() -> float:
    end = time.perf_counter() + TURN_SECONDS
    best = _trials[0].run()
    while time.perf_counter() < end:
        best = min(best, _trials[0].run())
    return best


def _checked_output(wanted: bool) -> np.ndarray | None:
    trial = _trials[0]
    output = trial.output() if trial.output else None
    if output is not None and trial.expected:
        require_close(output, trial.expected(), trial.tolerance)
    return output if wanted else None


class Worker:
    """A process for one side, since Softwarp and its peers read their settings once."""

    def __init__(self, options: Options, settings: Mapping[str, str], log: Path) -> None:
        self.options, self.log = options, log
        counts = ["SOFTWARP_THREADS", "OMP_NUM_THREADS", "POCL_CPU_MAX_CU_COUNT", "POCL_MAX_PTHREAD_COUNT"]
        variables = dict.fromkeys(counts, str(options.threads)) | {"OPENBLAS_NUM_THREADS": "1"}
        variables |= {"SOFTWARP_ENGINE": "jit", "SOFTWARP_CACHE": "off", "SOFTWARP_VERBOSE": "1", **settings}
        with patch.dict(os.environ, variables):
            if "SOFTWARP_CPU" not in os.environ:
                os.environ.pop("OPENBLAS_CORETYPE", None)  # It would keep OpenBLAS from its best kernel.
            self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _log_to, (str(log),))
            self.pid = self.call(os.getpid)

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            return self.pool.submit(function, *arguments).result()
        except Unavailable:
            raise
        except Exception as error:
            raise RuntimeError(f"{error}\n{self.log.read_text()[-2000:]}".strip()) from error

    def prepare(self, setup: Setup) -> float:
        """Replaces the worker's trial, and returns the seconds of its first run."""
        self.log.write_text("")
        return self.call(_prepare, setup, self.options)

    def turn(self) -> float:
        time.sleep(SETTLE_SECONDS)
        return self.call(_turn)

    def check(self, with_output: bool = False) -> np.ndarray | None:
        return self.call(_checked_output, with_output)

    def compile_times(self) -> list[float]:
        """Of each kernel that Softwarp has compiled for the current trial."""
        return [float(seconds) for seconds in re.findall(r"compiled .* in ([\d.]+) s", self.log.read_text())]

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def workers(options: Options, *settings: Mapping[str, str]) -> Iterator[list[Worker]]:
    """A worker for each set of environment variables."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        started = []
        for index, variables in enumerate(settings):
            log = folder / f"{index}.log"
            log.touch()
            started.append(Worker(options, variables, log))
            stack.enter_context(started[-1].pool)
        yield started


def race(sides: Sequence[Worker], setups: Sequence[Setup]) -> list[float]:
    """Each side's best warm time, with its result checked."""
    for side, setup in zip(sides, setups, strict=True):
        side.prepare(setup)
    rounds = [[side.turn() for side in sides] for _ in range(sides[0].options.rounds)]
    for side in sides:
        side.check()
    return [min(times) for times in zip(*rounds, strict=True)]
