"""Gathering one platform's messages into results, and what those results amount to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from ..judging.deviations import Deviation, staleness
from ..model.case import Case
from ..results import (
    FAILURES,
    FORMAT,
    BackendRecord,
    CaseRecord,
    DeviationRecord,
    Results,
    Row,
    Run,
)
from ..support.errors import ExitStatus
from ..worker.client import add_counters
from ..worker.host import Counters
from .executor import Message, Site

Pair = tuple[str, str]  # a case id and a backend

_CHECKED = ("pass", "known", "compiled", *FAILURES)


class Tally:
    """What has come from the processes of one site."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.rows: dict[Pair, Row] = {}
        self._listings: dict[str, str] = {}
        self._answers: dict[str, dict[str, dict[str, str]]] = {}
        self._counters: defaultdict[str, Counters] = defaultdict(dict)

    def add(self, message: Message) -> None:
        row = message["row"]
        self.rows[row["case"], row["backend"]] = row
        self._listings.update(message.get("listings", {}))
        if answers := message.get("answers"):
            self._answers[row["case"]] = answers
        if counters := message.get("counters"):
            more = {name: v if isinstance(v, int) else set(v) for name, v in counters.items()}
            add_counters(self._counters[row["backend"]], more)

    def results(
        self, cases: Sequence[Case], pairs: set[Pair], run: Run, why_not: Callable[[Pair], str]
    ) -> Results:
        """A row for each of `pairs`, in the order of `cases` however they arrived."""
        rows: list[Row] = []
        records: dict[str, CaseRecord] = {}
        for case in cases:
            for backend in self.site["backends"]:
                if (pair := (case.id, backend)) in pairs:
                    rows.append(self.rows.get(pair) or _not_run(pair, why_not(pair)))
            if rows and rows[-1]["case"] == case.id:
                records[case.id] = {"graph": str(case.graph), "ops": sorted(case.graph.ops)}
                if answers := self._answers.get(case.id):
                    records[case.id]["answers"] = answers
        return {
            "format": FORMAT,
            "complete": all(row["status"] != "not-run" for row in rows),
            "platform": self.site["platform"].copy(),
            "run": {**run, "catalogue": self.site["catalogue"]},
            "backends": {name: self._backend(name) for name in self.site["backends"]},
            "results": rows,
            "cases": records,
            "deviations": self._deviations(rows, run, len(cases)),
            "listings": dict(sorted(self._listings.items())),
        }

    def _backend(self, name: str) -> BackendRecord:
        record = self.site["backends"][name].copy()
        for counter, value in sorted(self._counters[name].items()):
            if isinstance(value, set):
                record.setdefault("members", {})[counter] = sorted(value)
            count = len(value) if isinstance(value, set) else value
            record.setdefault("counters", {})[counter] = count
        return record

    def _deviations(
        self, rows: Sequence[Row], run: Run, selected: int
    ) -> dict[str, DeviationRecord]:
        """The entries that were used, and those that look stale.

        A shard also lists those that matched a failure, which another shard may take for stale.
        """
        in_force = {
            backend: [Deviation(*fields) for fields in entries]
            for backend, entries in self.site["deviations"].items()
        }
        findings = (finding for row in rows for finding in row.get("findings", ()))
        used = {key for finding in findings for key in finding.get("deviations", ())}
        records = {
            entry.key: entry.record()
            for entries in in_force.values()
            for entry in entries
            if entry.key in used
        }
        partial = bool(run.get("patterns")) or run.get("level") == "smoke"
        reached = sum(row["status"] != "not-run" for row in rows)
        partial |= reached < selected * len(self.site["backends"])  # after -k, --lf, -x or Ctrl-C
        for entry, is_stale in staleness(in_force, rows).items():
            if partial and entry.shared:
                continue
            if is_stale:
                records[entry.key] = {**entry.record(), "stale": True}
            elif "shard" in run:
                records[entry.key] = entry.record()
        return records


def count_statuses(results: Results) -> dict[str, Counter[str]]:
    """For each backend, how many rows have each status."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in results["backends"]}
    for row in results["results"]:
        counts[row["backend"]][row["status"]] += 1
    return counts


def conclude(results: Results, named: bool) -> tuple[ExitStatus, str]:
    """The exit status that results give, and a sentence that says why."""
    counts = count_statuses(results)
    total = sum(counts.values(), Counter())
    failures = sum(total[status] for status in FAILURES)
    if failures or total["not-run"]:
        parts = [f"{failures:,} failed"] * bool(failures)
        parts += [f"{total['not-run']:,} not run"] * bool(total["not-run"])
        verdict = "Does not conform" if failures else "Incomplete"
        return ExitStatus.DOES_NOT_CONFORM, f"{verdict}: {' and '.join(parts)}."

    checked = [name for name in counts if any(counts[name][status] for status in _CHECKED)]
    if not results["results"]:
        return ExitStatus.NOT_CHECKED, "Not checked: there was no case to run."
    # A backend with no rows at all was left out through pytest, by -k or --lf.
    if named and (idle := [name for name in counts if counts[name] and name not in checked]):
        return ExitStatus.NOT_CHECKED, f"Not checked: {'; '.join(_why_idle(idle, results))}."
    if not named and not set(checked) - {"numpy"}:
        return ExitStatus.NOT_CHECKED, (
            "Not checked: no backend but numpy ran a case, and numpy only tests the suite. "
            "`conformance backends` says what the others need."
        )
    parts = [f"{total['pass']:,} passed"]
    parts += [f"{total['known']:,} within known deviations"] * bool(total["known"])
    parts += [f"{total['compiled']:,} compiled but not executed"] * bool(total["compiled"])
    return ExitStatus.CONFORMS, f"Conforms: {', '.join(parts)}."


def _why_idle(names: Iterable[str], results: Results) -> Iterable[str]:
    for name in names:
        if results["backends"][name]["available"]:
            yield f"{name} had no case that it supports and that could be judged"
        else:
            yield f"{name} is unavailable"


def _not_run(pair: Pair, reason: str) -> Row:
    return {"backend": pair[1], "case": pair[0], "status": "not-run", "reason": reason}
