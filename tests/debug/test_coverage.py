"""`softwarp profile --lcov`, and the comparison of two runs."""

import subprocess

from conftest import OPTIMISED, SOURCE, line


def profile(*arguments):
    return subprocess.run(["softwarp", "profile", *arguments], capture_output=True, text=True, timeout=60, check=True)


def test_coverage_counts_threads_and_has_what_never_ran(program):
    trace = profile("--lcov", "-", "--", "sh", "-c", '"$0" reverse >&2', program).stdout
    assert trace.count("SF:") == 1
    assert f"SF:{SOURCE}\n" in trace
    for mark, threads in [("barrier", 128), ("load", 128), ("overrun", 0), ("spin", 0)]:
        assert f"\nDA:{line(mark)},{threads}\n" in trace
    assert f"\nBRDA:{line('store')},0,0,27\nBRDA:{line('store')},0,1,101\n" in trace


def test_saved_runs_add_up_and_can_be_compared(tmp_path):
    first, both = tmp_path / "first.json", tmp_path / "both.info"
    saved = profile("--json", first, "--lcov", both, "--", OPTIMISED, "reverse")
    assert "grid (2,1,1) of blocks (64,1,1)" in saved.stderr
    profile("--add", first, "--add", first, "--lcov", both)
    assert f"\nDA:{line('barrier')},256\n" in both.read_text()
    assert "Settings): the same" in profile("--against", first, "--", OPTIMISED, "reverse").stderr
    twice = profile("--against", first, "--add", first, "--", OPTIMISED, "reverse").stderr
    assert "+100.0%" in twice
    assert "Settings): only in the earlier run" in profile("--against", first, "--", OPTIMISED, "overrun").stderr
