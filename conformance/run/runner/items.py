"""Each (case, backend) pair as a pytest item."""

import json
import time
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from ...graph.case import Case
from ...graph.graph import Graph
from ...results import FAILURES, Row, Status, repro_command
from ...support.text import quoted
from ..catalogue import Selection
from ..tally import Environment
from . import internals
from .executor import Executor
from .settings import Settings

ROOT = "conformance"


def pair_of(nodeid: str) -> tuple[str, str] | None:
    """The case id and backend of an item's node id; None if the item is not one of these."""
    if not nodeid.startswith(f"{ROOT}::") or not nodeid.endswith("]"):
        return None
    case_id, _, backend = nodeid[len(ROOT) + 2 : -1].partition("[")
    return case_id, backend


def explain(row: Row) -> str:
    """All that a row says of what went wrong, or why nothing was checked."""
    lines = [f"{finding['check']}: {finding['message']}" for finding in row.get("findings", ())]
    if reason := row.get("reason"):
        lines.append(reason)
    lines += row.get("notes", ())
    if stderr := row.get("stderr"):
        lines += [f"The end of stderr:\n{stderr}"]
    return "\n".join(map(quoted, lines))


class PairItem(pytest.Item):
    """Light on purpose: there are tens of thousands, and they need no fixtures."""

    def __init__(self, *, case: Case, backend: str, runner: "Runner", **options: Any) -> None:
        super().__init__(**options)
        self.case = case
        self.backend = backend
        self.runner = runner
        self.position = 0  # in the order of running

    def runtest(self) -> None:
        row = self.runner.run(self)
        text = self.runner.describe(row)
        if row["status"] in (*FAILURES, Status.NOT_RUN):
            pytest.fail(text, pytrace=False)
        if row["status"] == Status.KNOWN:
            pytest.xfail(text)
        if row["status"] != Status.PASS:
            pytest.skip(text)

    def reportinfo(self) -> tuple[str, int, str]:
        return ROOT, 0, self.name

    @property
    def location(self) -> tuple[str, int, str]:
        return self.reportinfo()  # pytest's own works out a relative path for each item


class _Catalogue(pytest.Collector):
    def __init__(self, *, runner: "Runner", **options: Any) -> None:
        super().__init__(**options)
        self.runner = runner
        self.add_marker(ROOT)

    def collect(self) -> Iterator[PairItem]:
        # In this order one kernel serves a graph's cases, and one oracle a case's backends.
        for case in self.runner.selection.breadth_first():
            if case.id in self.runner.settings.finished:
                continue
            for backend in self.runner.settings.options.backends:
                name = f"{case.id}[{backend}]"
                # Given whole, the id is taken apart as --lf will take it apart.
                ids = {"name": name, "nodeid": f"{ROOT}::{name}"}
                yield PairItem.from_parent(
                    self, case=case, backend=backend, runner=self.runner, **ids
                )


class Runner:
    """The plugin for a process that collects and runs the items."""

    def __init__(self, settings: Settings, selection: Selection, executor: Executor) -> None:
        self.settings = settings
        self.selection = selection
        # With a digest of each of its sources, until it has gone out with the first report.
        self.environment: tuple[Environment, dict[str, str]] | None = None
        self._executor = executor
        self._items: list[PairItem] = []
        self._attachments: dict[str, Any] = {}  # for the report of the item that has just run

    def run(self, item: PairItem) -> Row:
        later = (self._items[index] for index in range(item.position, len(self._items)))
        upcoming: Iterator[Graph] = (i.case.graph for i in later if i.backend == item.backend)
        message = self._executor.run(item.case, item.backend, upcoming, self._to_compare(item))
        # xdist passes on a string many times faster than the same data nested.
        self._attachments = {"conformance": json.dumps(message)}
        if self.environment:
            self._attachments["conformance_environment"], self.environment = self.environment, None
        return message["row"]

    def describe(self, row: Row) -> str:
        """The text of an item's outcome."""
        if row["status"] not in FAILURES:
            return f"{row['status']}: {quoted(row['reason'])}" if "reason" in row else row["status"]
        return f"{explain(row)}\n{repro_command(row, self.settings.options.recorded)}"

    def _to_compare(self, item: PairItem) -> list[str]:
        """The backends of the item's case, if it is the last of them."""
        end = item.position + 1
        if end < len(self._items) and self._items[end].case is item.case:
            return []
        neighbours = self._items[max(0, end - len(self.settings.options.backends)) : end]
        return [other.backend for other in neighbours if other.case is item.case]

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_skip_other_tests(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if self.settings.standalone and isinstance(collector, pytest.Session):
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            ours = _Catalogue.from_parent(collector, name=ROOT, nodeid=ROOT, runner=self)
            report.result.append(ours)
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._items = [item for item in session.items if isinstance(item, PairItem)]
        for position, item in enumerate(self._items):
            item.position = position

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        internals.attachments(report).update(self._attachments)
        self._attachments = {}
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """With no other plugin to serve, skip set-up and teardown, which cost more than a case."""
        if not self.settings.standalone or not isinstance(item, PairItem):
            return None
        start = time.perf_counter()
        row = self.run(item)
        self._summary = item.nodeid, row["status"], self.describe(row), time.perf_counter() - start
        log = item.config.hook.pytest_runtest_logreport
        log(report=(report := light_report(*self._summary, **self._attachments)))
        if report.failed:  # pytest-html logs an item when its teardown is reported
            log(
                report=pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "teardown")
            )
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_to_serializable(self, report: object) -> dict[str, Any] | None:
        """xdist spends its time on a report's many fields, so only what makes them is sent."""
        if self.settings.standalone and hasattr(report, "conformance"):
            return {"summary": json.dumps(self._summary), **self._attachments}
        return None


def light_report(
    nodeid: str, status: str, text: str, duration: float, **extra: Any
) -> pytest.TestReport:
    """The one report of an item that had no set-up and no teardown."""
    location = ROOT, 0, nodeid[len(ROOT) + 2 :]
    report = pytest.TestReport(nodeid, location, {}, "passed", None, "call", (), duration, **extra)
    if status in (*FAILURES, Status.NOT_RUN):
        report.outcome, report.longrepr = "failed", text
    elif status != Status.PASS:
        report.outcome, report.longrepr = "skipped", (ROOT, 0, text)
        if status == Status.KNOWN:
            internals.mark_expected_failure(report, text)
    return report
