"""What a command prints of its progress and its results."""

import itertools
import textwrap
import time
from collections.abc import Mapping
from datetime import timedelta
from typing import IO

import rich.progress

from ..results import FAILURES, BackendRecord, Row
from ..support.console import Console, near
from ..support.errors import ExitStatus
from .report import Ending
from .sections import LINE_WIDTH, print_results
from .tally import Environment

LOG_INTERVAL = 15  # seconds between lines of progress, where there is no terminal to redraw


class Terminal:
    """Progress is shown only after `begin`."""

    def __init__(self, file: IO[str] | None = None, animate: bool = True) -> None:
        self._console = Console(file)
        self._animate = animate and self._console.is_interactive
        self._bar: rich.progress.Progress | None = None
        self._total = self._done = self._failed = 0
        self._began = self._shown_at = time.monotonic()

    def begin(self, total: int) -> None:
        self._total = total
        self._began = self._shown_at = time.monotonic()
        if self._animate:
            self._bar = rich.progress.Progress(
                rich.progress.BarColumn(),
                rich.progress.TextColumn("{task.description}", markup=False),
                rich.progress.TimeElapsedColumn(),
                console=self._console,
                transient=True,
                refresh_per_second=4,
            )
            self._task = self._bar.add_task(self._progress(), total=total)
            self._bar.start()

    def environment(self, environment: Environment) -> None:
        self._console.say((environment["platform"]["label"], "bold"))
        self.backends(environment["backends"])

    def row(self, row: Row) -> None:
        self._done += 1
        self._failed += row["status"] in FAILURES
        if self._total and time.monotonic() - self._shown_at > (0.1 if self._bar else LOG_INTERVAL):
            self._shown_at = time.monotonic()
            if self._bar:
                self._bar.update(self._task, completed=self._done, description=self._progress())
            else:
                self._console.say(self._progress())

    def stop(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def backends(self, records: Mapping[str, BackendRecord], detailed: bool = False) -> None:
        width = max(map(len, records), default=0)
        for name, record in records.items():
            if record["available"]:
                lines = [f"{record['kind']}, {record['profile']}: {record['device']}"]
                versions = (" ".join(pair) for pair in record["versions"].items())
                details = "; ".join(filter(None, [record["driver"], record["compiler"], *versions]))
                lines += [details] if detailed else []
                for note in record.get("notes", ()):
                    lines += textwrap.wrap(note, max(40, LINE_WIDTH - width - 2))
            else:
                lines = [f"unavailable: {record['reason']}", record.get("remedy", "")]
            style = "" if record["available"] else "dim"
            for number, line in enumerate(filter(None, lines)):
                label = "" if number else name
                self._console.say((f"{label:{width}}  {line}", style))

    def ending(self, ending: Ending, flat: bool = False) -> None:
        """With `flat`, every failure has a line of its own, and they are not grouped by cause."""
        self.stop()
        for results, folder in itertools.zip_longest(ending.reports, ending.folders):
            if not results["results"]:
                continue
            self._console.say()
            if len(ending.reports) > 1:
                self._console.say((results["platform"]["label"], "bold"))
            print_results(self._console, results, folder, flat)
        for fault in ending.faults[:3]:
            self._console.say()
            self._console.block(fault, "red")
        self._console.say()
        for remark in ending.remarks:
            self._console.say(remark)
        for folder in ending.folders:
            page = folder / "index.html"
            self._console.say(f"Report: {near(page if page.exists() else folder / 'results.json')}")
        conforms = ending.status == ExitStatus.CONFORMS
        self._console.say((ending.sentence, "bold green" if conforms else "bold red"))

    def _progress(self) -> str:
        text = f"{self._done:,} of {max(self._done, self._total):,} done, {self._failed:,} failed"
        if not self._total / 50 < self._done < self._total:  # too few to go by, or none left
            return text
        left = (time.monotonic() - self._began) * (self._total - self._done) / self._done
        return f"{text}, about {timedelta(seconds=round(left))} left"
