"""On a machine with a GPU: prints which of compute-sanitizer's tools report each case, for docs/check-comparison.md.

The arguments name the cases; without any, it runs all.
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from marks import SOURCE, read_cases

MEMCHECK = ["--padding=64", "--destroy-on-device-error=kernel", "--track-stream-ordered-races=all"]
TOOLS = {"memcheck": MEMCHECK, "racecheck": [], "initcheck": [], "synccheck": []}
BUILD = ["nvcc", "-std=c++17", "-lineinfo", "-arch=native", "-lcublas"]


def sanitize(program: Path, tool: str, variant: str, names: list[str]) -> None:
    command = ["timeout", "15", "compute-sanitizer", "--tool", tool, *TOOLS[tool], program, variant, *names]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    reports = [line.strip("= ") for line in done.stdout.splitlines() if line.startswith("========= ")][1:]
    what = names[0] if len(names) == 1 else program.name
    print(f"{variant} {what} {tool}: {reports[0] if reports else ''} (status {done.returncode})\n", end="", flush=True)


def main() -> None:
    sources = [SOURCE, SOURCE.with_name("streams.cu")]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(16) as pool:
        programs = [Path(folder) / source.stem for source in sources]
        list(pool.map(lambda source, out: subprocess.run([*BUILD, source, "-o", out], check=True), sources, programs))
        for source, program in zip(sources, programs, strict=True):
            names = [case.name for case in read_cases(source) if case.name in sys.argv or len(sys.argv) == 1]
            for tool in TOOLS if names else []:
                pool.submit(sanitize, program, tool, "correct", names)
                for name in names:
                    pool.submit(sanitize, program, tool, "faulty", [name])


if __name__ == "__main__":
    main()
