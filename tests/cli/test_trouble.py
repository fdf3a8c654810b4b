"""Input past the limits, interruptions and odd surroundings."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import call, refusal, softwarp

HEADER = ".version 8.3\n.target sm_80\n.address_size 64\n"
SAXPY = ["launch", "kernels.ptx", "saxpy", "--grid=2", "--block=32", "60", "2.5", "iota:f32:60"]


def with_short_files():
    """A write past this size fails, with a signal that kills a thread which does not block it."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def kernel(body, before=""):
    return f"{HEADER}{before}\n.entry k() {{ .reg .b32 r; .reg .b64 d; {body} }}"


PAST_A_LIMIT = {
    "scopes": kernel("{" * 100_000 + "}" * 100_000),
    "expression": kernel(f"mov.b32 r, {'(' * 100_000}1{')' * 100_000};"),
    "registers": kernel(".reg .b32 x<4000000000>;"),
    "variables": kernel("", ".global .b8 v<16000000>;"),
    "array": kernel("", ".global .b8 a[1 << 30][1 << 30];"),
    "initial values": kernel("", ".global .b8 a[][1 << 30] = {{1}, {2}};"),
    "local": kernel(".local .b8 a[1 << 30]; mov.u64 d, a;"),
    "shared": kernel(".shared .b8 a[1 << 30]; mov.u64 d, a;"),
}


@pytest.mark.parametrize("what", PAST_A_LIMIT)
def test_ptx_past_a_limit_is_refused_under_a_cap(what):
    Path("big.ptx").write_text(PAST_A_LIMIT[what])
    message = refusal("launch", "big.ptx", "k", "--grid=1", "--block=1", preexec_fn=capped)
    assert "big.ptx:" in message
    assert "limit" in message or "more than 256 deep" in message


def test_a_huge_file_is_refused_unread():
    Path("huge.ptx").touch()
    os.truncate("huge.ptx", 5 << 30)
    assert "past the limit" in refusal("inspect", "huge.ptx", preexec_fn=capped)


@pytest.mark.parametrize("engine", ["interp", "jit"])
@pytest.mark.parametrize(("depth", "calls"), [(3000, 1), (60, 2)], ids=["a long chain", "2^60 paths"])
def test_deep_calls_take_little_memory(engine, depth, calls):
    functions = [".func f0() { ret; }"]
    functions += [f".func f{n}() {{ {f'call f{n - 1};' * calls} ret; }}" for n in range(1, depth)]
    body = f".reg .pred p; mov.u32 r, %tid.x; setp.ne.u32 p, r, 0; @p call f{depth - 1};"
    Path("deep.ptx").write_text(kernel(body, "\n".join(functions)))
    report = softwarp("launch", "deep.ptx", "k", "--grid=1", "--block=1", "--engine", engine, preexec_fn=capped).stdout
    assert "launch" in report


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("past the end", "au-delà 終わり"),
        lambda text: text + "\0",
        str.rstrip,
    ],
    ids=["CRLF", "BOM", "tabs", "non-ASCII", "NUL", "no last newline"],
)
@pytest.mark.parametrize("locale", ["C", "de_DE.UTF-8"])
def test_ptx_gives_the_same_however_it_is_saved(save, locale):
    path = Path("kernels.ptx")
    path.write_bytes(save(path.read_text()).encode())
    softwarp(*SAXPY, "y=zeros:f32:60", "-o", "été 1", env={"LC_ALL": locale})
    np.testing.assert_array_equal(np.load("été 1/y.npy"), 2.5 * np.arange(60))


def test_ctrl_c_ends_an_endless_kernel():
    Path("spin.ptx").write_text(kernel("again: bra again;"))
    command = [
        "softwarp",
        "launch",
        "spin.ptx",
        "k",
        "--grid=8",
        "--block=1",
        "--engine=jit",
        "--cache=off",
        "--verbose",
    ]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as child:
        assert b"compiled" in child.stderr.readline()
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == -signal.SIGINT


def test_a_killed_command_leaves_the_good_output():
    softwarp(*SAXPY, "y=zeros:f32:60", "-o", "out")
    softwarp(*SAXPY, "y=iota:f32:60", "-o", "out", preexec_fn=with_short_files, status=-signal.SIGXFSZ)
    np.testing.assert_array_equal(np.load("out/y.npy"), 2.5 * np.arange(60))


def test_a_cache_entry_that_was_never_finished_does_no_harm(folder):
    def messages(**options):
        words = [*SAXPY, "y=zeros:f32:60", "--engine=jit", "--verbose"]
        result = softwarp(*words, env={"XDG_CACHE_HOME": str(folder)}, **options)
        assert "0 2.5 5 7.5" in result.stdout
        return result.stderr

    assert "compiled" in messages(preexec_fn=with_short_files)
    assert "compiled" in messages()
    # As a process leaves it that is killed before it renames its draft.
    (entry,) = Path("softwarp/kernels").iterdir()
    os.truncate(entry.rename(f"{entry}.1.0"), 200)
    assert "compiled" in messages()
    assert "from the cache" in messages()


def test_output_to_a_pipe_goes_through_it():
    assert '"findings"' in call("softwarp", "check", "--json", "/dev/stdout", "--", "true").stdout
