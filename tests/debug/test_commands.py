"""The debugger's commands, from a script."""

import re
import shlex

import pytest
from conftest import OPTIMISED, WITH_VARIABLES, at, batch, line

IN_THREAD = "if blockIdx.x == 1 && threadIdx.x == 37"


def stopped_lines(output):
    return [int(number) for number in re.findall(r"^(\d+) {2,}\S", output, re.MULTILINE)]


def test_a_condition_picks_one_thread_and_the_program_ends_as_it_would(program):
    script = [f"break {at('barrier')} {IN_THREAD}", "run", "print threadIdx", "continue"]
    output = batch([program, "reverse"], *script)
    assert output.count("Breakpoint 1\n") == 1
    assert "[reverse, block (1,0,0), thread (37,0,0), warp 1, lane 5]" in output
    assert "threadIdx = {x = 37, y = 0, z = 0}" in output
    assert "cudaSuccess, out[1] = 158\nThe program exited with status 0." in output


VALUES = {
    "i": "101",
    "settings": "{count = 101, scale = 2.5}",
    "node.settings": "{{count = 101, scale = 2.5}, {count = 7, scale = 0.5}}",
    "node.next->next->settings[1].scale * 3": "1.5",
    "node.flags": "5",
    "node.delta": "-3",
    "node.mode": "Fancy",
    "mirrored": "227",
    "tile[63 - threadIdx.x]": "227",
    "*tile@3": "{162, 164.5, 167}",
    "*(in + i)": "101",
    "&in[7] - in": "7",
    "table": "{1, 2, 3, 4}",
    "i % 4 == 1 && !(i < settings.count)": "true",
    "(char)(i * 2) >> 1": "-27",
    "-7 / 2 + 1e1f": "7",
}


def test_variables_and_expressions():
    prints = [f"print {expression}" for expression in VALUES]
    output = batch(
        [WITH_VARIABLES, "reverse"], f"break {at('store')} {IN_THREAD}", "run", *prints, "p/x i", "info locals"
    )
    for expression, value in VALUES.items():
        assert f"\n{expression} = {value}\n" in output
    assert "\ni = 0x65\n" in output
    assert re.search(r"^node = \{settings = .*, next = \(Node \*\) 0x", output, re.MULTILINE)


def test_without_variables_there_are_parameters_registers_and_memory():
    script = ["info args", "print *(float*)arg0@3", "print ((float*)tile)[1]", "print *(int*)&arg2", "info registers"]
    output = batch([OPTIMISED, "reverse"], f"break {at('barrier')} {IN_THREAD}", "run", *script)
    assert "arg0 = (void *) 0x" in output
    assert "@3 = {0, 1, 2}\n" in output
    assert "[1] = 164.5\n" in output
    assert "&arg2 = 101\n" in output
    assert re.search(r"^%r\d+ = 101$", output, re.MULTILINE)
    assert "variables need a build with -G" in batch([OPTIMISED, "reverse"], "b reverse", "r", "p i", status=1)


def test_next_crosses_calls_and_barriers():
    output = batch([WITH_VARIABLES, "reverse"], f"break {at('fill')}", "run", "next", "next", "next", "print mirrored")
    assert stopped_lines(output) == [line(mark) for mark in ("fill", "barrier", "mirror", "store")]
    assert output.count("[reverse, block") == 1
    assert "mirrored = 159.5" in output


def test_step_enters_a_call_and_finish_leaves_it():
    script = [f"break {at('load')}", "run", "step", "step", "step", "backtrace", "up", "print i", "down", "finish"]
    output = batch([WITH_VARIABLES, "reverse"], *script)
    assert re.search(r"#0  scaled \(value=0, settings=\{count = 101, scale = 2.5\}\) at .*kernels.cu:", output)
    assert re.search(rf"#1  reverse \(in=0x.*\) at .*{at('fill')}", output)
    assert line("product") in stopped_lines(output)
    assert stopped_lines(output)[-1] == line("fill")


def test_stepi_goes_by_instructions(program):
    output = batch([program, "reverse"], "break reverse", "run", "stepi", "stepi", "stepi")
    numbers = [int(number) for number in re.findall(r"^ptx:(\d+) ", output, re.MULTILINE)]
    assert len(numbers) == 3
    assert numbers == sorted(set(numbers))
    again = batch([program, "reverse"], f"break ptx:{numbers[1]}", "run", "stepi")
    assert f"\nptx:{numbers[2]} " in again


def test_a_backtrace_has_inlined_frames(program):
    output = batch([program, "reverse"], f"break {at('load')}", "run", "backtrace")
    assert re.search(rf"#0  load \(.*\) at .*{at('load')} \[inlined\]\n#1  reverse \(.*\) at .*{at('fill')}\n", output)


