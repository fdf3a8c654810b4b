"""On a machine with a GPU: prints which of compute-sanitizer's tools report each case, for docs/check-comparison.md."""

import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

from marks import SOURCE, read_cases

MEMCHECK = ["--leak-check=full", "--padding=64", "--destroy-on-device-error=kernel"]
TOOLS = {"memcheck": MEMCHECK, "racecheck": [], "initcheck": [], "synccheck": []}
SHARES = 3


def sanitize(program: str, tool: str, variant: str, names: list[str]) -> None:
    """Starting is slow, so cases share a process until one of them ends it."""
    while names:
        command = [
            "env",
            "SHOW_CASES=1",
            "timeout",
            "15",
            "compute-sanitizer",
            "--tool",
            tool,
            "--print-limit=0",
            *TOOLS[tool],
            program,
        ]
        done = subprocess.run([*command, variant, *names], capture_output=True, text=True, check=False)
        started = re.findall(r"^case (\w+)", done.stderr, re.MULTILINE)
        for name in started:
            reports = [
                each
                for each in done.stdout.split("========= \n")
                if re.search(rf"\b(run_|body_)?{name}(<|\(| \[| in )", each)
            ]
            heading = (
                reports[0].replace("=========", "").replace("COMPUTE-SANITIZER", "").split()[:8] if reports else []
            )
            ending = f"(status {done.returncode})" if name == started[-1] and done.returncode else ""
            print(" ".join([variant, name, tool, *heading, ending]) + "\n", end="", flush=True)
        names = names[len(started) :]


def main() -> None:
    names = [case.name for case in read_cases()]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(16) as pool:
        program = f"{folder}/faults"
        subprocess.run(["nvcc", "-std=c++17", "-lineinfo", "-arch=native", SOURCE, "-o", program], check=True)
        for tool in TOOLS:
            pool.submit(sanitize, program, tool, "correct", names)
            for share in range(SHARES):
                pool.submit(sanitize, program, tool, "faulty", names[share::SHARES])


if __name__ == "__main__":
    main()
