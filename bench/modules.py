"""The five real modules of ../shared/kernels, set up by their conformance suites."""

import ctypes
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import SHARED, Options, Setup, TimedDevice, Trial, Unavailable, race, require_close, timed, workers
from peers import aligned, c_value, loops, openblas_sgemm
from problems import floats, zeros
from report import Row, duration

SAMPLE = slice(None, None, 37)  # the rows of a large result that are checked


def suite(name: str) -> Any:
    folder = SHARED / "conformance"
    if not folder.exists():
        raise Unavailable("../shared is not there")
    with patch.object(sys, "path", [*sys.path, str(folder), str(folder / "suites")]):
        return import_module(name)


def sgemm(transposes: str, n: int, options: Options) -> Trial:
    device, module = TimedDevice(options), suite("sgemm")
    launch, c = module.prepare(device, module.Problem(transposes, n, n, n), "bench")

    def expected() -> np.ndarray:
        a, b = (buffer.read().reshape(n, n) for buffer in device.buffers[:2])
        return np.asarray((b if transposes[1] == "N" else b.T) @ (a if transposes[0] == "N" else a.T))

    return Trial(partial(device.kernel_seconds, launch), lambda: c.read()[:n], expected)


def sgemm_at_8_bits(n: int, options: Options) -> Trial:
    device, module = TimedDevice(options), suite("sgemm")
    with patch.object(module, "read", lambda path: path.with_stem("sgemm_vf32").read_text()):
        launch, c = module.prepare(device, module.Problem("NN", n, n, n), "bench")

    def narrowed(x: np.ndarray, cut: bool = False) -> np.ndarray:
        fraction, exponent = np.frexp(x.astype(np.float64))
        return np.asarray(np.ldexp((np.trunc if cut else np.rint)(fraction * 256), exponent - 8))

    def expected() -> np.ndarray:
        a, b = (narrowed(buffer.read().reshape(n, n), cut=True) for buffer in device.buffers[:2])
        sums = np.zeros_like(b[SAMPLE])
        for k in range(n):
            sums = narrowed(sums + narrowed(np.outer(b[SAMPLE, k], a[k])))
        return sums

    return Trial(partial(device.kernel_seconds, launch), lambda: c.read()[:n][SAMPLE], expected, 0)


