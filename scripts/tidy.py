#!/usr/bin/env python3
"""Runs clang-tidy on every source file of a build.

Nearly all of clang-tidy's time goes on the headers, so files that are compiled alike are checked together, as one
translation unit. Those whose private names clash with an earlier file's are put off to another unit.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Flags = tuple[str, ...]


def sources_by_flags(build: Path, folders: list[Path]) -> dict[Flags, list[Path]]:
    """Each C++ file of the project once, under the flags that decide how it parses."""
    groups: dict[Flags, list[Path]] = defaultdict(list)
    seen: set[Path] = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        wanted = any(source.is_relative_to(folder) for folder in folders) and not source.is_relative_to(build)
        if source.suffix != ".cpp" or source in seen or not wanted:
            continue
        seen.add(source)
        words = shlex.split(entry["command"])
        flags = [
            word
            for before, word in pairwise(words)
            if before == "-isystem" or word.startswith(("-D", "-I", "-isystem", "-std", "-m", "-fno-rtti"))
        ]
        groups[(*flags, "-w")].append(source)
    return groups


def run_on(sources: list[Path], before: list[str], after: list[str]) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        command = [*before, unit.name, *after]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def units(flags: Flags, sources: list[Path]) -> list[list[Path]]:
    """Splits files into sets that compile together. The compiler finds that out far sooner than clang-tidy would."""
    if len(sources) == 1:
        return [sources]
    result = run_on(sources, ["clang++-19", "-fsyntax-only", "-ferror-limit=0"], list(flags))
    if result.returncode == 0:
        return [sources]
    broken = set(re.findall(r"^(.+?):\d+:\d+: error: ", result.stdout, re.MULTILINE))
    later = [source for source in sources[1:] if str(source) in broken] or sources[len(sources) // 2 :]
    return units(flags, [source for source in sources if source not in later]) + units(flags, later)


def check(flags: Flags, sources: list[Path]) -> str:
    """Returns what clang-tidy has to say against these files."""
    tidy = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", r"--header-filter=\.[ch]pp$"]
    results = [run_on(unit, tidy, ["--", *flags]) for unit in units(flags, sources)]
    return "".join(result.stdout for result in results if result.returncode)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder")
    parser.add_argument("folders", type=Path, nargs="*", default=[ROOT], help="check only the files under these")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    groups = sources_by_flags(options.build.resolve(), [folder.resolve() for folder in options.folders])
    largest_first = sorted(groups, key=lambda flags: -len(groups[flags]))
    with ThreadPoolExecutor(options.jobs) as pool:
        findings = "".join(pool.map(lambda flags: check(flags, groups[flags]), largest_first))
    print(findings, end="")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
