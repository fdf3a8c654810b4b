"""Several ranks, over loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "NCCL_SOCKET_IFNAME"}


def start(scenario, rank, ranks, *options):
    script = Path(__file__).parent / "nccl_ranks.py"
    command = ["softwarp", "run", *options, "--", sys.executable, script, scenario, str(rank), str(ranks)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT)


@pytest.mark.parametrize(
    ("scenario", "ranks"), [("collectives", 3), ("a_rank_dies", 3), ("sizes_differ", 2), ("a_wrong_id_comes_first", 2)]
)
def test_among_processes(scenario, ranks):
    processes = [start(scenario, rank, ranks) for rank in range(ranks)]
    try:
        identity = processes[0].stdout.readline()
        assert bytes.fromhex(identity)[4:8] == bytes([127, 0, 0, 1])
        for process in processes[1:]:
            print(identity, file=process.stdin, flush=True)
        assert [process.wait(timeout=60) for process in processes] == [0] * ranks
    finally:
        for process in processes:
            process.kill()


def test_among_the_devices_of_a_process():
    assert start("one_process", 0, 3, "--devices", "3").wait(timeout=60) == 0
