"""What Softwarp's libraries add to the ones that do their arithmetic."""

import os
import subprocess
from collections.abc import Iterator

from harness import Options, Unavailable
from report import Row

PEERS = {"product": "OpenBLAS", "factorisation": "OpenBLAS", "transform": "KISS FFT"}


def measure(options: Options) -> Iterator[Row]:
    program = options.driver.parents[2] / "bench/bench_libraries"
    if not program.exists():
        raise Unavailable("it needs the target bench_libraries of a build tree")
    order = options.size(2048, 128)
    threads = dict.fromkeys(["SOFTWARP_THREADS", "OPENBLAS_NUM_THREADS"], str(options.threads))
    table = subprocess.check_output(
        [str(program), str(order), str(3 * options.rounds)], text=True, env=os.environ | threads
    )
    for name, ours, theirs in map(str.split, table.splitlines()):
        seconds = {"Softwarp": float(ours), PEERS[name]: float(theirs)}
        work = f"A {name} of order {order}, in doubles: the time over {PEERS[name]}'s"
        yield Row.of_times("libraries", work, float(ours) / float(theirs), "x", seconds, at_most=1.1)
