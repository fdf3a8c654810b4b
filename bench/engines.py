"""Softwarp against itself, in its engines and settings, and its fixed costs."""

import ctypes as C
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from everyday import everyday_ptx, on_softwarp
from harness import KERNELS, SHARED, Options, Setup, TimedDevice, Trial, Unavailable, race, timed, workers
from modules import products
from peers import loops, pocl
from problems import BLOCK, zeros
from report import Row

INTERP = {"SOFTWARP_ENGINE": "interp"}
ARITHMETIC = (KERNELS / "arithmetic.ptx").read_text()
LOOP_INSTRUCTIONS = ARITHMETIC.partition("loop:")[2].partition("\n\n")[0].count(";")
EMPTY_LAUNCHES = 1000

TINY = """.version 7.0
.target sm_80
.address_size 64
.visible .entry tiny_{number}(.param .u64 out) {{
  .reg .u32 %t, %value;
  .reg .u64 %out;
  ld.param.u64 %out, [out];
  mov.u32 %t, %tid.x;
  mad.lo.u32 %value, %t, {number}, 1;
  mad.wide.u32 %out, %t, 4, %out;
  st.global.u32 [%out + {offset}], %value;
  ret;
}}"""


def arithmetic(blocks: int, rounds: int, options: Options) -> Trial:
    device = TimedDevice(options)
    out, sample = device.upload(zeros(blocks * BLOCK)), np.arange(0, blocks * BLOCK, 4 * blocks + 1, dtype=np.uint32)

    def expected() -> np.ndarray:
        u, t, v = sample, sample % BLOCK, sample % BLOCK
        a, b, c, d = t + np.arange(4.0)[:, None]
        for _ in range(rounds):
            a, b, c, d = a * 0.99 + b, b * 0.98 + 1, c * 0.97 + d, d * 0.96 + 2
            u = u * np.uint32(1664525) + np.uint32(1013904223)
            v = ((v ^ u >> 24) + t & 4095).astype(np.uint32)
        return np.asarray(a + v + c)

    launch = partial(device.launch, ARITHMETIC, "arithmetic", blocks, BLOCK, out, np.uint32(rounds))
    return Trial(partial(device.kernel_seconds, launch), lambda: out.read()[sample], expected, 2e-5)


def tiny_kernels(count: int, options: Options) -> Trial:
    device = TimedDevice(options)
    out = device.upload(np.zeros((count, 32), np.uint32))

    def run() -> float:
        device.in_driver = 0.0
        for number in range(count):
            device.launch(TINY.format(number=number, offset=128 * number), f"tiny_{number}", 1, 32, out)
        return device.in_driver

    return Trial(run, out.read, lambda: np.outer(range(count), range(32)) + 1)


def empty_launches(repeat: Callable[[int], int]) -> Trial:
    def launch_all() -> None:
        if code := repeat(EMPTY_LAUNCHES):
            raise RuntimeError(f"a launch returned {code}")

    return Trial(lambda: timed(launch_all) / EMPTY_LAUNCHES)


def empty_on_softwarp(options: Options) -> Trial:
    device, function = TimedDevice(options), C.c_void_p()
    device.call("cuModuleGetFunction", C.byref(function), device.module(everyday_ptx(options)), b"empty")
    calls = device.library.cuLaunchKernel, device.library.cuCtxSynchronize
    return empty_launches(partial(loops(options).repeat_cuda, *calls, function))


def empty_on_pocl(options: Options) -> Trial:
    device = pocl()
    calls = device.library.clEnqueueNDRangeKernel, device.library.clFinish
    return empty_launches(partial(loops(options).repeat_opencl, *calls, device.queue, device.kernel("empty")))


def measure_interpreter(options: Options) -> Iterator[Row]:
    blocks, rounds = options.size(256, 8), 1000
    with workers(options, {}, INTERP) as sides:
        jit, interp = race(sides, [partial(arithmetic, blocks, rounds)] * 2)
    millions = blocks * BLOCK // 32 * rounds * LOOP_INSTRUCTIONS / 1e6
    detail = f"interpreter {millions / interp:,.0f} million warp instructions a second; JIT {millions / jit:,.0f}"
    work = "an arithmetic loop: the interpreter's time over the JIT's"
    yield Row("interpreter", work, interp / jit, "x", None, 10, detail, {"jit": jit, "interp": interp})


