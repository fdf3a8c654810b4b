"""Triton's matrix product as it is built for Hopper and Blackwell, beside its build for sm_80."""

from collections.abc import Iterator
from functools import partial

from everyday import on_softwarp
from harness import Options, race, workers
from report import Row

PRODUCT = "matmul_f16"


def measure(arch: int, options: Options) -> Iterator[Row]:
    with workers(options, {"SOFTWARP_ARCH": str(arch)}, {}) as sides:
        newer, base = race(sides, [partial(on_softwarp, PRODUCT, arch=each) for each in (arch, 80)])
    work = f"Triton's fp16 matmul: time for sm_{arch} over sm_80's"
    yield Row.of_times(f"matmul_sm{arch}", work, newer / base, "x", {f"sm_{arch}": newer, "sm_80": base}, at_most=1.25)
