"""`pytest --softwarp` runs the tests on Softwarp, and `--softwarp=check` also fails those that cause a finding."""

import json
import os
import tempfile
from collections.abc import Generator
from pathlib import Path

import pytest

from . import _driver, activate
from ._activation import run_softwarp


class _Checker:
    """Collects findings in a folder of this process's own, so that those of its children count too, but not those of
    other pytest-xdist workers."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._offsets: dict[Path, int] = {}

    def _take_findings(self) -> list[str]:
        """The reports since the last call, with repeats folded."""
        _driver.finish_work()
        texts: dict[str, str] = {}
        for path in sorted(self._folder.glob("*.jsonl")):
            with path.open("rb") as file:
                file.seek(self._offsets.get(path, 0))
                for line in file:
                    if not line.endswith(b"\n"):  # still being written
                        break
                    self._offsets[path] = file.tell()
                    finding = json.loads(line)
                    texts.setdefault(finding["id"], finding["text"].rstrip())
        return list(texts.values())

    def _blame(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if not (findings := "\n\n".join(self._take_findings())):
            return
        if report.failed:
            report.sections.append(("Softwarp's findings", findings))
        else:
            report.outcome = "failed"
            report.longrepr = findings
            vars(report).pop("wasxfail", None)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        self._blame(report)
        return report

    # Innermost, so that a test which is marked xfail may fail by a finding.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        yield
        if findings := self._take_findings():
            pytest.fail("\n\n".join(findings), pytrace=False)

    # For fixtures, and for tests that have failed or been skipped by themselves.
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._blame(report)
        return report


class _Coverage:
    """Has the kernels of this process and its children, such as pytest-xdist's workers, counted in one folder."""

    def __init__(self, folder: Path, report: Path) -> None:
        self._folder = folder
        self._report = report

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        _driver.finish_work()
        journals = sorted(self._folder.glob("*.jsonl")) or [Path(os.devnull)]
        run_softwarp("profile", f"--lcov={self._report}", *(f"--add={journal}" for journal in journals))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.write_line(f"The kernels' coverage is in {self._report}")


def pytest_addoption(parser: pytest.Parser) -> None:
    # Two flags rather than one with an optional value, which would swallow the path in `pytest --softwarp tests`.
    group = parser.getgroup("softwarp")
    for flag, mode, description in [
        ("--softwarp", "run", "use Softwarp as the CUDA device"),
        ("--softwarp=check", "check", "use Softwarp with its checker, and fail each test that causes a finding"),
    ]:
        group.addoption(flag, dest="softwarp", action="store_const", const=mode, help=description)
    group.addoption("--softwarp-lcov", metavar="FILE", type=Path, help="with --softwarp, write the kernels' coverage")


# Before any conftest.py can import a CUDA library.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    mode = early_config.known_args_namespace.softwarp
    report = early_config.known_args_namespace.softwarp_lcov
    if report is not None and mode != "run":
        raise pytest.UsageError("--softwarp-lcov needs --softwarp, without =check")
    if report is not None and "PYTEST_XDIST_WORKER" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="softwarp-counts-")
        early_config.add_cleanup(folder.cleanup)
        os.environ.update(SOFTWARP_PROFILE=folder.name, SOFTWARP_COVERAGE="1")
        early_config.pluginmanager.register(_Coverage(Path(folder.name), report.absolute()), "softwarp-coverage")
    if mode == "check":
        folder = tempfile.TemporaryDirectory(prefix="softwarp-findings-")
        early_config.add_cleanup(folder.cleanup)
        os.environ.update(SOFTWARP_CHECK="1", SOFTWARP_FINDINGS=folder.name)
        early_config.pluginmanager.register(_Checker(Path(folder.name)), "softwarp-checker")
    if mode is not None:
        try:
            activate()
        except (ValueError, RuntimeError) as error:
            raise pytest.UsageError(str(error)) from None
