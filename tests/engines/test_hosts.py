"""Softwarp as a guest in a process that has signal handlers, limits or a sanitizer of its own."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["SOFTWARP_BUILD"])


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    libraries = BUILD / "lib/softwarp"
    include = Path(os.environ["SOFTWARP_NVCC"]).resolve().parents[1] / "include"

    def run(*arguments, flags=(), **settings):
        program = folder / f"host{len(flags)}"
        if not program.exists():
            source = Path(__file__).with_name("host.c")
            link = [libraries / "libcuda.so.1", f"-Wl,-rpath,{libraries}"]
            subprocess.run(["cc", *flags, f"-I{include}", source, *link, "-o", program], check=True)
        variables = {f"SOFTWARP_{name.upper()}": value for name, value in settings.items()}
        environment = os.environ | variables | {"SOFTWARP_CACHE": "off"}
        return subprocess.run([program, *arguments], env=environment, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize("case", ["layered", "removed", "one_shot", "jumping", "masked"])
def test_the_hosts_signal_handlers_work_as_they_do_without_launches(host, case):
    result = host(case)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("engine", ["jit", "auto"])
def test_running_out_of_memory_is_at_worst_an_error(host, engine):
    results = [host("starved", str(kib), engine=engine, threads="4") for kib in (0, 500, 1500, 3000, 6000, 12000)]
    assert [result.returncode for result in results] == [0] * len(results), [result.stderr for result in results]
    assert any(result.stderr for result in results), "the limit never mattered"


def test_a_correct_program_is_clean_under_thread_sanitizer(host):
    result = host("copies", flags=["-fsanitize=thread"])
    assert (result.returncode, result.stderr) == (0, "")
