"""The plugin that receives every test report, and writes the results at the end."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from ..judging.deviations import Measurement, draft
from ..results import BackendRecord, Results
from ..session import catalogue
from ..session.ending import Ending, end, interrupts_ignored
from ..session.output import Stopwatch, platform_record
from ..session.tally import Message, Pair, Site, Tally
from ..session.terminal import Terminal
from ..support.errors import UsageError
from ..support.textfiles import write_text
from . import internals
from .items import pair_of
from .settings import Settings


class Recorder:
    def __init__(self, settings: Settings, selection: catalogue.Selection) -> None:
        self.settings = settings
        self.selection = selection
        self.terminal: Terminal | None = None  # for progress, unless pytest shows its own
        self.ending: Ending | None = None  # stays None if the run never began
        self.remarks: list[str] = []
        self._stopwatch = Stopwatch()
        self._selected: set[Pair] | None = None  # after pytest's own selection
        self._tallies: dict[str, Tally] = {}  # by xdist worker; equal sites share one
        self._measurements: list[tuple[str, str, Measurement]] = []
        self._faults: list[str] = []
        self._lost: set[Pair | None] = set()
        self._interrupted = False
        self._why_not_run = "pytest ended before it was reached"

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._collected(ids)

    def _collected(self, nodeids: Iterable[str]) -> None:
        if self._selected is None:
            self._selected = {pair for pair in map(pair_of, nodeids) if pair}
            if self.terminal:
                self.terminal.begin(len(self._selected))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and self.settings.standalone:
            self._why_not_run = "the workers did not collect the same cases"
            self.remarks.append(report.longreprtext[:1000])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which other plugins keep until the end.
        if not (text := internals.attachments(report).pop("conformance", None)):
            return
        worker = internals.worker_of(report)
        if site := internals.attachments(report).pop("conformance_site", None):
            # Compared as text, because a deviation's range can be NaN.
            equal = [tally for tally in self._tallies.values() if repr(tally.site) == repr(site)]
            self._tallies[worker] = equal[0] if equal else Tally(site)
            if self.terminal and not equal:
                self.terminal.site(site)
        message: Message = json.loads(text)
        row = message["row"]
        self._tallies[worker].add(message)
        for measurement in message.get("measurements", ()):
            self._measurements.append((row["backend"], row["case"], measurement))
        if fault := message.get("fault"):
            self._faults.append(f"{row['case']} on {row['backend']}:\n{fault}")
        if self.terminal:
            self.terminal.row(row)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, sched: Any) -> None:
        """An xdist worker was lost. Its item gets one more try, on another."""
        self._why_not_run = "an xdist worker was lost"
        if (pair := pair_of(crashitem)) and pair not in self._lost:
            self._lost.add(pair)
            self.remarks.append(f"An xdist worker was lost during {pair[0]} on {pair[1]}.")
            internals.schedule_again(sched, crashitem)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._interrupted |= internals.was_ctrl_c(excinfo)

    def pytest_internalerror(self, excrepr: object) -> bool:
        """Returns whether pytest need not print it."""
        if internals.lost_every_worker(excrepr):
            self._why_not_run = "every xdist worker was lost"
            return self.settings.standalone
        self._faults.append(str(excrepr))
        return False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if exitstatus == pytest.ExitCode.USAGE_ERROR or session.config.option.collectonly:
            return
        if self._selected == set() and self.selection.cases and not self._interrupted:
            return  # pytest deselected every item
        limit = session.config.getoption("maxfail")
        if self._interrupted:
            self._why_not_run = "the run was interrupted"
        elif limit and session.testsfailed >= limit:
            self._why_not_run = "pytest stopped at the limit of -x or --maxfail"
        with interrupts_ignored():
            self.ending = self._end()

    def _end(self) -> Ending:
        reports, options = list(self._reports()), self.settings.options
        ending = end(reports, options, interrupted=self._interrupted, faults=self._faults)
        if len(reports) > 1:
            self.remarks.append(
                f"The workers are {len(reports)} different platforms, and each has its own report."
                " With `--dist each`, every worker runs every case."
            )
        try:
            self._write_draft()
        except UsageError as error:
            ending.could_not_write(error)
        ending.remarks += self.remarks
        return ending

    def _reports(self) -> Iterator[Results]:
        options, cases = self.settings.options, self.selection.cases
        pairs = self._selected
        if pairs is None:
            pairs = {(case.id, backend) for case in cases for backend in options.backends}
        by_worker = sorted(self._tallies, key=lambda worker: (len(worker), worker))
        tallies = list(dict.fromkeys(self._tallies[worker] for worker in by_worker))
        missing = dict.fromkeys(pairs, self._why_not_run)
        for tally in tallies:
            missing |= dict.fromkeys(tally.rows, "it ran on a worker of another platform")

        labels = set()
        for number, tally in enumerate(tallies or [Tally(self._unprobed_site())], 1):
            results = tally.results(cases, self._stopwatch.read() | options.recorded, missing)
            for case_id in results["cases"].keys() & self.selection.positions:
                results["cases"][case_id]["position"] = self.selection.positions[case_id]
            if results["platform"]["label"] in labels:
                results["platform"]["label"] += f" ({number})"
            labels.add(results["platform"]["label"])
            yield results

    def _unprobed_site(self) -> Site:
        record: BackendRecord = {"available": False, "reason": "no case reached it"}
        return {
            "platform": platform_record({}, self.settings.options.label),
            "catalogue": catalogue.digest(self.settings.case_files),
            "backends": dict.fromkeys(self.settings.options.backends, record),
            "deviations": {},
        }

    def _write_draft(self) -> None:
        if not self.settings.draft:
            return
        path = Path(self.settings.draft)
        if self._measurements:
            write_text(path, draft(self._measurements))
            self.remarks.append(f"Drafted deviations in {path}. Each needs a reason.")
        else:
            self.remarks.append(f"No case failed, so {path.name} was not written.")


RECORDER = pytest.StashKey[Recorder]()
