"""Checking cases one at a time in this process, and ending as `conformance run` does.

with Session(Options.from_arguments(args)) as session:
    for case in cases:
        reference = Reference(case)  # its inputs and oracle, which the backends share
        for backend in session.backends.values():
            session.keep(case, backend.check(reference))
    return session.finish(session.results())
"""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Self

from .. import probes
from ..deviations import measure, pack
from ..graph.case import Case
from ..results import Conclusion, Results
from ..support import heap
from ..support.discovery import find_backend
from ..support.errors import ExitStatus
from . import catalogue
from .backend import BackendError, Host, OpenBackend
from .checker import Outcome
from .device_sharing import processes_allowed
from .metadata import Stopwatch, platform_record
from .options import Options
from .report import end
from .tally import Environment, Message, Tally
from .terminal import Terminal


class Session:
    """The backends of a command. `with` probes them all, and raises UsageError."""

    def __init__(self, options: Options, case_files: Sequence[str] = ()) -> None:
        self.options = options
        self.backends = {
            name: OpenBackend(find_backend(text), options)
            for name, text in options.backends.items()
        }
        self.terminal = Terminal(animate=not options.in_process)
        self._case_files = case_files
        self._stopwatch = Stopwatch()
        self._cases: dict[str, Case] = {}

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def open(self) -> None:
        heap.keep_freed_memory()
        try:
            for backend in self.backends.values():
                backend.worker.launch()
            for backend in self.backends.values():
                backend.probe()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.terminal.stop()
        for backend in self.backends.values():
            backend.worker.dismiss()
        for backend in self.backends.values():
            backend.worker.close()

    @cached_property
    def environment(self) -> Environment:
        records = {name: backend.record for name, backend in self.backends.items()}
        return {
            "platform": self.options.platform or platform_record(records, self.options.label),
            "catalogue": catalogue.digest(self._case_files),
            "backends": records,
            "deviations": {
                name: pack(backend.checker.deviations)
                for name, backend in self.backends.items()
                if backend.checker
            },
        }

    @cached_property
    def _tally(self) -> Tally:
        return Tally(self.environment)

    def sources(self) -> dict[str, str]:
        """A digest of each module of the backends that someone may be editing."""
        found: dict[str, str] = {}
        for backend in self.backends.values():
            if backend.checker:
                with suppress(BackendError):
                    found |= backend.worker.request(Host.sources)
        return found

    def processes_allowed(self, wanted: int, cases: Sequence[Case]) -> tuple[int, str]:
        """How many processes may open these backends at once, and if fewer than wanted, why."""
        return min(processes_allowed(each, wanted, cases) for each in self.backends.values())

    def begin(self, total: int) -> None:
        """Print the backends, and from now on the progress towards `total` rows."""
        self.terminal.environment(self.environment)
        self.terminal.begin(total)

    def keep(self, case: Case, outcome: Outcome) -> None:
        """Put a row in the results."""
        self._cases[case.id] = case
        self._tally.add(self.message(outcome))
        self.terminal.row(outcome.row)

    def message(self, outcome: Outcome, drafting: bool = False) -> Message:
        """All that the results need of an outcome, as plain data."""
        backend = self.backends[outcome.row["backend"]]
        message: Message = {"row": outcome.row}
        if outcome.inputs_digest:
            message["digest"] = outcome.inputs_digest
        if outcome.listings:
            message["listings"] = outcome.listings
        if counters := backend.worker.take_counters():
            message["counters"] = {
                name: value if isinstance(value, int) else sorted(value)
                for name, value in counters.items()
            }
        if drafting and backend.checker:
            message["measurements"] = [
                measure(finding, outcome.row["case"], backend.checker.deviations, outcome.graph)
                for finding in outcome.unexcused
            ]
        return message

    def measure_arithmetic(self) -> None:
        """Probe the ops and dtypes of the cases that have been kept."""
        subjects = sorted(itertools.chain(*probes.schedule(self._cases.values()).values()))
        for name, backend in self.backends.items():
            self._tally.add_arithmetic(name, backend.measure_arithmetic(subjects))

    def results(self) -> Results:
        """What has been kept so far. A command may add keys of its own before `finish`."""
        run = self._stopwatch.read() | self.options.recorded
        return self._tally.results(list(self._cases.values()), run)

    def finish(
        self, results: Results, interrupted: bool = False, conclusion: Conclusion | None = None
    ) -> ExitStatus:
        """Write the report and print its summary. By default, the results give the conclusion."""
        ending = end([results], self.options.out, interrupted=interrupted, conclusion=conclusion)
        self.terminal.ending(ending)
        return ending.status
