"""What `softwarp check` costs on the everyday kernels, against the JIT on as many threads."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from everyday import on_softwarp
from harness import Options, Unavailable, Worker, workers
from problems import PROBLEMS
from report import Row, duration

CHECK = {"SOFTWARP_CHECK": "1"}
FAST = CHECK | {"SOFTWARP_FAST": "1"}
# Below this, the compiler's memory would be counted as the shadow's.
LEAST_MEGABYTES = 16


def run(sides: list[Worker], name: str) -> tuple[list[float], list[float]]:
    """Each side's best time and its peak memory, without the peak of making the problem."""
    for side in sides:
        side.prepare(partial(on_softwarp, name))
        Path(f"/proc/{side.pid}/clear_refs").write_text("5")
    rounds = [[side.turn() for side in sides] for _ in range(sides[0].options.rounds)]
    peaks = [side.peak_megabytes() for side in sides]
    for side in sides:
        side.check()
        if "in kernel" in (log := side.log.read_text()):
            raise RuntimeError(f"the checker reports a correct kernel:\n{log}")
    return [min(times) for times in zip(*rounds, strict=True)], peaks


def measure(options: Options) -> Iterator[Row]:
    whole, quick, memory = {}, {}, {}
    for name, make in PROBLEMS.items():
        try:
            with workers(options, {}, CHECK, FAST) as sides:
                (jit, checked, fast), peaks = run(sides, name)
        except Unavailable as error:
            yield Row.without_figure(f"check on {name}", error)
            continue
        whole[name], quick[name] = checked / jit, fast / jit
        detail = f"jit {duration(jit)}; check {duration(checked)}; --fast {duration(fast)}, {quick[name]:.2f}x"
        data = sum(value.nbytes for value in make(options).values.values() if isinstance(value, np.ndarray)) / 1e6
        if data >= LEAST_MEGABYTES:
            memory[name] = 1 + (peaks[1] - peaks[0]) / data
            detail += f"; memory {memory[name]:.2f}x"
        seconds = {"jit": jit, "check": checked, "fast": fast}
        yield Row("check", f"{name}: check's time over the JIT's", whole[name], "x", None, None, detail, seconds)
    mean = f"geometric mean of {len(whole)}"
    for mode, ratios, target in [("check", whole, 30), ("check --fast", quick, 3)]:
        work = f"everyday kernels: time of {mode} over the JIT's"
        yield Row("check", work, geometric_mean(ratios.values()), "x", None, target, mean)
    if memory:
        worst = max(memory, key=memory.__getitem__)
        yield Row(
            "check",
            "everyday kernels: check's memory over the data's",
            memory[worst],
            "x",
            None,
            3,
            f"at most, on {worst}",
        )
