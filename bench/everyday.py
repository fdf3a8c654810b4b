"""Everyday kernels on Softwarp, on PoCL and as OpenMP loops."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np
from harness import Options, TimedDevice, Trial, Unavailable, race, timed, workers
from peers import aligned, c_value, loops, pocl
from problems import PROBLEMS, Problem
from report import Row, duration


def everyday_ptx(options: Options) -> str:
    nvcc = [os.environ.get("SOFTWARP_NVCC", "nvcc"), "-ptx", "-arch=compute_80"]
    return options.built("everyday.cu", "everyday.ptx", lambda cu, ptx: [*nvcc, cu, "-o", ptx]).read_text()


def module(name: str, options: Options, arch: int) -> tuple[str, int]:
    """The PTX that holds a problem's kernels, and the dynamic shared memory that they need."""
    if name != "matmul_f16":
        return everyday_ptx(options), 0
    product = f"matmul_f16_sm{arch}.json"
    if not find_spec("triton") and not (options.out / product).exists():
        raise Unavailable("Triton is not installed")
    built = options.built("matmul_f16.py", product, lambda script, out: [sys.executable, script, out, str(arch)])
    kernel = json.loads(built.read_text())
    return kernel["ptx"], kernel["shared"]


def trial(
    problem: Problem, run: Callable[[], float], read: Callable[[], np.ndarray], write: Callable[[np.ndarray], object]
) -> Trial:
    def cleared_run() -> float:
        write(np.zeros_like(problem.values["out"]))
        return run()

    return Trial(cleared_run if problem.accumulates else run, read, problem.expected, problem.tolerance)


def on_softwarp(name: str, options: Options, arch: int = 80) -> Trial:
    problem, device, (ptx, shared) = PROBLEMS[name](options), TimedDevice(options), module(name, options, arch)
    buffers = {key: device.upload(value) for key, value in problem.values.items() if isinstance(value, np.ndarray)}
    values = problem.values | buffers
    scratch = [np.uint64(0)] * 2  # Triton's kernels end with two pointers of its own.

    def launch() -> None:
        for step in problem.steps:
            arguments = [values[key] for key in step.arguments.split()]
            device.launch(ptx, step.kernel, step.grid, step.block, *arguments, *scratch, shared=shared)

    return trial(problem, partial(device.kernel_seconds, launch), buffers["out"].read, buffers["out"].write)


def on_pocl(name: str, options: Options) -> Trial:
    problem, device = PROBLEMS[name](options), pocl()
    buffers = {key: device.upload(value) for key, value in problem.values.items() if isinstance(value, np.ndarray)}
    values = {key: value if isinstance(value, np.generic) else buffers[key] for key, value in problem.values.items()}
    launches = [
        device.launcher(step.kernel, step.grid, step.block, [values[key] for key in step.arguments.split()])
        for step in problem.steps
    ]
    read = partial(device.copy, "Read", buffers["out"], np.empty_like(problem.values["out"]))
    return trial(problem, lambda: sum(map(timed, launches)), read, partial(device.copy, "Write", buffers["out"]))


def on_openmp(name: str, options: Options) -> Trial:
    problem = PROBLEMS[name](options)
    arrays = {key: aligned(value) for key, value in problem.values.items() if isinstance(value, np.ndarray)}
    values = problem.values | arrays
    arguments = [c_value(values[key]) for key in (problem.loop_arguments or problem.steps[0].arguments).split()]
    run = partial(timed, partial(getattr(loops(options), problem.loop or name), *arguments))
    return trial(problem, run, lambda: arrays["out"], partial(np.copyto, arrays["out"]))


def measure(options: Options, names: Sequence[str]) -> Iterator[Row]:
    over_pocl, over_openmp = [], []
    with workers(options, {}, {}, {}) as sides:
        for name in names:
            try:
                ours, opencl, openmp = race(sides, [partial(on, name) for on in (on_softwarp, on_pocl, on_openmp)])
            except (Unavailable, RuntimeError) as error:
                yield Row.without_figure(name, error)
                continue
            over_pocl.append(opencl / ours)
            over_openmp.append(openmp / ours)
            compiling = sum(sides[0].compile_times())
            detail = f"{duration(ours)}; PoCL {duration(opencl)}; OpenMP {duration(openmp)}, {openmp / ours:.2f}x"
            seconds = {"softwarp": ours, "pocl": opencl, "openmp": openmp, "compile": compiling}
            yield Row(name, f"{name}: speed over PoCL's", opencl / ours, "x", 1, None, detail, seconds)
    if len(over_pocl) > 1:
        mean = f"geometric mean of {len(over_pocl)}"
        yield Row("everyday", "everyday kernels: speed over PoCL's", geometric_mean(over_pocl), "x", 1.3, None, mean)
        yield Row("everyday", "everyday kernels: over OpenMP's", geometric_mean(over_openmp), "x", 1.2, None, mean)
        yield Row("everyday", "everyday kernels: over OpenMP's, at worst", min(over_openmp), "x", 0.6)
