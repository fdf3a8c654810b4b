"""What a report says, and when."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from test_check import FAULTS, findings_of, softwarp

SOURCE = Path(__file__).resolve().with_name("reports.cu")
BUILD = Path(os.environ["SOFTWARP_BUILD"])
REPORTS = BUILD / "tests/check/reports"
LINE = {
    mark[1]: number
    for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
    if (mark := re.search(r"// as (\w+)$", text))
}
CHAIN = [LINE["inner"], LINE["outer"], LINE["kernel"]]


def test_finding_has_its_calls_on_the_device_and_the_host() -> None:
    (finding,) = findings_of("--", REPORTS, "faulty", "calls")
    stack = finding["events"][0]["stack"]
    assert [frame["line"] for frame in stack] == CHAIN
    assert [frame["function"].split("(")[0] for frame in stack] == ["inner", "outer", "nested"]
    host = {call["what"]: call["stack"][0] for call in finding["host"]}
    assert (host["Launched"]["file"], host["Launched"]["line"]) == (str(SOURCE), LINE["launch"])
    assert "allocate<int>" in host["Allocated"]["function"]
    assert host["Freed"]["function"] == "main"


def test_the_earliest_block_stands_for_all() -> None:
    (finding,) = findings_of("--threads", "4", "--engine", "interp", "--", REPORTS, "faulty", "late_first_block")
    assert finding["events"][0]["block"] == [0, 0, 0]


def test_finding_is_printed_before_the_wait_returns() -> None:
    output = softwarp("check", "--", REPORTS, "faulty", "calls").stderr
    assert output.index("use-after-free") < output.index("waited: cudaSuccess")


def test_launch_can_be_made_to_fail() -> None:
    output = softwarp("check", "--fail-launch", "--", REPORTS, "faulty", "calls").stderr
    assert "waited: cudaErrorLaunchFailure" in output


def test_finding_counts_without_room_on_the_disk() -> None:
    script = 'trap "" XFSZ; ulimit -f 0; exec "$0" faulty null_pointer'
    assert softwarp("check", "--", "sh", "-c", script, FAULTS).returncode == 1


def test_finding_that_cannot_be_recorded_fails_its_launch(tmp_path: Path) -> None:
    variables = {"SOFTWARP_CHECK": "1", "SOFTWARP_FINDINGS": str(tmp_path / "missing")}
    output = softwarp("run", "--", REPORTS, "faulty", "calls", **variables).stderr
    assert "use-after-free" in output and "waited: cudaErrorLaunchFailure" in output


@pytest.mark.parametrize("engine", ["interp", "jit"])
def test_plain_fault_names_thread_access_and_callers(engine: str) -> None:
    output = softwarp("run", "--engine", engine, "--", REPORTS, "correct", "calls").stderr
    assert [int(line) for line in re.findall(r"reports\.cu:(\d+)", output)] == CHAIN
    assert "Read of 4 bytes of global memory by thread (37,0,0)" in output
    assert "`softwarp check`" in output


def test_long_names_are_shortened_and_matched() -> None:
    done = softwarp("check", "--kernel", "generic", "--", REPORTS, "faulty", "calls", "long_name")
    assert "in kernel library::generic<Layered<...> >\n" in done.stderr.replace(">>", "> >")
    assert done.stderr.endswith("1 finding: 1 out-of-bounds\n")


def test_nan_is_reported_where_it_starts() -> None:
    (finding,) = findings_of("--nan", "--", REPORTS, "faulty", "overflow")
    assert (finding["kind"], finding["events"][0]["line"]) == ("nan", LINE["overflow"])
    assert findings_of("--nan", "--", REPORTS, "correct", "overflow") == []
    assert findings_of("--", REPORTS, "faulty", "overflow") == []


def test_profile_counts_calls_at_their_lines() -> None:
    (kernel,) = json.loads(softwarp("profile", "--json", "-", "--", REPORTS, "faulty", "calls").stdout)["kernels"]
    requests = {each["line"]: each["counts"]["global_requests"] for each in kernel["calls"]}
    assert (requests[LINE["outer"]], requests[LINE["kernel"]]) == (2, 2)


def test_cubin_from_a_path_outside_ascii_has_its_lines(tmp_path: Path) -> None:
    source = tmp_path / "José 项目/größe.cu"
    source.parent.mkdir()
    source.write_text(SOURCE.read_text())
    program = tmp_path / "program"
    build = [os.environ["SOFTWARP_NVCC"], "-std=c++17", "-gencode=arch=compute_80,code=sm_80", f"-I{SOURCE.parent}"]
    assert softwarp("run", "--", *build, source, "-o", program).returncode == 0
    (finding,) = findings_of("--", program, "faulty", "calls")
    assert [(frame["file"], frame["line"]) for frame in finding["events"][0]["stack"]] == [
        (str(source), line) for line in CHAIN
    ]
    assert "| return from[index];" in finding["text"]
    assert f"größe.cu:{LINE['launch']}" in finding["text"]
    (tmp_path / "known").write_text(f"use-after-free:größe.cu:{LINE['inner']}\n")
    assert findings_of("--suppressions", tmp_path / "known", "--", program, "faulty", "calls") == []


def test_activation_checks_and_names_pythons_lines(tmp_path: Path) -> None:
    script = tmp_path / "cell.py"
    script.write_text("""import ctypes, softwarp
softwarp.activate(check=True, leaks=False)
runtime = ctypes.CDLL("libcudart.so.13")
def release(pointer):
    runtime.cudaFree(pointer)
pointer = ctypes.c_void_p()
runtime.cudaMalloc(ctypes.byref(pointer), ctypes.c_size_t(64))
release(pointer)
release(pointer)
""")
    variables = os.environ | {"PYTHONPATH": str(BUILD / "lib/softwarp/python")}
    output = subprocess.run([sys.executable, script], capture_output=True, text=True, env=variables, timeout=60).stderr
    assert "invalid-free" in output
    assert re.findall(r"cell\.py:(\d+)", output) == ["5", "9", "7", "5", "8"]
