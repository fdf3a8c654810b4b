"""The cases of streams.cu are reported at the host's lines that are marked there, and their twins are not."""

import os
from pathlib import Path

import pytest
from marks import SOURCE, Case, read_cases
from test_check import findings_of, softwarp

STREAMS = Path(os.environ["SOFTWARP_BUILD"]) / "tests/check/streams"
CASES = read_cases(SOURCE.with_name("streams.cu"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_fault_is_reported_at_its_calls(case: Case) -> None:
    found = findings_of("--", STREAMS, "faulty", case.name)
    assert {each["kind"] for each in found} == {case.kind}
    for finding in found:
        lines = {call["stack"][0]["line"] for call in finding["host"] if call["stack"]}
        assert lines >= {case.line, case.other_line} - {0}


def test_twins_are_silent() -> None:
    done = softwarp("check", "--", STREAMS, "correct")
    assert done.returncode == 0, done.stderr
    assert done.stderr.endswith("softwarp: 0 findings\n")