def test_each_level_of_a_recursion_has_its_own_values():
    output = batch([WITH_VARIABLES, "reverse"], f"break {at('bottom')} if n == 0 && threadIdx.x == 3", "run", "bt")
    assert re.findall(r"#\d  sum_to \(n=(\d)\)", output) == ["0", "0", "1", "2", "3"]


def test_a_kernels_name_stops_once_in_a_launch(program):
    output = batch([program, "reverse"], "break reverse", "run", "continue")
    assert output.count("Breakpoint 1\n") == 1
    assert "exited with status 0" in output


def test_a_watchpoint_names_the_writer():
    script = ["break reverse", "run", "watch out[70]", "watch tile[5]", "continue", "continue", "continue"]
    output = batch([WITH_VARIABLES, "reverse"], *script)
    assert re.search(
        r"Watchpoint 3: tile\[5\]\nOld value = .*\nNew value = 14.5\n.*block \(0,0,0\), thread \(5,", output
    )
    assert "Watchpoint 2: out[70]\nOld value = 0\nNew value = 307.5\n[reverse, block (1,0,0), thread (6,0,0)" in output
    assert "exited with status 0" in output


def test_lanes_warps_and_the_choice_of_thread():
    script = ["lanes i / 16", "info warps", "thread 3", "print i", "print tile[3]"]
    output = batch([WITH_VARIABLES, "reverse"], f"break {at('fill')} {IN_THREAD}", "run", *script)
    assert "lanes 0-15: 6\nlanes 16-31: 7\n" in output
    assert re.search(rf"  block \(1,0,0\) warp 0  threads 0-31 +waiting at the barrier at .*{at('barrier')}", output)
    assert re.search(rf"\* block \(1,0,0\) warp 1  threads 32-63 +running at .*{at('fill')}", output)
    assert "\ni = 67\ntile[3] = 169.5\n" in output


@pytest.mark.parametrize("engine", ["interp", "jit"])
def test_a_fault_stops_in_the_guilty_thread(program, engine):
    output = batch([program, "wild"], "run", "backtrace", "continue", options=["--engine", engine])
    assert "illegal address" in output
    assert "[wild, block (1,0,0), thread (37,0,0), warp 1, lane 5]" in output
    assert at("load") in output
    assert "cudaErrorIllegalAddress" in output


def test_so_does_a_failed_assertion(program):
    output = batch([program, "doubt"], "run", "continue")
    assert "thread (50,0,0), warp 1, lane 18]\n" in output
    assert stopped_lines(output) == [line("doubt")]
    assert output.count("thread: [50,0,0]") == 1


def test_the_program_goes_on_after_brkpt(program):
    output = batch([program, "pause"], "run", "continue")
    assert "Stopped by __brkpt()\n[pause_once, block (0,0,0), thread (40,0,0)" in output
    assert "cudaSuccess, out[1] = 9" in output


def test_check_stops_at_a_finding(program):
    output = batch([program, "overrun"], "run", "print threadIdx.x", options=["--check"])
    assert "out-of-bounds" in output
    assert stopped_lines(output)[-1] == line("overrun")
    assert "threadIdx.x = 28" in output


def test_a_kernel_with_no_breakpoint_runs_compiled():
    options = ["--engine", "jit", "--cache", "off", "--verbose"]
    output = batch([OPTIMISED, "reverse"], f"break {at('overrun')}", "run", options=options)
    assert "compiled reverse" in output
    assert f"Breakpoint 1, at {at('overrun')}, was in no kernel that ran." in output


def test_processes_that_the_command_starts_are_debugged():
    both = f"{shlex.quote(OPTIMISED)} reverse && {shlex.quote(WITH_VARIABLES)} reverse"
    output = batch(["sh", "-c", both], "break reverse", "run", "continue", "print settings.count")
    assert output.count("Breakpoint 1\n") == 2
    assert "settings.count = 101" in output


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("frob", "there is no command 'frob'"),
        ("print i +", "expected a name or a number at the end"),
        ("print 1 / 0", "division by zero"),
        ("print *(float*)8", "cannot read memory at 0x8"),
        ("print settings.size", "Settings has no member 'size'"),
        ("thread 64", "the thread's x"),
        ("block 1", "block (1,0,0) is not running"),
        ("watch 1 + i", "cannot read memory"),
        ("delete 9", "there is no breakpoint 9"),
        ("up", "there is no such frame"),
    ],
)
def test_a_bad_command_says_why_and_the_session_goes_on(command, complaint):
    output = batch([WITH_VARIABLES, "reverse"], f"break {at('fill')}", "run", command, "print i", status=1)
    assert complaint in output
    assert output.endswith("i = 0\n")