def q4k_product(weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    blocks = weights[SAMPLE]
    d, dmin = np.split(blocks[..., :4].copy().view(np.float16).astype(np.float64), 2, axis=-1)
    low, middle, high = np.split(blocks[..., 4:16], 3, axis=-1)
    scales = d * np.concatenate([low & 63, high & 15 | low >> 6 << 4], axis=-1)
    minima = dmin * np.concatenate([middle & 63, high >> 4 | middle >> 6 << 4], axis=-1)
    runs = blocks[..., 16:].reshape(len(blocks), -1, 4, 32)
    codes = np.stack([runs & 15, runs >> 4], axis=-2).reshape(*scales.shape, 32)
    return np.asarray(x @ (scales[..., None] * codes - minima[..., None]).reshape(len(blocks), -1).T)


def q4k(kernel: str, m: int, n: int, options: Options) -> Trial:
    device, module = TimedDevice(options), suite("q4k")
    launch, out = module.prepare(device, module.Problem(kernel, m, n, n), "bench")

    def expected() -> np.ndarray:
        return q4k_product(device.buffers[0].read(), device.buffers[1].read())

    return Trial(partial(device.kernel_seconds, launch), lambda: out.read()[: m * n].reshape(m, n)[:, SAMPLE], expected)


def q4k_in_ggml(n: int, options: Options) -> Trial:
    if not options.ggml:
        raise Unavailable("needs --ggml")
    ggml, device, module = ctypes.CDLL(str(options.ggml.resolve())), TimedDevice(options), suite("q4k")
    ggml.ggml_cpu_init()
    module.prepare(device, module.Problem("gemv", 1, n, n), "bench")
    weights, x = (aligned(buffer.read()) for buffer in device.buffers[:2])
    quantized, out = aligned(zeros(n)), aligned(zeros(1, n))
    arrays = map(c_value, (weights, x, quantized, out))
    loop = partial(loops(options).q4k_gemv, ggml.quantize_row_q8_K, ggml.ggml_vec_dot_q4_K_q8_K, *arrays, n)
    # ggml rounds x to 8 bits.
    return Trial(partial(timed, loop), lambda: out[:, SAMPLE], partial(q4k_product, weights, x), 1e-2)


def mmq(bits: int, n: int, columns: int, options: Options, cold: bool = False) -> Trial:
    device, module = TimedDevice(options), suite("mmq")
    # llama.cpp launches a block for each multiprocessor.
    problem = module.Problem(f"q{bits}", min(columns, 128), n, columns, n, grid=options.threads)
    launch, dst = module.prepare(device, problem, "bench")

    def expected() -> np.ndarray:
        x, y = module.x_blocks(problem, "bench")[0, 0, SAMPLE], module.y_blocks(problem, "bench")[0, 0]
        codes = np.unpackbits(x[..., 2:], axis=-1, bitorder="little").reshape(len(x), -1, 128, bits) @ [1, 2][:bits]
        weights = x[..., :2].copy().view(np.float16) * (2 // bits * codes - 1)
        values = y[..., 4:].copy().view(np.int8) * np.repeat(y[..., :4].view(np.float32), 32, axis=-1)
        return np.asarray(values.swapaxes(0, 1).reshape(columns, n) @ weights.reshape(-1, n).T)

    def run() -> float:
        seconds = device.kernel_seconds(launch)
        return device.in_driver if cold else seconds

    return Trial(run, lambda: dst.read()[0, 0, :columns, SAMPLE], expected)


def tile_add(blocks: int, options: Options) -> Trial:
    device, (x, y), ptx = TimedDevice(options), floats(2, 128, 128), (SHARED / "kernels/tile_add.ptx").read_text()
    buffers = [device.upload(array) for array in (x, y, zeros(128, 128))]
    launch = partial(device.launch, ptx, "add", blocks, 128, *buffers)
    return Trial(partial(device.kernel_seconds, launch), buffers[2].read, lambda: (x + y) * 2, 0)


def tile_add_in_c(blocks: int, options: Options) -> Trial:
    x, y, out = map(aligned, floats(3, 128, 128))
    loop = partial(loops(options).tile_add, *map(c_value, (x, y, out)), blocks)
    return Trial(partial(timed, loop), lambda: out, lambda: (x + y) * 2, 0)


def mpm(width: int, options: Options) -> Trial:
    """The second step of jelly, sand, snow and water, side by side on the ground."""
    device, scenes = TimedDevice(options), suite("_mpm_scenes")
    latest: list[Any] = []
    materials = scenes.JELLY, scenes.SAND, scenes.SNOW, scenes.WATER
    bodies = [
        scenes.box("bench", material, (10, 20, width), (0.5 * i, 0.05, 0), (0.5, -2, 0), (1, 2, -1), (1, -1, 0.5))
        for i, material in enumerate(materials)
    ]

    def run() -> float:
        device.free_all()
        simulation = suite("_mpm_simulation").Simulation(device, bodies, [scenes.ground()])
        latest[:] = [simulation]
        simulation.step()
        return device.kernel_seconds(simulation.step)

    return Trial(run, lambda: latest[0].particles.velocities.read())


def products(options: Options) -> dict[str, tuple[str, Setup, int, float | None]]:
    """For each case: its shape, its set-up, its FLOPs, and the share of OpenBLAS's rate that it should reach."""
    n, rows, wide = options.size(1024, 128), options.size(2048, 256), options.size(4096, 512)
    cases: dict[str, tuple[str, Setup, int, float | None]] = {}
    for t in ("NN", "NT", "TN", "TT"):
        cases[f"sgemm_{t.lower()}"] = f"{n}³", partial(sgemm, t, n), 2 * n**3, 60
    for bits in (1, 2):
        cases[f"mmq_q{bits}"] = f"{rows}x256x{rows}", partial(mmq, bits, rows, 256), 2 * 256 * rows**2, 50
    cases["q4k_gemv"] = f"{wide}²", partial(q4k, "gemv", 1, wide), 2 * wide**2, None
    cases["q4k_gemm"] = f"8x{wide}x{wide}", partial(q4k, "gemm", 8, wide), 2 * 8 * wide**2, 6
    return cases


def measure_product(name: str, options: Options) -> Iterator[Row]:
    shape, setup, flops, target = products(options)[name]
    n = options.size(1024, 128)
    with workers(options, {}, {}) as sides:
        ours, theirs = race(sides, [setup, partial(openblas_sgemm, n)])
        compiling = sum(sides[0].compile_times())
    rate, peer = flops / ours / 1e9, 2 * n**3 / theirs / 1e9
    detail = f"{rate:.1f} GFLOP/s; OpenBLAS {peer:.0f}; compiled in {duration(compiling)}"
    seconds = {"softwarp": ours, "openblas": theirs, "compile": compiling}
    yield Row(name, f"{name} {shape}: share of OpenBLAS's rate", 100 * rate / peer, "%", target, None, detail, seconds)


def measure_q4k_against_ggml(options: Options) -> Iterator[Row]:
    n = options.size(4096, 512)
    with workers(options, {}, {}) as sides:
        theirs, ours = race(sides, [partial(q4k_in_ggml, n), partial(q4k, "gemv", 1, n)])
    work = f"q4k_gemv {n}²: share of ggml's speed"
    yield Row.of_times("q4k_ggml", work, 100 * theirs / ours, "%", {"softwarp": ours, "ggml": theirs}, at_least=70)


def measure_tile_add(options: Options) -> Iterator[Row]:
    suite("tile_add")
    blocks = options.size(4096, 64)
    with workers(options, {}, {}) as sides:
        ours, loop = race(sides, [partial(tile_add, blocks), partial(tile_add_in_c, blocks)])
    work = f"tile_add, {blocks} blocks: share of a C loop's speed"
    yield Row.of_times("tile_add", work, 100 * loop / ours, "%", {"softwarp": ours, "C": loop}, at_least=50)


def measure_mpm(options: Options) -> Iterator[Row]:
    width = options.size(25, 2)
    with workers(options, {}, {"SOFTWARP_ENGINE": "interp"}) as sides:
        jit, interp = race(sides, [partial(mpm, width)] * 2)
        got, expected = (np.asarray(side.check(with_output=True)) for side in sides)
        seconds = {"jit": jit, "interp": interp, "compile": sum(sides[0].compile_times())}
    require_close(got, expected, 1e-2)  # The order of atomics varies, and the module's SVD magnifies that.
    work = f"mpm, a step of {len(got):,} particles: speed over the interpreter's"
    yield Row.of_times("mpm", work, interp / jit, "x", seconds, at_least=4)


def measure_tiers(options: Options) -> Iterator[Row]:
    cases: dict[str, tuple[Setup, float]] = {
        "mmq": (products(options)["mmq_q1"][1], 1),
        "mpm": (partial(mpm, options.size(25, 2)), 4),
    }
    for name, (setup, target) in cases.items():
        with workers(options, {"SOFTWARP_ENGINE": "quick"}, {}) as sides:
            quick_run, full_run = race(sides, [setup] * 2)
            quick, full = (sum(side.compile_times()) for side in sides)
            got, expected = (np.asarray(side.check(with_output=True)) for side in sides)
        require_close(got, expected, 1e-2)
        seconds = {"quick": quick, "full": full, "quick code's run": quick_run, "full code's run": full_run}
        yield Row.of_times("tiers", f"{name}: time to compile the first tier", quick, " s", seconds, at_most=target)


def measure_vf32(options: Options) -> Iterator[Row]:
    n = options.size(1024, 128)
    bfloat16 = {"VF_SIGNIFICAND": "8", "VF_EXPONENT_MIN": "-132", "VF_EXPONENT_MAX": "128"}
    with workers(options, bfloat16, {}) as sides:
        narrow, plain = race(sides, [partial(sgemm_at_8_bits, n), partial(sgemm, "NN", n)])
    work = f"sgemm_vf32 {n}³ at 8 bits: time over sgemm's"
    yield Row.of_times("vf32", work, narrow / plain, "x", {"vf32": narrow, "f32": plain}, at_most=12)


def measure_cold(options: Options) -> Iterator[Row]:
    times, peaks = [], []
    for _ in range(options.rounds):
        with workers(options, {"SOFTWARP_ENGINE": "auto"}) as (side,):
            times.append(side.prepare(partial(mmq, 1, 256, 8, cold=True)))
            peaks.append(side.peak_megabytes())
            side.check()
    work = "loading mmq and one small launch, cold"
    yield Row("cold", f"{work}: peak memory", max(peaks), " MB", None, 300, "with Python and numpy")
    if options.quick:
        yield Row("cold", f"{work}: time", min(times), " s")
        return
    nvcc = shutil.which(os.environ.get("SOFTWARP_NVCC", "nvcc"))
    if not nvcc:
        raise Unavailable("ptxas is not installed")
    ptxas = [Path(nvcc).with_name("ptxas"), "-O0", "-arch=sm_75", "-o", os.devnull, SHARED / "kernels/mmq.ptx"]
    seconds = {"softwarp": min(times), "ptxas": timed(partial(subprocess.run, list(map(str, ptxas)), check=True))}
    yield Row.of_times("cold", f"{work}: speed over ptxas -O0's", seconds["ptxas"] / min(times), "x", seconds, 50)
