import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, call, softwarp

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "cli.md").read_text()


@pytest.mark.parametrize(("page", "least"), [("cli.md", 10), ("../examples/README.md", 4)])
def test_each_command_that_the_manual_shows(page, least):
    """In order, in one folder. Each line of output that is shown must appear, with ... standing for any text."""
    Path("build").symlink_to(BUILD)
    steps = re.findall(r"^\$ (.*)\n((?:[^$`].*\n|\n)*)", (DOCS / page).read_text(), re.MULTILINE)
    assert len(steps) >= least
    for command, shown in steps:
        result = subprocess.run(["bash", "-c", command], capture_output=True, text=True, timeout=120)
        if "gpu" in command and "cannot load NVIDIA's driver" in result.stderr:
            continue
        output = result.stdout + result.stderr
        assert result.returncode == (" differ" in shown or "1 finding" in shown), command + "\n" + output
        for line in shown.splitlines():
            pattern = ".*".join(re.escape(part) for part in line.split("..."))
            assert re.search(f"^{pattern}$", output, re.MULTILINE), command + "\n" + output


@pytest.mark.parametrize(
    "command", ["run", "check", "profile", "debug", "doctor", "extract", "inspect", "launch", "compare", "cache"]
)
def test_the_manuals_have_every_flag_and_variable(command):
    man_page = softwarp("manual").stdout.replace("\\-", "-")
    for word in re.findall(r"--[a-z-]+|SOFTWARP_\w+", softwarp(command, "--help").stdout):
        assert word in PAGE or word in (DOCS / f"{command}.md").read_text()
        assert word in man_page or word == "--help"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ext", "extract"), ("launch --gr", "--grid"), ("run --engine j", "jit"), ("run -- printf", "printf")],
)
def test_bash_completion(typed, offered):
    script = f"""source <(softwarp completion bash)
        COMP_WORDS=(softwarp {typed}) COMP_CWORD={len(typed.split())}
        _softwarp && echo "${{COMPREPLY[0]}}" """
    assert call("bash", "-c", script).stdout == offered + "\n"


def test_long_work_shows_progress_at_a_terminal():
    Path("spin.ptx").write_text(".version 7.0\n.target sm_75\n.address_size 64\n.entry spin() { again: bra again; }")
    ours, theirs = pty.openpty()
    with subprocess.Popen(["softwarp", "launch", "spin.ptx", "spin", "--grid=1", "--block=1"], stderr=theirs) as child:
        os.close(theirs)
        shown = os.read(ours, 100)
        child.kill()
    assert b"Launching" in shown
