"""Holds Softwarp to a GPU's answers. `rules_probes > gpu.txt` on NVIDIA's libraries records them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PROBES = Path(os.environ["SOFTWARP_BUILD"]) / "tests/rules/rules_probes"


def answers(text):
    return dict(line.split(":", 1) for line in text.splitlines() if line and not line.startswith("#"))


def probe(*options, part="", command="run"):
    return subprocess.run(
        ["softwarp", command, *options, "--", PROBES, part],
        capture_output=True,
        text=True,
        timeout=600,
        env=os.environ
        | {"SOFTWARP_STRICT": "", "PATH": f"{os.environ['PATH']}:{Path(os.environ['SOFTWARP_NVCC']).parent}"},
    )


GPU = answers((HERE / "gpu.txt").read_text())
DIFFERENCES = answers((HERE / "differences.txt").read_text())


def departures(result):
    """The answers that are neither the GPU's nor a known difference."""
    given = answers(result.stdout)
    assert given.keys() == GPU.keys()
    return {name: answer for name, answer in given.items() if answer not in (GPU[name], DIFFERENCES.get(name))}


def test_strict_gives_a_gpus_answers():
    assert departures(probe("--strict")) == {}


def test_otherwise_only_the_promised_leniencies_differ():
    assert departures(probe()) == answers((HERE / "leniencies.txt").read_text())


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("host_memory_kernel_reads_malloc", "neither pinned nor managed, in kernel copy_word"),
        ("ptx_needs_version_eviction", "module.ptx:6:1: 'ld.global.L1::evict_last.u32' needs PTX 7.4"),
        ("ptx_target_of_another_architecture", "--arch sm_120"),
        ("cubin_for_older_architecture", "no kernel image"),
        ("update_copy_rows", "changes a copy that has several rows"),
        ("more_registers_of_ptx_in_1024_threads", "at least 81 registers"),
    ],
)
def test_a_leniency_warns_once(name, words):
    [warning] = probe(part=name).stderr.splitlines()
    assert words in warning
    assert warning.endswith("This fails on a GPU, and under --strict.")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("device_memory_read_by_host", "host code reads device memory"),
        ("more_mapping_is_read_by_host", "host code reads device memory"),
        ("pool_on_host_is_used_by_kernel_without_access", "not been opened to its device"),
        ("ptx_needs_version_eviction", "module.ptx:6:1"),
        ("update_to_cooperative", "whether a kernel is cooperative"),
    ],
)
def test_check_reports_a_leniency_and_goes_on(name, words, tmp_path):
    result = probe("--json", tmp_path / "findings.json", part=name, command="check")
    [finding] = json.loads((tmp_path / "findings.json").read_text())["findings"]
    assert finding["kind"] == "gpu-error"
    assert words in finding["message"]
    assert "crashes" not in result.stdout


def test_a_kernel_needs_peer_access():
    assert answers(probe("--strict", "--devices=2", part="peer_").stdout) == {
        "peer_memory_is_used_without_access": " cudaErrorIllegalAddress",
        "peer_memory_is_used_with_access_and_then_without": " cudaSuccess cudaErrorIllegalAddress",
    }
    assert "without peer access" in probe("--devices=2", part="peer_memory_is_used_without").stderr


def test_the_workbench_reads_files_as_people_save_them(tmp_path):
    text = "\ufeff// café\r\n.version 8.0\r\n.target sm_75\r\n.address_size 64\r\n.entry k() { ret; }\r\n"
    (tmp_path / "k.ptx").write_bytes(text.encode())
    command = ["softwarp", "launch", "--strict", tmp_path / "k.ptx", "k", "--grid=1", "--block=1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
