"""The plugin that receives every test report, and writes the results at the end."""

import json
import signal
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pytest

from ..judging.deviations import Measurement, draft
from ..results import BackendRecord, Results, Row, Run
from ..session import catalogue
from ..session.output import platform_record, write_report
from ..support.errors import ExitStatus, UsageError
from ..support.textfiles import write_text
from .executor import Message, Site
from .items import pair_of
from .settings import Settings
from .tally import Pair, Tally, conclude


@dataclass
class Ending:
    """How a run ended."""

    status: ExitStatus
    sentence: str
    reports: list[tuple[Results, Path | None]]  # one for each platform, with its folder
    faults: list[str] = field(default_factory=list)  # tracebacks from the suite's own code
    remarks: list[str] = field(default_factory=list)


class Progress:
    """Told of a run as it goes. This one shows nothing."""

    def begin(self, total: int) -> None: ...

    def site(self, site: Site) -> None: ...

    def row(self, row: Row) -> None: ...


class Recorder:
    def __init__(self, settings: Settings, selection: catalogue.Selection) -> None:
        self.settings = settings
        self.progress = Progress()
        self.ending: Ending | None = None  # stays None if the run never began
        self.selection = selection
        self._started = datetime.now(UTC)
        self._clock = time.monotonic()
        self._selected: set[Pair] | None = None  # after pytest's own selection
        self._tallies: dict[str, Tally] = {}  # by xdist worker; equal sites share one
        self._measurements: list[tuple[str, str, Measurement]] = []
        self._faults: list[str] = []
        self._remarks: list[str] = []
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
            self.progress.begin(len(self._selected))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and self.settings.standalone:
            self._why_not_run = "the workers did not collect the same cases"
            self._remarks.append(report.longreprtext[:1000])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which other plugins keep until the end.
        if not (text := vars(report).pop("conformance", None)):
            return
        worker = getattr(report, "worker_id", "")
        if site := vars(report).pop("conformance_site", None):
            # Compared as text, because a deviation's range can be NaN.
            equal = [tally for tally in self._tallies.values() if repr(tally.site) == repr(site)]
            self._tallies[worker] = equal[0] if equal else Tally(site)
            if not equal:
                self.progress.site(site)
        message: Message = json.loads(text)
        row = message["row"]
        self._tallies[worker].add(message)
        for measurement in message.get("measurements", ()):
            self._measurements.append((row["backend"], row["case"], measurement))
        if fault := message.get("fault"):
            self._faults.append(f"{row['case']} on {row['backend']}:\n{fault}")
        self.progress.row(row)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, sched: Any) -> None:
        """An xdist worker was lost. Its item gets one more try, on another."""
        self._why_not_run = "an xdist worker was lost"
        if (pair := pair_of(crashitem)) and pair not in self._lost:
            self._lost.add(pair)
            self._remarks.append(f"An xdist worker was lost during {pair[0]} on {pair[1]}.")
            if hasattr(sched, "pending") and sched.nodes:  # else it is `--dist each`, or the last
                sched.mark_test_pending(crashitem)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and xdist also stop a run, after -x for one, with subclasses of this.
        if excinfo.type is KeyboardInterrupt or "keyboard-interrupt" in str(excinfo.value):
            self._interrupted = True

    def pytest_internalerror(self, excrepr: object) -> bool:
        """Returns whether pytest need not print it."""
        if "no active workers" in str(excrepr):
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
        with _interrupts_ignored():
            self.ending = self._end()

    def _end(self) -> Ending:
        settings = self.settings
        reports = list(self._reports())
        conclusions = [conclude(results, settings.named) for results, _ in reports]
        ranks = (ExitStatus.DOES_NOT_CONFORM, ExitStatus.NOT_CHECKED, ExitStatus.CONFORMS)
        status, sentence = min(conclusions, key=lambda conclusion: ranks.index(conclusion[0]))
        if len(reports) > 1:
            self._remarks.append(
                f"The workers are {len(reports)} different platforms, and each has its own report."
                " With `--dist each`, every worker runs every case."
            )
        try:
            for results, folder in reports:
                self._faults += write_report(results, folder) if folder else []
            self._write_draft()
        except UsageError as error:
            status, sentence = ExitStatus.USAGE, f"{sentence} But {error}."
        if self._faults:
            status, sentence = ExitStatus.SUITE_FAULT, "There is a fault in the suite itself."
        if self._interrupted:
            status, sentence = ExitStatus.INTERRUPTED, "Interrupted: the report is incomplete."
        return Ending(status, sentence, reports, self._faults, self._remarks)

    def _reports(self) -> Iterator[tuple[Results, Path | None]]:
        settings, cases = self.settings, self.selection.cases
        pairs = self._selected
        if pairs is None:
            pairs = {(case.id, backend) for case in cases for backend in settings.backends}
        by_worker = sorted(self._tallies, key=lambda worker: (len(worker), worker))
        tallies = list(dict.fromkeys(self._tallies[worker] for worker in by_worker))

        def why_not(pair: Pair) -> str:
            elsewhere = any(pair in tally.rows for tally in tallies)
            return "it ran on a worker of another platform" if elsewhere else self._why_not_run

        labels = set()
        for number, tally in enumerate(tallies or [Tally(self._unprobed_site())], 1):
            results = tally.results(cases, pairs, self._run(), why_not)
            for case_id in results["cases"].keys() & self.selection.positions:
                results["cases"][case_id]["position"] = self.selection.positions[case_id]
            if results["platform"]["label"] in labels:
                results["platform"]["label"] += f" ({number})"
            labels.add(results["platform"]["label"])
            subfolder = f"platform-{number}" if number > 1 else ""
            yield results, Path(settings.out, subfolder) if settings.out else None

    def _unprobed_site(self) -> Site:
        record: BackendRecord = {"available": False, "reason": "no case reached it"}
        return {
            "platform": platform_record({}, self.settings.label),
            "catalogue": catalogue.digest(self.settings.case_files),
            "backends": dict.fromkeys(self.settings.backends, record),
            "deviations": {},
        }

    def _run(self) -> Run:
        run: Run = {
            "started": self._started.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "seconds": round(time.monotonic() - self._clock, 1),
            "version": version("backend-conformance"),
            "level": self.settings.level,
            "patterns": self.settings.patterns,
            "case_files": self.settings.public_case_files,
            "deviations": self.settings.deviations is not None,
        }
        if self.settings.shard:
            run["shard"] = list(self.settings.shard)
        return run

    def _write_draft(self) -> None:
        if not self.settings.draft:
            return
        path = Path(self.settings.draft)
        if self._measurements:
            write_text(path, draft(self._measurements))
            self._remarks.append(f"Drafted deviations in {path}. Each needs a reason.")
        else:
            self._remarks.append(f"No case failed, so {path.name} was not written.")


@contextmanager
def _interrupts_ignored() -> Iterator[None]:
    """An impatient second Ctrl-C must not cost the report."""
    main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
    before = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
