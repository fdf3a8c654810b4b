"""Small changes to a kernel or its process, which must not change its speed much."""

import ctypes as C
import os
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Options, TimedDevice, Trial, race, workers
from report import Row

LIMIT = 1.5
ONE_THREAD = {"SOFTWARP_THREADS": "1"}


def ptx(options: Options) -> str:
    nvcc = [os.environ.get("SOFTWARP_NVCC", "nvcc"), "-ptx", "-arch=compute_80"]
    return options.built("cliffs.cu", "cliffs.ptx", lambda cu, out: [*nvcc, cu, "-o", out]).read_text()


def numbers(count: int) -> np.ndarray:
    return np.random.default_rng(1).integers(0, 1000, count, dtype=np.int32)


def scan(kernel: str, options: Options) -> Trial:
    blocks, device = options.size(4096, 16), TimedDevice(options)
    values = numbers(blocks * 256)
    out = device.upload(np.zeros_like(values))
    launch = partial(device.launch, ptx(options), kernel, blocks, 256, device.upload(values), out)
    return Trial(partial(device.kernel_seconds, launch), out.read, lambda: values.reshape(-1, 256).cumsum(1))


def leader(kernel: str, options: Options) -> Trial:
    blocks, device, values = options.size(64, 2), TimedDevice(options), numbers(256 * 64 + 4096)
    out = device.upload(np.zeros((blocks, 8), np.uint32))

    def expected() -> np.ndarray:
        hashes = np.zeros(8, np.uint32)
        for step in range(4096):
            hashes = (hashes ^ values[step : 256 * 64 + step : 32 * 64].astype(np.uint32)) + (hashes >> 3)
        return np.tile(hashes, blocks)

    launch = partial(device.launch, ptx(options), kernel, blocks, 256, device.upload(values), out)
    return Trial(partial(device.kernel_seconds, launch), out.read, expected)


def stencil(untouched_bytes: int, options: Options) -> Trial:
    n, device = options.size(2048, 64), TimedDevice(options)
    device.call("cuMemAlloc_v2", C.byref(C.c_uint64()), C.c_size_t(untouched_bytes))
    grid = numbers(n * n).reshape(n, n)
    out = device.upload(np.zeros_like(grid))
    arguments = device.upload(grid), out, np.int32(n)
    launch = partial(device.launch, ptx(options), "stencil", (n // 32, n // 8), (32, 8), *arguments)
    inner = grid[1:-1, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:] + grid[:-2, 1:-1] + grid[2:, 1:-1]
    return Trial(partial(device.kernel_seconds, launch), out.read, lambda: np.pad(inner, 1))


def most_blocks_alive(options: Options) -> int:
    device = TimedDevice(options)
    alive = device.upload(np.zeros(2, np.int32))
    device.launch(ptx(options), "hand_off", options.size(1200, 20), 64, alive)
    return int(alive.read()[1])


PAIRS = {
    "a scan with one __syncthreads_or": (scan, "scan_and_vote", "scan"),
    "a scan after a lock that is never taken": (scan, "idle_lock_and_scan", "scan"),
    "a scan before such a lock": (scan, "scan_and_idle_lock", "scan"),
    "a leader's loop, indexed by thread": (leader, "leader_by_thread", "leader_by_warp"),
}


def measure(options: Options) -> Iterator[Row]:
    ptx(options)
    pairs = {work: [partial(setup, odd), partial(setup, plain)] for work, (setup, odd, plain) in PAIRS.items()}
    pairs["a stencil beside a 4 GiB allocation"] = [partial(stencil, 4 << 30), partial(stencil, 1)]
    with workers(options, ONE_THREAD, ONE_THREAD) as sides:
        for work, setups in pairs.items():
            odd, plain = race(sides, setups)
            seconds = {"odd": odd, "plain": plain}
            yield Row.of_times("cliffs", f"{work}: time over the plain one's", odd / plain, "x", seconds, at_most=LIMIT)
        alive = sides[0].call(most_blocks_alive, options)
        yield Row("cliffs", "blocks alive at once on one thread, when two warps take turns", alive, at_most=16)
