"""What needs a terminal: the prompt, Ctrl-C and progress."""

import signal
import sys

import pexpect
import pytest
from conftest import OPTIMISED, at, line

PROMPT = r"\(softwarp\) "
UP = "\x1b[A"


@pytest.fixture
def spawn(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    children = []

    def start(*arguments):
        children.append(pexpect.spawn("softwarp", list(arguments), encoding="utf-8", timeout=60, dimensions=(50, 200)))
        return children[-1]

    yield start
    for child in children:
        child.close(force=True)


def ask(child, keys):
    child.sendline(keys)
    child.expect(PROMPT)
    return child.before


def test_editing_history_and_repeating(spawn, program):
    child = spawn("debug", "--", program, "reverse")
    child.expect(PROMPT)
    assert "not running" in ask(child, "next")
    ask(child, f"brex\x7fak {at('barrier')}")
    assert "thread (0,0,0)" in ask(child, "run")
    assert "thread (32,0,0)" in ask(child, "continue")
    assert "block (1,0,0), thread (0,0,0)" in ask(child, "")
    assert "block (1,0,0), thread (32,0,0)" in ask(child, UP)
    assert f"{line('mirror')}      const float mirrored" in ask(child, "list")
    child.sendline("quit")
    child.expect(pexpect.EOF)
    assert child.wait() == 0


def test_ctrl_c_stops_an_interpreted_kernel_which_can_go_on(spawn, program):
    child = spawn("debug", "--ex", "tbreak hang", "--ex", "run", "--", program, "hang")
    child.expect(PROMPT)
    for _ in range(2):
        child.sendline("continue")
        child.expect(pexpect.TIMEOUT, timeout=0.5)
        child.sendintr()
        child.expect("Interrupted")
        child.expect(PROMPT)
    warps = ask(child, "info warps")
    assert "waiting at the barrier" in warps
    assert at("spin") in warps


def test_a_second_ctrl_c_ends_a_compiled_kernel_and_shows_where_it_hangs(spawn):
    child = spawn("debug", "--engine", "jit", "--verbose", "--ex", "run", "--", OPTIMISED, "hang")
    child.expect("left the fast path")
    child.sendintr()
    child.expect("Interrupt again")
    child.sendintr()
    child.expect(PROMPT)
    assert at("spin") in ask(child, "info warps")


def test_a_long_launch_shows_progress_and_ctrl_c_says_where_it_stands(spawn):
    child = spawn("run", "--", OPTIMISED, "hang")
    child.expect(r"softwarp: hang: block 1 of 1 \(\d+ s\)")
    child.sendintr()
    child.expect(pexpect.EOF)
    assert "waiting" in child.before
    assert "kernel hang(float volatile*) was interrupted" in child.before
    assert at("stuck") in child.before
    child.wait()
    assert child.signalstatus == signal.SIGINT


NOTEBOOK = """
import softwarp
module = softwarp.Module(".version 7.0\\n.target sm_80\\n.address_size 64\\n.entry spin() { again: bra again; }")
try:
    module.launch("spin", grid=1, block=32)
except BaseException as error:
    print("caught", type(error).__name__, type(error.__context__).__name__)
"""


def test_pythons_interrupt_ends_the_launch_and_not_the_process(spawn):
    child = spawn("run", "--", sys.executable, "-c", NOTEBOOK)
    child.expect("softwarp: spin: block")
    child.sendintr()
    child.expect("caught .*KeyboardInterrupt")
    child.expect(pexpect.EOF)
    assert child.wait() == 0
