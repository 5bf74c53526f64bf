"""What a run prints. Text from a backend is never read as markup or as a control code."""

import re
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import rich.progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..causes import group_failures
from ..errors import ExitStatus
from ..results import FAILURES, STATUSES, BackendRecord, Results, Row
from .executor import Site
from .recorder import Ending, Progress
from .settings import Settings
from .tally import count_statuses

CAUSES_SHOWN = 30
CASES_SHOWN = 40  # up to this many failures, each gets a line
STALE_SHOWN = 15
LOG_INTERVAL = 15  # seconds between lines of progress, where there is no terminal to redraw

_STYLES = {"pass": "green", "known": "yellow", "not-run": "red", **dict.fromkeys(FAILURES, "red")}
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Terminal(Progress):
    def __init__(self, file: IO[str] | None = None, animate: bool = True) -> None:
        self._console = Console(file=file, highlight=False, soft_wrap=True)
        self._animate = animate and self._console.is_interactive
        self._bar: rich.progress.Progress | None = None
        self._total = self._done = self._failed = 0
        self._shown_at = time.monotonic()

    def begin(self, total: int) -> None:
        self._total = total
        self._shown_at = time.monotonic()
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

    def site(self, site: Site) -> None:
        self._line(site["platform"]["label"], "bold")
        self.backends(site["backends"])

    def row(self, row: Row) -> None:
        self._done += 1
        self._failed += row["status"] in FAILURES
        if time.monotonic() - self._shown_at > (0.1 if self._bar else LOG_INTERVAL):
            self._shown_at = time.monotonic()
            if self._bar:
                self._bar.update(self._task, completed=self._done, description=self._progress())
            else:
                self._line(self._progress())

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
                lines += [details] if detailed and details else []
            else:
                lines = [f"unavailable: {record['reason']}", record.get("remedy", "")]
            for label, line in zip((name, ""), filter(None, lines), strict=False):
                self._line(f"{label:{width}}  {line}", "" if record["available"] else "dim")

    def ending(self, ending: Ending, settings: Settings) -> None:
        self.stop()
        for results, _ in ending.reports:
            self._line("")
            if len(ending.reports) > 1:
                self._line(results["platform"]["label"], "bold")
            self._table(results)
            self._failures(results, settings)
            self._unfinished(results)
            self._stale(results)
        for fault in ending.faults[:3]:
            self._line(f"\n{fault.rstrip()}", "red")
        self._line("")
        for remark in ending.remarks:
            self._line(remark)
        conforms = ending.status == ExitStatus.CONFORMS
        self._line(ending.sentence, "bold green" if conforms else "bold red")
        for _, folder in ending.reports:
            if folder and ending.status != ExitStatus.USAGE:
                page = folder / "index.html"
                self._line(f"Report: {_near(page if page.exists() else folder / 'results.json')}")

    def _progress(self) -> str:
        return f"{self._done:,} of {max(self._done, self._total):,} done, {self._failed:,} failed"

    def _table(self, results: Results) -> None:
        counts = count_statuses(results)
        shown = [s for s in STATUSES if s == "pass" or any(c[s] for c in counts.values())]
        values: Counter[str] = Counter()
        for row in results["results"]:
            values[row["backend"]] += row.get("values", 0)
        table = Table("backend", "kind", box=None, pad_edge=False)
        for heading in (*shown, "values"):
            table.add_column(heading, justify="right")
        for name, count in counts.items():
            cells = [Text(f"{count[s]:,}" if count[s] else "-", _STYLES.get(s, "")) for s in shown]
            kind = results["backends"][name].get("kind", "-")
            table.add_row(Text(name), kind, *cells, f"{values[name]:,}")
        # A number that is cut short is worse than a line that wraps.
        table.width = self._console.measure(table, options=self._console.options.update_width(999))[
            1
        ]
        self._console.print(table, soft_wrap=False, crop=False)

    def _failures(self, results: Results, settings: Settings) -> None:
        started = {name for name, record in results["backends"].items() if record["available"]}
        for name, record in results["backends"].items():
            rows = (row for row in results["results"] if row["backend"] == name)
            if name not in started and any(row["status"] in FAILURES for row in rows):
                self._line(f"\n{name}: {record['reason']}", "bold red")
        reached = [row for row in results["results"] if row["backend"] in started]
        causes = group_failures({**results, "results": reached})
        few = sum(len(cause.rows) for cause in causes) <= CASES_SHOWN
        # Each backend's first causes are its likeliest, so none is crowded out by another's.
        each = max(3, CAUSES_SHOWN // len({cause.backend for cause in causes})) if causes else 0
        seen: Counter[str] = Counter()
        for cause in causes:
            seen[cause.backend] += 1
            if seen[cause.backend] > each and not few:
                continue
            self._line(f"\n{cause.backend}: {cause.headline}", "bold red")
            for row in cause.rows if few else [cause.lead]:
                message = row["findings"][0]["message"].partition("\n")[0]
                self._line(f"  {row['status']} {row['case']}: {message[:400]}")
            self._line(f"  {settings.repro_command(cause.lead)}", "cyan")
        for name, count in seen.items():
            if count > each and not few:
                self._line(f"\n{name}: {count - each:,} more causes are in the report.", "red")

    def _unfinished(self, results: Results) -> None:
        rows = results["results"]
        reasons = Counter((r["backend"], r["reason"]) for r in rows if r["status"] == "not-run")
        if reasons:
            self._line("")
        for (backend, reason), count in reasons.most_common(10):
            self._line(f"{backend}: {count:,} not run: {reason}", "red")

    def _stale(self, results: Results) -> None:
        stale = [entry for entry in results["deviations"].values() if entry.get("stale")]
        if stale:
            self._line(
                "\nStale deviations, which matched only passing cases in this run:", "yellow"
            )
        for entry in stale[:STALE_SHOWN]:
            self._line(f"  {entry['file']}: {entry['check']} of {', '.join(entry['cases'])}"[:200])
        if len(stale) > STALE_SHOWN:
            self._line(f"  and {len(stale) - STALE_SHOWN} more, in results.json")

    def _line(self, text: str, style: str = "") -> None:
        encoding = self._console.encoding
        text = _CONTROL.sub("", text).encode(encoding, "backslashreplace").decode(encoding)
        self._console.print(Text(text, style))


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
