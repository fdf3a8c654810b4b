"""Clusters and asynchronous work under `run`, `check` and `profile`."""

import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

FOLDER = Path(os.environ["SOFTWARP_BUILD"]) / "tests/hopper"
FAULTS = FOLDER / "async_faults"
ENGINES = ["interp", "jit"]


@dataclass
class Case:
    name: str
    kind: str = ""
    lines: set[int] = field(default_factory=set)


def read_cases() -> list[Case]:
    cases: list[Case] = []
    for number, text in enumerate(Path(__file__).with_name("async_faults.cu").read_text().splitlines(), 1):
        if start := re.match(r"CASE\((\w+)", text):
            cases.append(Case(start[1]))
        elif mark := re.search(r"  // (?:finds (\S+)|and)$", text):
            cases[-1].kind = mark[1] or cases[-1].kind
            cases[-1].lines.add(number)
    return cases


CASES = read_cases()


def softwarp(command: str, *arguments: object, arch: str = "sm_90") -> subprocess.CompletedProcess[str]:
    words = ["softwarp", command, "--arch", arch, "--timeout", "60", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=120)


def verdicts(*arguments: object) -> dict[str, str]:
    return dict(line.split() for line in softwarp("run", *arguments).stdout.splitlines())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_faulty_kernel_is_reported_at_its_lines(case: Case, tmp_path: Path) -> None:
    softwarp("check", "--json", tmp_path / "findings.json", "--", FAULTS, "faulty", case.name)
    findings = json.loads((tmp_path / "findings.json").read_text())["findings"]
    assert {finding["kind"] for finding in findings} == {case.kind}
    assert any(case.lines <= {event["line"] for event in finding["events"]} for finding in findings)


@pytest.mark.parametrize("order", [[], ["--shuffle", 1], ["--shuffle", 2]], ids=str)
def test_twins_are_silent(order: list[object]) -> None:
    done = softwarp("check", *order, "--", FAULTS, "correct")
    assert (done.returncode, done.stderr) == (0, "softwarp: 0 findings\n")


@pytest.mark.parametrize("options", [["--engine", "interp"], ["--engine", "jit"], ["--shuffle", 3]], ids=str)
def test_twins_are_right(options: list[object]) -> None:
    assert verdicts(*options, "--", FAULTS, "correct") == {case.name: "right" for case in CASES}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_missing_wait_gives_wrong_bytes(engine: str) -> None:
    names = ["copy_without_wait", "load_without_wait", "source_reused_too_soon", "result_read_after_waiting_for_reads"]
    names += ["remote_store_without_wait", "parity_never_flipped"]
    assert verdicts("--engine", engine, "--", FAULTS, "faulty", *names) == dict.fromkeys(names, "wrong")


def test_shuffle_completes_work_at_other_moments() -> None:
    seen = {verdicts("--shuffle", seed, "--", FAULTS, "faulty", "load_without_wait").popitem()[1] for seed in range(12)}
    assert seen == {"right", "wrong"}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_wrong_count_is_a_deadlock_that_says_why(engine: str) -> None:
    done = softwarp("run", "--engine", engine, "--", FAULTS, "faulty", "stuck_on_too_many_bytes")
    assert done.returncode == 3
    assert "has all of its arrivals, and waits for 512 more bytes" in done.stderr


@pytest.mark.parametrize("options", [["run", "--engine", "jit"], ["run", "--shuffle", 1], ["check"]], ids=str)
def test_clusters_through_the_runtime(options: list) -> None:
    done = softwarp(*options, "--", FOLDER / "clusters", arch="sm_100")
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


def test_profile_counts_what_copies_move(tmp_path: Path) -> None:
    softwarp("profile", "--json", tmp_path / "counts.json", "--", FAULTS, "correct", "load_without_wait")
    (kernel,) = json.loads((tmp_path / "counts.json").read_text())["kernels"]
    (load,) = [line["counts"] for line in kernel["lines"] if line["counts"]["async_operations"]]
    assert (load["async_operations"], load["async_bytes"], load["sectors"], load["needed_sectors"]) == (1, 512, 16, 16)
