"""The sections in which the terminal shows one platform's results."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich.table import Table
from rich.text import Text

from .. import probes
from ..causes import Cause, group_failures
from ..graph.profile import PROFILES
from ..results import (
    FAILURES,
    UNCHECKED,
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
from ..support.text import counted, cut, one_line
from .rows import describe_finding

CAUSES_SHOWN = 20
CASES_SHOWN = 40  # up to this many failures, each gets a line
ENTRIES_SHOWN = 15
OPS_NAMED = 8
REASONS_SHOWN = 5
LINE_WIDTH = 100

_STYLES = {Status.PASS: "green", Status.KNOWN: "yellow", UNCHECKED: "yellow"}
_STYLES |= dict.fromkeys((*FAILURES, Status.NOT_RUN), "red")


def print_results(console: Console, results: Results, folder: Path | None, flat: bool) -> None:
    """`folder` has the report. With `flat`, the failures are not grouped by cause."""
    _table(console, results)
    _arithmetic(console, results)
    if flat:
        _every_failure(console, results)
    else:
        _failures(console, results)
    _looser_profiles(console, results)
    _unstable(console, results)
    _gaps(console, results)
    _excusing_anything(console, results, folder)
    _unmatched(console, results)
    if "shard" not in results["run"]:  # another shard may have the cases that need an entry
        _stale(console, results)


def _table(console: Console, results: Results) -> None:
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
    unlimited = console.options.update_width(999)
    table.width = console.measure(table, options=unlimited).maximum
    console.print(table, soft_wrap=False, crop=False)


def _arithmetic(console: Console, results: Results) -> None:
    """Comes before the failures, since one measured fact may account for hundreds."""
    for name, record in results["backends"].items():
        if not (found := probes.explain(results, name)):
            continue
        console.heading(
            f"{name} is less precise than the {record['profile']} profile:", "bold yellow"
        )
        for fact in found.facts:
            console.say(f"  {fact}")
        console.say(f"  That may account for {counted(found.failures, 'failure')}.")
        if found.profile is None:
            console.say("  No profile allows it.")
        elif found.profile.name:
            console.say(f"  If it is meant, declare it: --profile {found.profile.name}")
        else:
            console.say("  If it is meant, declare it with --profile FILE, where the file has:")
            console.block(textwrap.indent(probes.as_toml(found.profile), "  "), "cyan")


def _every_failure(console: Console, results: Results) -> None:
    failures = [row for row in results["results"] if row["status"] in FAILURES]
    if failures:
        console.say()
    for row in failures:
        status = (f"{row['status']:7}  ", "red")
        console.say(status, f"{row['backend']}  {row['case']}  ", _in_brief(row)[0])


def _failures(console: Console, results: Results) -> None:
    started = {name for name, record in results["backends"].items() if record["available"]}
    for name, record in results["backends"].items():
        rows = (row for row in results["results"] if row["backend"] == name)
        if name not in started and any(row["status"] in FAILURES for row in rows):
            console.heading(f"{name}: {record['reason']}", "bold red")
    reached = [row for row in results["results"] if row["backend"] in started]
    causes = group_failures({**results, "results": reached})
    few = sum(len(cause.rows) for cause in causes) <= CASES_SHOWN
    # Each backend's first causes are its likeliest, so none is crowded out by another's.
    each = max(3, CAUSES_SHOWN // len({cause.backend for cause in causes})) if causes else 0
    for name in results["backends"]:
        own = [cause for cause in causes if cause.backend == name]
        shown = own if few or len(own) <= each + 1 else own[:each]
        for cause in shown:
            _cause(console, cause, cause.others if few else (), results)
        if hidden := own[len(shown) :]:
            failures = counted(sum(len(cause.rows) for cause in hidden), "failure")
            ops = list(dict.fromkeys(cause.op for cause in hidden))
            where = ", ".join(ops[:OPS_NAMED]) + ", ..." * (len(ops) > OPS_NAMED)
            console.heading(f"{name}: {len(hidden):,} more causes, with {failures}", "bold red")
            console.say(f"  in {where}: see the report")


def _cause(console: Console, cause: Cause, others: Sequence[Row], results: Results) -> None:
    """The plainest case with its worst value, and a short line for each of the others."""
    console.heading(f"{cause.backend}: {cause.headline}", "bold red")
    if cause.more_ops:
        console.block(textwrap.fill(f"also in {', '.join(cause.more_ops)}", LINE_WIDTH - 2))
    width = max(len(row["case"]) for row in (cause.lead, *others))
    for row in (cause.lead, *others):
        summary, detail = _in_brief(row)
        status = (f"  {row['status']}  ", "red")
        console.say(status, f"{row['case']:{width}}  ", (summary, "dim"))
        if detail and row is cause.lead:
            console.say(f"{'':{len(status[0])}}{detail}")
    console.say((f"  {repro_command(cause.lead, results['run'])}", "cyan"))


def _unstable(console: Console, results: Results) -> None:
    lines = []
    for row in results["results"]:
        if "unstable" in row:
            why = f"only after {', '.join(row['after'])}" if "after" in row else "flaky"
            lines.append(f"{row['case']} on {row['backend']}: {why}")
    _list(console, "Failures that a new process did not repeat:", lines)


def _gaps(console: Console, results: Results) -> None:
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
        console.say()
    for line in lines:
        console.say(line)


def _looser_profiles(console: Console, results: Results) -> None:
    """For each backend, the tightest bundled profile of those that explain most failures."""
    for name, record in results["backends"].items():
        rows = (row for row in results["results"] if row["backend"] == name)
        failures = [row for row in rows if row["status"] in FAILURES]
        counts = Counter(each for row in failures for each in row.get("allowed_by", ()))
        best = max(PROFILES, key=counts.__getitem__)
        # A loose profile allows the odd failure of any fault, by chance.
        if counts and counts[best] >= sum(row["status"] == Status.FAIL for row in failures) / 10:
            share = f"{counts[best]:,} of its {len(failures):,} failures"
            allowed = f"the {best} profile would allow {share if failures[1:] else 'its failure'}"
            console.heading(f"{name} is held to {record['profile']}, and {allowed}.", "yellow")
            console.say(f"  If that is all that it promises, declare it: --profile {best}")


def _excusing_anything(console: Console, results: Results, folder: Path | None) -> None:
    """One line. The report, if there is one, has the entries."""
    if count := sum(bool(row.get("unchecked")) for row in results["results"]):
        link = f": {near(folder / 'index.html')}#view=deviations" if folder else "."
        text = f"Deviations that would excuse any answer leave {counted(count, 'case')} unchecked"
        console.heading(text + link, "yellow")


def _unmatched(console: Console, results: Results) -> None:
    entries = [entry for entry in results["deviations"].values() if "unmatched" in entry]
    lines = [cut(f"{entry['file']}: {', '.join(entry['unmatched'])}") for entry in entries]
    _list(console, "Deviations that name cases which do not exist:", lines)


def _stale(console: Console, results: Results) -> None:
    lines = [_named(entry) for entry in results["deviations"].values() if entry.get("stale")]
    _list(console, "Stale deviations, which matched only passing cases in this run:", lines)


def _list(console: Console, heading: str, lines: Sequence[str]) -> None:
    """The first few lines under a heading, or nothing if there are none."""
    if lines:
        console.heading(heading, "yellow")
    for line in lines[:ENTRIES_SHOWN]:
        console.say(f"  {line}")
    if len(lines) > ENTRIES_SHOWN:
        console.say(f"  and {len(lines) - ENTRIES_SHOWN} more, in results.json")


def _named(entry: DeviationRecord) -> str:
    selected = entry.get("selects") or ", ".join(entry["cases"])
    return cut(f"{entry['file']}: {entry['check']} of {selected}")


def _in_brief(row: Row) -> tuple[str, str]:
    """A few words on the row's first finding, and for wrong values the worst of them."""
    summary, detail = describe_finding(row["findings"][0], row.get("worst"), brief=True)
    return cut(summary.partition("\n")[0]), detail
