"""Figures, and their forms: a line of text, a Markdown table and a chart."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import Unavailable


def three_digits(number: float) -> str:
    return f"{float(f'{number:.3g}'):g}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{three_digits(seconds * scale)} {unit}"


@dataclass(frozen=True)
class Row:
    case: str
    work: str
    figure: float | None
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    failed: bool = False

    @staticmethod
    def of_times(
        case: str,
        work: str,
        figure: float,
        unit: str,
        seconds: dict[str, float],
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> "Row":
        detail = "; ".join(f"{side} {duration(time)}" for side, time in seconds.items())
        return Row(case, work, figure, unit, at_least, at_most, detail, seconds)

    @staticmethod
    def without_figure(case: str, error: Exception) -> "Row":
        return Row(case, case, None, detail=str(error), failed=not isinstance(error, Unavailable))

    @property
    def cells(self) -> tuple[str, str, str, str, str]:
        """Work, figure, target, verdict and detail."""
        if self.figure is None:
            return self.work, "", "", "FAILED" if self.failed else "skipped", self.detail
        target = verdict = ""
        if self.at_least is not None:
            target, verdict = f"≥ {self.at_least:g}{self.unit}", "met" if self.figure >= self.at_least else "missed"
        if self.at_most is not None:
            target, verdict = f"≤ {self.at_most:g}{self.unit}", "met" if self.figure <= self.at_most else "missed"
        return self.work, three_digits(self.figure) + self.unit, target, verdict, self.detail

    def __str__(self) -> str:
        return "{:68} {:>8} {:>9}  {:7} {}".format(*self.cells)


def markdown(rows: Sequence[Row]) -> str:
    table = [("Work", "Figure", "Target", "", "Measured"), ("---", "--:", "--:", "---", "---")]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in table + [row.cells for row in rows])


def draw_chart(rows: Sequence[Row], title: str, path: Path) -> None:
    """The everyday kernels' speeds, with PoCL's as 1."""
    kernels = [row for row in rows if "openmp" in row.seconds]
    if not kernels:
        return
    from matplotlib import rc_context  # Slow to load, and every worker imports this module.
    from matplotlib.figure import Figure

    sides = {"Softwarp": "#e8590c", "PoCL": "#868e96", "OpenMP": "#74a9d8"}
    figure = Figure((9, 3.4), layout="constrained")
    axes = figure.subplots()
    for index, (side, colour) in enumerate(sides.items()):
        speeds = [row.seconds["pocl"] / row.seconds[side.lower()] for row in kernels]
        places = [place + 0.28 * (index - 1) for place in range(len(kernels))]
        axes.bar_label(axes.bar(places, speeds, 0.28, label=side, color=colour), fmt="%.1f", fontsize=7)
    axes.set_xticks(range(len(kernels)), [row.case for row in kernels], fontsize=9)
    axes.set_ylabel("speed (PoCL = 1)")
    axes.set_title(title, fontsize=10, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, ncols=3, loc="outside lower center")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "softwarp"}):
        figure.savefig(path, metadata={"Date": None})
