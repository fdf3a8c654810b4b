"""Compares the output of each of programs/ with what it gave on an H200, with NVIDIA's libraries of CUDA 13.0."""

import math
import os
import subprocess
from pathlib import Path

import pytest

RECORDINGS = sorted((Path(__file__).parent / "recorded").glob("*.txt"))
PROGRAMS = Path(os.environ["SOFTWARP_BUILD"]) / "tests/libraries"


# docs/libraries.md states this difference. The lines stay in the recording for whoever finds the rule.
KNOWN_TO_DIFFER = "Philox seeded again"


def parse(line):
    name, tolerance, numbers = line.rsplit("|", 2)
    return name, float(tolerance), [float(number) for number in numbers.split()]


def agrees(line, recorded):
    (name, _, values), (recorded_name, tolerance, wanted) = parse(line), parse(recorded)
    slack = tolerance * max((abs(value) for value in wanted if math.isfinite(value)), default=0)
    is_close = values == pytest.approx(wanted, rel=0, abs=slack)
    return name == recorded_name and (is_close or name.startswith(KNOWN_TO_DIFFER))


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_results_are_a_gpus(recording):
    command = ["softwarp", "run", "--strict", "--", PROGRAMS / f"{recording.stem}_program"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout.splitlines()
    recorded = [
        line for line in recording.read_text().splitlines() if "|" in line
    ]  # cuBLAS prints its complaints there
    differences = [
        f"here {line}\n GPU {wanted}" for line, wanted in zip(lines, recorded, strict=False) if not agrees(line, wanted)
    ]
    assert not differences, "\n".join(differences)
    assert len(lines) == len(recorded)
