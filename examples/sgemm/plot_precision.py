#!/usr/bin/env python3
"""Runs `train` under `softwarp run --precision` at several widths, and plots its accuracy."""

import argparse
import re
import subprocess
import sys

from matplotlib import rc_context
from matplotlib.figure import Figure

NAMES = {8: "bf16", 11: "tf32", 24: "f32"}


def accuracy(train: str, bits: int) -> float:
    """The hidden bit counts. With too few, train reports its accuracy and then fails."""
    command = ["softwarp", "run", "--precision", f"e8m{bits - 1}", "--", train]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    found = re.search(r"accuracy ([\d.]+)%", result.stdout) or sys.exit(result.stderr)
    print(f"{bits:2} bits: {found[1]}%", flush=True)
    return float(found[1])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", help="the program's path")
parser.add_argument("plot", help="the picture to write, such as precision.svg")
options = parser.parse_args()

widths = [2, 3, 4, 5, 6, 7, 8, 11, 24]
figure = Figure((6, 3), layout="constrained")
axes = figure.subplots()
axes.plot([accuracy(options.train, bits) for bits in widths], "o-", color="#e8590c", clip_on=False)
axes.axhline(100 / 3, color="grey", linestyle=":", label="chance")
axes.set_xticks(range(len(widths)), [f"{bits}\n{NAMES.get(bits, '')}" for bits in widths])
axes.set(xlabel="significand bits in all arithmetic", ylabel="accuracy (%)", ylim=(0, 100))
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="lower right")
with rc_context({"svg.fonttype": "none"}):
    figure.savefig(options.plot)
