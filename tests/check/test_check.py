"""`softwarp check` on the faulty kernels and their twins, and its options."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from marks import SOURCE, Case, read_cases

FAULTS = str(Path(os.environ["SOFTWARP_BUILD"]) / "tests/check/faults")
CASES = read_cases()
KERNELS = [case for case in CASES if case.is_kernel]


def softwarp(*arguments: object, **environment: str) -> subprocess.CompletedProcess[str]:
    command = ["softwarp", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | environment)


def findings_of(*arguments: object) -> list[dict]:
    return json.loads(softwarp("check", "--json", "-", *arguments).stdout)["findings"]


ORDERS = {
    "in order": ["--engine", "interp", "--threads", 4],
    "compiled": ["--engine", "jit", "--threads", 4],
    "seed 1": ["--shuffle", 1],
    "seed 2": ["--shuffle", 2],
}


@pytest.fixture(scope="module", params=ORDERS.values(), ids=ORDERS)
def order(request: pytest.FixtureRequest) -> list[object]:
    return request.param


@pytest.fixture(scope="module")
def findings(order: list[object]) -> list[dict]:
    deadlocks_last = sorted(KERNELS, key=lambda case: case.kind == "deadlock")
    return findings_of(*order, "--", FAULTS, "faulty", *(case.name for case in deadlocks_last))


@pytest.mark.parametrize("case", KERNELS, ids=lambda case: case.name)
def test_faulty_kernel_is_reported_at_its_line(findings: list[dict], case: Case) -> None:
    own = [each for each in findings if each["kernel"] == f"void {case.name}<true>(Buffers)"]
    assert {each["kind"] for each in own} == {case.kind}
    for finding in own:
        assert finding["events"][0]["file"] == str(SOURCE)
        lines = [event["line"] for event in finding["events"]]
        if case.kind in ("race", "divergent-barrier"):
            assert set(lines) == {case.line, case.other_line, case.third_line} - {0}
        else:
            assert lines[0] == case.line


@pytest.mark.parametrize("case", [case for case in CASES if not case.is_kernel], ids=lambda case: case.name)
def test_faulty_call_is_reported(case: Case) -> None:
    assert [each["kind"] for each in findings_of("--leaks", "--", FAULTS, "faulty", case.name)] == [case.kind]


def test_twins_are_silent(order: list[object]) -> None:
    done = softwarp("check", "--leaks", *order, "--", FAULTS, "correct")
    assert (done.returncode, done.stderr) == (0, "softwarp: 0 findings\n")


@pytest.mark.parametrize("engine", ["interp", "jit"])
def test_fast_finds_memory_errors_alone(engine: str) -> None:
    names = ["global_write_past_end", "global_read_before_start", "global_one_byte_over", "late_global_overrun"]
    names += [case.name for case in KERNELS if case.name.startswith("shared_") and case.kind == "out-of-bounds"]
    fast = ["--fast", "--engine", engine, "--", FAULTS]
    found = findings_of(*fast, "faulty", "read_after_write", *names)
    assert {each["events"][0]["line"] for each in found} == {case.line for case in KERNELS if case.name in names}
    assert findings_of(*fast, "correct") == []


def test_leaks_are_reported_only_on_request() -> None:
    assert findings_of("--", FAULTS, "faulty", "leak") == []


def test_report_has_thread_source_and_distance() -> None:
    done = softwarp("check", "--", FAULTS, "faulty", "global_read_before_start")
    assert done.returncode == 1
    assert "Read of 4 bytes by thread (0,0,0) of block (0,0,0)" in done.stderr
    assert "| b.out[t] = b.in[t - faulty];" in done.stderr
    assert "4 bytes before the 1024-byte device allocation" in done.stderr


@pytest.mark.parametrize("engine", ["interp", "jit"])
def test_children_fail_the_run_and_their_repeats_fold(engine: str) -> None:
    script = '"$0" faulty null_pointer 2>/dev/null; "$0" faulty null_pointer; true'
    done = softwarp("check", "--engine", engine, "--json", "-", "--", "sh", "-c", script, FAULTS)
    assert done.returncode == 1
    assert [each["count"] for each in json.loads(done.stdout)["findings"]] == [2]
    assert done.stderr.count("in kernel") == 1


def test_status_of_a_failing_command_is_kept() -> None:
    assert softwarp("check", "--", "sh", "-c", "exit 7").returncode == 7
    assert softwarp("check", "--", "no-such-command").returncode == 127


def test_kernel_filter() -> None:
    found = findings_of("--kernel", "null_*", "--", FAULTS, "faulty", "null_pointer", "read_after_write")
    assert [each["kind"] for each in found] == ["out-of-bounds"]


def test_a_run_that_checks_nothing_says_so() -> None:
    done = softwarp("check", "--kernel", "misspelt", "--", FAULTS, "correct", "null_pointer")
    assert (done.returncode, done.stderr) == (0, "softwarp: 0 findings; no kernel was checked\n")


@pytest.mark.parametrize("rule", ["race:read_after_write*", "*:faults.cu:{line}", "race:faults.cu"])
def test_suppressions(tmp_path: Path, rule: str) -> None:
    line = next(case.line for case in CASES if case.name == "read_after_write")
    path = tmp_path / "known.txt"
    path.write_bytes(f"\ufeff# known\r\n\r\n{rule.format(line=line)}\r\n".encode())
    found = findings_of("--suppressions", path, "--", FAULTS, "faulty", "null_pointer", "read_after_write")
    assert [each["kind"] for each in found] == ["out-of-bounds"]


def test_bad_files_are_refused_before_the_run(tmp_path: Path) -> None:
    path = tmp_path / "known.txt"
    path.write_text("race:a\nrase:b\n")
    for options, place in [
        (["--suppressions", path], f"{path}:2:"),
        (["--json", path / "x"], str(path)),
        (["--json", path, "--sarif", path], "two reports"),
    ]:
        done = softwarp("check", *options, "--", "echo", "ran")
        assert (done.returncode, done.stdout) == (2, "")
        assert place in done.stderr


def test_a_killed_check_leaves_the_last_report_whole(tmp_path: Path) -> None:
    path = tmp_path / "findings.json"
    path.write_text("good")
    assert softwarp("check", "--json", path, "--", "sh", "-c", "kill -9 $PPID").returncode == -9
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "good")]


def test_sarif_has_both_sides_of_a_race() -> None:
    case = next(case for case in CASES if case.name == "lanes_without_syncwarp")
    log = json.loads(softwarp("check", "--sarif", "-", "--", FAULTS, "faulty", case.name).stdout)
    (result,) = log["runs"][0]["results"]
    places = [result[key][0]["physicalLocation"] for key in ("locations", "relatedLocations")]
    assert result["ruleId"] == "race"
    assert [place["region"]["startLine"] for place in places] == [case.line, case.other_line]
    assert places[0]["artifactLocation"]["uri"] == "faults.cu"


def test_variables_alone_turn_checking_on(tmp_path: Path) -> None:
    command = ["run", "--", FAULTS, "faulty", "null_pointer", "null_pointer"]
    assert softwarp(*command, SOFTWARP_CHECK="1").stderr.count("softwarp: out-of-bounds") == 1
    softwarp(*command, SOFTWARP_CHECK="1", SOFTWARP_FINDINGS=str(tmp_path))
    (journal,) = tmp_path.glob("*.jsonl")
    assert [json.loads(line)["kind"] for line in journal.read_text().splitlines()] == ["out-of-bounds"] * 2
