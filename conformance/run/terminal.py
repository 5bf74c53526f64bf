"""What a command prints of its progress and its results."""

import textwrap
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import IO

import rich.progress
from rich.table import Table
from rich.text import Text

from .. import probes
from ..causes import Cause, group_failures
from ..graph.profile import PROFILES
from ..results import (
    FAILURES,
    UNCHECKED,
    BackendRecord,
    Category,
    DeviationRecord,
    Results,
    Row,
    Status,
    count_statuses,
    coverage,
    in_order,
    repro_command,
)
from ..support.console import Console, near
from ..support.errors import ExitStatus
from ..support.text import counted, cut, one_line
from .descriptions import describe_finding
from .report import Ending
from .tally import Environment

CAUSES_SHOWN = 20
CASES_SHOWN = 40  # up to this many failures, each gets a line
ENTRIES_SHOWN = 15
OPS_NAMED = 8
REASONS_SHOWN = 5
LINE_WIDTH = 100
LOG_INTERVAL = 15  # seconds between lines of progress, where there is no terminal to redraw

_STYLES = {Status.PASS: "green", Status.KNOWN: "yellow", UNCHECKED: "yellow"}
_STYLES |= dict.fromkeys((*FAILURES, Status.NOT_RUN), "red")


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
        self._line(environment["platform"]["label"], "bold")
        self.backends(environment["backends"])

    def row(self, row: Row) -> None:
        self._done += 1
        self._failed += row["status"] in FAILURES
        if self._total and time.monotonic() - self._shown_at > (0.1 if self._bar else LOG_INTERVAL):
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
                lines += [details] if detailed else []
                for note in record.get("notes", ()):
                    lines += textwrap.wrap(note, max(40, LINE_WIDTH - width - 2))
            else:
                lines = [f"unavailable: {record['reason']}", record.get("remedy", "")]
            for number, line in enumerate(filter(None, lines)):
                label = "" if number else name
                self._line(f"{label:{width}}  {line}", "" if record["available"] else "dim")

    def ending(self, ending: Ending, flat: bool = False) -> None:
        """With `flat`, every failure has a line of its own, and they are not grouped by cause."""
        self.stop()
        for number, results in enumerate(ending.reports):
            if not results["results"]:
                continue
            self._line("")
            if len(ending.reports) > 1:
                self._line(results["platform"]["label"], "bold")
            self._table(results)
            self._arithmetic(results)
            if flat:
                self._every_failure(results)
            else:
                self._failures(results)
            self._looser_profiles(results)
            self._unstable(results)
            self._gaps(results)
            self._excusing_anything(results, ending.folders[number:][:1])
            self._unmatched(results)
            if "shard" not in results["run"]:  # another shard may have the cases that need an entry
                self._stale(results)
        for fault in ending.faults[:3]:
            self._line("")
            self._console.block(fault, "red")
        self._line("")
        for remark in ending.remarks:
            self._line(remark)
        for folder in ending.folders:
            page = folder / "index.html"
            self._line(f"Report: {near(page if page.exists() else folder / 'results.json')}")
        conforms = ending.status == ExitStatus.CONFORMS
        self._line(ending.sentence, "bold green" if conforms else "bold red")

    def _progress(self) -> str:
        text = f"{self._done:,} of {max(self._done, self._total):,} done, {self._failed:,} failed"
        if not self._total / 50 < self._done < self._total:  # too few to go by, or none left
            return text
        left = (time.monotonic() - self._began) * (self._total - self._done) / self._done
        return f"{text}, about {timedelta(seconds=round(left))} left"

    def _table(self, results: Results) -> None:
        counts = count_statuses(results)
        shown = in_order([Status.PASS, *(status for count in counts.values() for status in count)])
        values: Counter[str] = Counter()
        for row in results["results"]:
            values[row["backend"]] += row.get("values", 0)
        table = Table("backend", "kind", box=None, pad_edge=False)
        for heading in (*shown, "values"):
            table.add_column(heading, justify="right")
        for name, count in counts.items():
            cells = [Text(f"{count[s]:,}" if count[s] else "-", _STYLES.get(s, "")) for s in shown]
            kind = results["backends"][name].get("kind", "-")
            table.add_row(Text(one_line(name)), kind, *cells, f"{values[name]:,}")
        # A number that is cut short is worse than a line that wraps.
        unlimited = self._console.options.update_width(999)
        table.width = self._console.measure(table, options=unlimited).maximum
        self._console.print(table, soft_wrap=False, crop=False)

    def _arithmetic(self, results: Results) -> None:
        """Comes before the failures, since one measured fact may account for hundreds."""
        for name, record in results["backends"].items():
            if not (found := probes.explain(results, name)):
                continue
            self._console.heading(
                f"{name} is less precise than the {record['profile']} profile:", "bold yellow"
            )
            for fact in found.facts:
                self._line(f"  {fact}")
            self._line(f"  That may account for {counted(found.failures, 'failure')}.")
            if found.profile is None:
                self._line("  No profile allows it.")
            elif found.profile.name:
                self._line(f"  If it is meant, declare it: --profile {found.profile.name}")
            else:
                self._line("  If it is meant, declare it with --profile FILE, where the file has:")
                self._console.block(textwrap.indent(probes.as_toml(found.profile), "  "), "cyan")

    def _every_failure(self, results: Results) -> None:
        failures = [row for row in results["results"] if row["status"] in FAILURES]
        if failures:
            self._line("")
        for row in failures:
            status = (f"{row['status']:7}  ", "red")
            self._console.say(status, f"{row['backend']}  {row['case']}  ", _in_brief(row)[0])

    def _failures(self, results: Results) -> None:
        started = {name for name, record in results["backends"].items() if record["available"]}
        for name, record in results["backends"].items():
            rows = (row for row in results["results"] if row["backend"] == name)
            if name not in started and any(row["status"] in FAILURES for row in rows):
                self._console.heading(f"{name}: {record['reason']}", "bold red")
        reached = [row for row in results["results"] if row["backend"] in started]
        causes = group_failures({**results, "results": reached})
        few = sum(len(cause.rows) for cause in causes) <= CASES_SHOWN
        # Each backend's first causes are its likeliest, so none is crowded out by another's.
        each = max(3, CAUSES_SHOWN // len({cause.backend for cause in causes})) if causes else 0
        for name in results["backends"]:
            own = [cause for cause in causes if cause.backend == name]
            shown = own if few or len(own) <= each + 1 else own[:each]
            for cause in shown:
                self._cause(cause, cause.others if few else (), results)
            if hidden := own[len(shown) :]:
                failures = counted(sum(len(cause.rows) for cause in hidden), "failure")
                ops = list(dict.fromkeys(cause.op for cause in hidden))
                where = ", ".join(ops[:OPS_NAMED]) + ", ..." * (len(ops) > OPS_NAMED)
                self._console.heading(
                    f"{name}: {len(hidden):,} more causes, with {failures}", "bold red"
                )
                self._line(f"  in {where}: see the report")

    def _cause(self, cause: Cause, others: Sequence[Row], results: Results) -> None:
        """The plainest case with its worst value, and a short line for each of the others."""
        self._console.heading(f"{cause.backend}: {cause.headline}", "bold red")
        if cause.more_ops:
            self._console.block(
                textwrap.fill(f"also in {', '.join(cause.more_ops)}", LINE_WIDTH - 2)
            )
        width = max(len(row["case"]) for row in (cause.lead, *others))
        for row in (cause.lead, *others):
            summary, detail = _in_brief(row)
            status = (f"  {row['status']}  ", "red")
            self._console.say(status, f"{row['case']:{width}}  ", (summary, "dim"))
            if detail and row is cause.lead:
                self._line(f"{'':{len(status[0])}}{detail}")
        self._line(f"  {repro_command(cause.lead, results['run'])}", "cyan")

    def _unstable(self, results: Results) -> None:
        rows = [row for row in results["results"] if "unstable" in row]
        if rows:
            self._console.heading("Failures that a new process did not repeat:", "yellow")
        for row in rows[:ENTRIES_SHOWN]:
            why = f"only after {', '.join(row['after'])}" if "after" in row else "flaky"
            self._line(f"  {row['case']} on {row['backend']}: {why}")
        self._and_more(len(rows))

    def _gaps(self, results: Results) -> None:
        """What each backend claims and did not check, and what it has lost."""
        lines = []
        for name, each in coverage(results).items():
            if each.rows[Category.NOT_RUN] or each.checked < each.claimed / 2:
                reasons = each.not_checked.most_common(REASONS_SHOWN)
                if results["backends"][name]["available"]:
                    lines += [(f"{name}: {n:,} {cut(reason)}", "red") for reason, n in reasons]
            lines += [(f"{name} has lost {lost}: {why}", "red") for lost, why in each.lost.items()]
            for lost, why in each.waived.items():
                lines.append((f"{name} has lost {lost}, which is waived: {why}", "yellow"))
        if lines:
            self._line("")
        for line in lines:
            self._line(*line)

    def _looser_profiles(self, results: Results) -> None:
        """For each backend, the tightest bundled profile of those that explain most failures."""
        for name, record in results["backends"].items():
            rows = (row for row in results["results"] if row["backend"] == name)
            failures = [row for row in rows if row["status"] in FAILURES]
            counts = Counter(each for row in failures for each in row.get("allowed_by", ()))
            best = max(PROFILES, key=counts.__getitem__)
            # A loose profile allows the odd failure of any fault, by chance.
            if (
                counts
                and counts[best] >= sum(row["status"] == Status.FAIL for row in failures) / 10
            ):
                self._console.heading(
                    f"{name} is held to {record['profile']}, and the {best} profile would allow "
                    f"{counts[best]:,} of its {counted(len(failures), 'failure')}.",
                    "yellow",
                )
                self._line(f"  If that is all that it promises, declare it: --profile {best}")

    def _excusing_anything(self, results: Results, folders: Sequence[Path]) -> None:
        """One line. The report, if there is one, has the entries."""
        if not (rows := [row for row in results["results"] if row.get("unchecked")]):
            return
        text = (
            f"Deviations that would excuse any answer leave {counted(len(rows), 'case')} unchecked"
        )
        links = [f"{near(folder / 'index.html')}#view=deviations" for folder in folders]
        self._console.heading(": ".join([text, *links]), "yellow")

    def _unmatched(self, results: Results) -> None:
        entries = [entry for entry in results["deviations"].values() if "unmatched" in entry]
        if entries:
            self._console.heading("Deviations that name cases which do not exist:", "yellow")
        for entry in entries[:ENTRIES_SHOWN]:
            self._line(cut(f"  {entry['file']}: {', '.join(entry['unmatched'])}"))
        self._and_more(len(entries))

    def _stale(self, results: Results) -> None:
        stale = [entry for entry in results["deviations"].values() if entry.get("stale")]
        if stale:
            self._console.heading(
                "Stale deviations, which matched only passing cases in this run:", "yellow"
            )
        for entry in stale[:ENTRIES_SHOWN]:
            self._line(f"  {_named(entry)}")
        self._and_more(len(stale))

    def _and_more(self, total: int) -> None:
        if total > ENTRIES_SHOWN:
            self._line(f"  and {total - ENTRIES_SHOWN} more, in results.json")

    def _line(self, text: str, style: str = "") -> None:
        self._console.say((text, style))


def _named(entry: DeviationRecord) -> str:
    selected = entry.get("selects") or ", ".join(entry["cases"])
    return cut(f"{entry['file']}: {entry['check']} of {selected}")


def _in_brief(row: Row) -> tuple[str, str]:
    """A few words on the row's first finding, and for wrong values the worst of them."""
    summary, detail = describe_finding(row["findings"][0], row.get("worst"), brief=True)
    return cut(summary.partition("\n")[0]), detail