def measure_threads(options: Options) -> Iterator[Row]:
    with workers(options, {"SOFTWARP_THREADS": "1"}, {"SOFTWARP_THREADS": "2"}) as sides:
        one, two = race(sides, [partial(arithmetic, options.size(1024, 32), 1000)] * 2)
    work = "an arithmetic loop: two threads' speed over one's"
    yield Row.of_times("threads", work, one / two, "x", {"one": one, "two": two}, at_least=1.8)


def measure_avx2(options: Options) -> Iterator[Row]:
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        raise Unavailable("this processor has no AVX-512")
    if "SOFTWARP_CPU" in os.environ:
        raise Unavailable("the processor's type is fixed for this run")
    setups: dict[str, Setup] = {name: partial(on_softwarp, name) for name in ("nbody", "matmul", "softmax")}
    if SHARED.exists():
        setups |= {name: products(options)[name][1] for name in ("sgemm_nn", "q4k_gemv", "mmq_q1")}
    for name, setup in setups.items():
        with workers(options, {"SOFTWARP_CPU": "x86-64-v3"}, {}) as sides:
            running = race(sides, [setup] * 2)
            compiling = [sum(side.compile_times()) for side in sides]
        for what, (narrow, wide), limit in (("run", running, 2.5), ("compile", compiling, 3)):
            work = f"{name}: AVX2's {what} time over AVX-512's"
            yield Row.of_times("avx2", work, narrow / wide, "x", {"AVX2": narrow, "AVX-512": wide}, at_most=limit)


def measure_tiny(options: Options) -> Iterator[Row]:
    count, best = options.size(1000, 50), {"auto": np.inf, "interp": np.inf}
    for engine in list(best) * options.rounds:
        with workers(options, {"SOFTWARP_ENGINE": engine}) as (side,):
            best[engine] = min(best[engine], side.prepare(partial(tiny_kernels, count)))
            side.check()
    work = f"{count:,} tiny kernels, once each: auto's time over the interpreter's"
    yield Row.of_times("tiny", work, best["auto"] / best["interp"], "x", best, at_most=1.2)


def measure_cache(options: Options) -> Iterator[Row]:
    compiled = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            with workers(options, {"SOFTWARP_CACHE": "on", "XDG_CACHE_HOME": cache}) as (side,):
                side.prepare(partial(on_softwarp, "scan"))
                side.check()
                compiled.append(len(side.compile_times()))
    if not compiled[0]:
        raise RuntimeError("the first process reported no compiling")
    work = "a second process, with a warm cache: kernels compiled"
    yield Row("cache", work, compiled[1], "", None, 0, f"the first compiled {compiled[0]}")


def measure_launch(options: Options) -> Iterator[Row]:
    with workers(options, {"SOFTWARP_ENGINE": "auto"}, {}) as sides:
        ours, theirs = race(sides, [empty_on_softwarp, empty_on_pocl])
    work = "an empty launch and its wait: time over PoCL's"
    yield Row.of_times("launch", work, ours / theirs, "x", {"softwarp": ours, "PoCL": theirs}, at_most=1)


def measure_grid(options: Options) -> Iterator[Row]:
    blocks = options.size(4096, 1024)
    setups = [partial(arithmetic, count, options.size(100, 10)) for count in (blocks, 10 * blocks)]
    with workers(options, {}, {}) as sides:
        for side, setup in zip(sides, setups, strict=True):
            side.prepare(setup)
        growth = sides[1].peak_megabytes() - sides[0].peak_megabytes()
        small, large = race(sides, setups)
    data = 9 * blocks * BLOCK * 4 / 1e6
    yield Row.of_times("grid", "ten times the grid: time", large / small, "x", {"1": small, "10": large}, at_most=12)
    detail = f"{growth:.1f} MB more for {data:.1f} MB more data"
    yield Row("grid", "ten times the grid: growth of memory over the data's", growth / data, "x", None, 1.1, detail)
