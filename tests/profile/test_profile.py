"""`softwarp profile` on kernels whose counts are known."""

import json
import os
import subprocess
from pathlib import Path

import pytest

KERNELS = Path(os.environ["SOFTWARP_BUILD"]) / "tests/profile/kernels"
SOURCE = Path(__file__).with_name("kernels.cu").read_text().splitlines()


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> tuple[dict[str, dict], str, str]:
    page = tmp_path_factory.mktemp("profile") / "page.html"
    command = ["softwarp", "profile", "--json", "-", "--html", page, "--", KERNELS]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    kernels = {each["name"].removeprefix("void ").split("(")[0]: each for each in json.loads(done.stdout)["kernels"]}
    return kernels, done.stderr, page.read_text()


# Nsight Compute gives these too: see docs/profile.md.
@pytest.mark.parametrize(
    ("name", "sectors", "conflicts"),
    [("transpose_naive", 73728, 0), ("transpose_tiled<0>", 16384, 63488), ("transpose_tiled<1>", 16384, 0)],
)
def test_transposes(run: tuple, name: str, sectors: int, conflicts: int) -> None:
    counts = run[0][name]["counts"]
    assert (counts["sectors"], counts["needed_sectors"], counts["bank_conflicts"]) == (sectors, 16384, conflicts)


def test_conflicts_are_at_their_line(run: tuple) -> None:
    (line,) = (each["line"] for each in run[0]["transpose_tiled<0>"]["lines"] if each["counts"]["bank_conflicts"])
    assert "= tile[x][y]" in SOURCE[line - 1]
    assert f"kernels.cu:{line}: bank conflicts: 63,488 in 2,048 requests" in run[1]


def test_launches_add_up(run: tuple) -> None:
    uneven = run[0]["uneven"]
    assert uneven["launches"] == 2
    assert uneven["counts"]["divergent_branches"] == 2
    assert uneven["counts"]["flops"] == 2 * 2 * (32 + 16)


def test_page_keeps_names_and_source_as_text(run: tuple) -> None:
    page = run[2]
    assert "<script" not in page
    assert '&lt;script>alert("source &amp; names stay text")' in page
    assert "transpose_tiled&lt;0>" in page
