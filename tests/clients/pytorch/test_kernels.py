"""Kernels that run as PTX on PyTorch's tensors: Triton's, NVRTC's and Inductor's, and the checker on them."""

import json
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close


@triton.autotune([triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 64})], ["count"], restore_value=["data"])
@triton.jit
def double(data, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(data + at, 2 * tl.load(data + at, at < count), at < count)


def test_triton_between_host_operators_and_in_a_graph():
    def work():
        data = source + 1
        double[lambda options: (triton.cdiv(100, options["BLOCK"]),)](data, 100)
        return data.sum()

    source, graph = torch.ones(100, device="cuda"), torch.cuda.CUDAGraph()
    assert work() == 400
    with torch.cuda.graph(graph):
        total = work()
    source.fill_(2)
    graph.replay()
    assert total == 600


def test_the_jiterator():
    code = "template <typename T> T blend(T x, T y) { return 3 * x - y; }"
    x, y = torch.randn(2, 50, device="cuda")
    assert_close(torch.cuda.jiterator._create_jit_fn(code)(x, y), 3 * x - y)


def test_a_compiled_function():
    def function(x):
        return (x.sin() * 2).softmax(-1) @ x.T

    x = torch.randn(8, 40, device="cuda")
    assert_close(torch.compile(function)(x), function(x))


CHECKED = """
    import torch, triton, triton.language as tl

    @triton.jit
    def copy(source, target, count):
        at = tl.arange(0, 64)
        tl.store(target + at, tl.load(source + at, at < count), at < count)

    def new(count):
        return torch.zeros(count, device="cuda")
"""


def findings_of(python, script):
    result = python(CHECKED + script, "softwarp", "check", "--json", "-", "--")
    assert "Traceback" not in result.stderr, result.stderr
    return [finding["kind"] for finding in json.loads(result.stdout)["findings"]]


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        ("copy[(1,)](new(64), new(61), 64)", "out-of-bounds"),
        ("new(64); copy[(1,)](torch.empty(64, device='cuda'), new(64), 64)", "uninitialized"),
    ],
)
def test_the_checker_knows_each_tensor(python, script, kind):
    assert findings_of(python, f"    {script}") == [kind]


def test_the_readme_example_is_reported_at_the_line_of_its_load(python):
    example = Path(__file__).parents[3] / "examples/triton/test_double.py"
    script = f"import runpy; runpy.run_path({str(example)!r})['test_double']()"
    (finding,) = json.loads(python(script, "softwarp", "check", "--json", "-", "--").stdout)["findings"]
    assert "tl.load(" in example.read_text().splitlines()[finding["events"][0]["line"] - 1]


def test_the_checker_is_silent_about_host_operators_and_graphs(python):
    script = """
    filler = torch.full((64,), 0xcd, dtype=torch.uint8, device="cuda")
    for source in (filler, filler + 0, new(64).view(8, 8).t().cumsum(0), torch.ones(64).cuda()):
        copy[(1,)](source, torch.empty_like(source), 64)
    graph, earlier = torch.cuda.CUDAGraph(), new(1)
    with torch.cuda.graph(graph):
        del earlier
        target = new(64)
        copy[(1,)](source * 3, target, 64)
    graph.replay()
    assert target.sum() == 192
    """
    assert findings_of(python, script) == []
