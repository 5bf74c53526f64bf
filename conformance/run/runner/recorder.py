"""The plugin that receives every test report, and writes the results at the end."""

import argparse
import dataclasses
import json
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import pytest

from ...deviations import Measurement, draft
from ...results import BackendRecord, Results, Status
from ...support.cache import digest
from ...support.errors import UsageError
from ...support.textfiles import write_text
from .. import catalogue
from ..journal import Changed, Facts, Journal
from ..metadata import Stopwatch, platform_record
from ..report import Ending, end, interrupts_ignored
from ..tally import Environment, Message, Pair, Tally
from ..terminal import Terminal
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
        self.probed = False  # whether the backends have been tried in this process
        self._journal: Journal | None = None
        self._resumed: dict[Pair, Message] = {}
        self._stopwatch = Stopwatch()
        self._selected: set[Pair] | None = None  # after pytest's own selection
        self._tallies: dict[str, Tally] = {}  # by xdist worker; equal environments share one
        self._measurements: list[tuple[str, str, Measurement]] = []
        self._faults: list[str] = []
        self._lost: set[Pair | None] = set()
        self._interrupted = False
        self._why_not_run = "pytest ended before it was reached"

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        settings, options = self.settings, self.settings.options
        if not options.out:
            return
        cases = [(case.id, case.graph.digest) for case in self.selection.cases]
        arguments = (options.recorded, options.profile, bool(settings.draft))
        facts = {
            "the selection": digest(cases, list(options.backends), session.config.option.keyword),
            "the arguments": digest(arguments),
            "the catalogue": catalogue.digest(settings.case_files),
        }
        self._journal = Journal(Path(options.out, ".unfinished-run.jsonl"), facts)
        if settings.resume:
            with self._refusing_changes():
                entries = [entry for entry in self._journal.resume() if "row" in entry]
            self._resume({(m["row"]["case"], m["row"]["backend"]): m for m in entries})

    @contextmanager
    def _refusing_changes(self) -> Iterator[None]:
        try:
            yield
        except Changed as changed:
            raise pytest.UsageError(
                f"cannot resume the run in {self.settings.options.out}, because of a change in "
                f"{changed}. Leave out --resume to begin again."
            ) from None

    def _resume(self, messages: dict[Pair, Message]) -> None:
        """Keep the finished cases but one, since the environment comes with a first report."""
        rows = (message["row"] for message in messages.values())
        counts = Counter(row["case"] for row in rows if row["status"] != Status.NOT_RUN)
        finished = [case for case, n in counts.items() if n == len(self.settings.options.backends)]
        self.settings = dataclasses.replace(self.settings, finished=frozenset(finished[:-1]))
        self._resumed = {p: m for p, m in messages.items() if p[0] in self.settings.finished}
        self.remarks.append(f"Resumed with {len(self._resumed):,} results of an unfinished run.")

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
        if environment := internals.attachments(report).pop("conformance_environment", None):
            self._tallies[worker] = self._tally_for(*environment)
        message: Message = json.loads(text)
        self._add(self._tallies[worker], message)
        if self._journal:
            self._journal.add(text)
        if self.terminal:
            self.terminal.row(message["row"])

    def _tally_for(self, environment: Environment, sources: dict[str, str]) -> Tally:
        if self._journal:
            with self._refusing_changes():
                self._journal.begin(_facts(environment, sources))
        for tally in self._tallies.values():
            # As text, because a deviation's range can be NaN.
            if repr(tally.environment) == repr(environment):
                return tally
        if self.terminal:
            self.terminal.environment(environment)
        tally = Tally(environment)
        for message in self._resumed.values():
            self._add(tally, message)
        return tally

    def _add(self, tally: Tally, message: Message) -> None:
        row = message["row"]
        tally.add(message)
        for measurement in message.get("measurements", ()):
            self._measurements.append((row["backend"], row["case"], measurement))
        if fault := message.get("fault"):
            self._faults.append(f"{row['case']} on {row['backend']}:\n{fault}")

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
            self.ending = self._end(_filters(session.config.option))

    def _end(self, filters: list[str]) -> Ending:
        reports, options = list(self._reports(filters)), self.settings.options
        ending = end(reports, options.out, interrupted=self._interrupted, faults=self._faults)
        if len(reports) > 1:
            self.remarks.append(
                f"The workers are {len(reports)} different platforms, and each has its own report."
                " With `--dist each`, every worker runs every case."
            )
        try:
            self._write_draft()
        except UsageError as error:
            ending.could_not_write(error)
        if self._journal:
            finished = bool(ending.folders) and all(results["complete"] for results in reports)
            self._journal.close(finished)
        if self._interrupted and options.out:
            self.remarks.append("The same command with --resume goes on from here.")
        ending.remarks += self.remarks
        return ending

    def _reports(self, filters: list[str]) -> Iterator[Results]:
        options, cases = self.settings.options, self.selection.cases
        pairs = self._selected
        if pairs is None:
            pairs = {(case.id, backend) for case in cases for backend in options.backends}
        by_worker = sorted(self._tallies, key=lambda worker: (len(worker), worker))
        tallies = list(dict.fromkeys(self._tallies[worker] for worker in by_worker))
        missing = dict.fromkeys(pairs | self._resumed.keys(), self._why_not_run)
        for tally in tallies:
            missing |= dict.fromkeys(tally.rows, "it ran on a worker of another platform")

        is_gone = cache(
            partial(catalogue.is_gone, level=self.settings.level, files=self.settings.case_files)
        )
        labels, times = set(), self._stopwatch.read()
        for number, tally in enumerate(tallies or [Tally(self._unprobed_environment())], 1):
            run = times | options.recorded
            if len(pairs | self._resumed.keys()) < len(cases) * len(options.backends):
                run["filters"] = filters
            if self._why_not_run in missing.values():
                run["stopped"] = self._why_not_run
            results = tally.results(cases, run, missing, is_gone)
            for case_id in results["cases"].keys() & self.selection.positions:
                results["cases"][case_id]["position"] = self.selection.positions[case_id]
            if results["platform"]["label"] in labels:
                results["platform"]["label"] += f" ({number})"
            labels.add(results["platform"]["label"])
            yield results

    def _unprobed_environment(self) -> Environment:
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


def _facts(environment: Environment, sources: dict[str, str]) -> Facts:
    """`sources` has a digest of each module that the backends loaded and that someone may edit."""
    facts = {"the platform": digest(environment["platform"])}
    for name, record in environment["backends"].items():
        facts[f"the backend {name}"] = digest(record)
        facts[f"the deviations of {name}"] = digest(environment["deviations"].get(name))
    return facts | {f"the code of {name}": text for name, text in sources.items()}


def _filters(option: argparse.Namespace) -> list[str]:
    """The arguments of pytest that can deselect items."""
    given = {"-k": option.keyword, "-m": option.markexpr}
    filters = [shlex.join([flag, text]) for flag, text in given.items() if text]
    filters += ["--lf"] if getattr(option, "lf", False) else []
    filters += ["--deselect"] if option.deselect else []
    return filters or ["deselected by a plugin of pytest"]


RECORDER = pytest.StashKey[Recorder]()
