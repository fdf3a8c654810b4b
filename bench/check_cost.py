"""Prints the CPU time and peak memory of `softwarp check` beside the plain interpreter's.

Usage: check_cost.py BUILD_FOLDER. It needs nvcc on the path.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

KERNELS = ["saxpy", "matmul", "reduce", "histogram", "stencil"]
ROUNDS = 3
SILENT = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]


def measure(command: list[str]) -> tuple[float, float]:
    """The least CPU seconds and peak MiB of a few runs."""
    usages = []
    for _ in range(ROUNDS):
        _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ, file_actions=SILENT), 0)
        if status:
            sys.exit(f"{' '.join(command)} failed")
        usages.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(usages)


def main() -> None:
    softwarp = str(Path(sys.argv[1]) / "bin/softwarp")
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/check_cost"
        source = Path(__file__).with_suffix(".cu")
        subprocess.run([softwarp, "run", "--", "nvcc", "-arch=sm_80", source, "-o", program], check=True)
        print("| Kernel | Interpreter | `check` | Ratio | Extra memory |\n|---|--:|--:|--:|--:|")
        for kernel in KERNELS:
            plain = measure([softwarp, "run", "--engine", "interp", "--threads", "1", "--", program, kernel])
            checked = measure([softwarp, "check", "--", program, kernel])
            times = f"{plain[0]:.2f} s | {checked[0]:.2f} s | {checked[0] / plain[0]:.1f}"
            print(f"| {kernel} | {times} | {checked[1] - plain[1]:.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
