import subprocess


def smi(*words):
    options = ["--devices", "2", "--arch", "sm_86", "--memory", "2G"]
    return subprocess.run(["softwarp", "run", *options, "--", "nvidia-smi", *words], capture_output=True, text=True)


def test_lists_the_devices():
    assert [line[:37] for line in smi("-L").stdout.splitlines()] == [
        f"GPU {i}: Softwarp CPU device (UUID: GPU" for i in (0, 1)
    ]


def test_answers_queries():
    assert smi("--query-gpu=compute_cap", "--format=csv,noheader").stdout == "8.6\n8.6\n"
    assert smi("--query-gpu=memory.total", "--format=csv,noheader,nounits", "-i", "0").stdout == "2048\n"
    assert smi("--query-gpu=index,memory.free,fan.speed", "--format=csv", "--id=1").stdout.splitlines() == [
        "index, memory.free [MiB], fan.speed [%]",
        "1, 2048 MiB, [N/A]",
    ]


def test_refuses_what_it_does_not_know():
    refused = smi("--query-gpu=colour", "--format=csv")
    assert refused.returncode == 2
    assert '"colour"' in refused.stderr
    assert smi("-i", "2").returncode == 6
