"""Gathering one platform's rows into results."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NotRequired, TypedDict

from ..deviations import Measurement, staleness, unpack
from ..graph.case import Case
from ..graph.graph import Graph
from ..results import (
    FORMAT,
    Arithmetic,
    BackendRecord,
    CaseRecord,
    DeviationRecord,
    Platform,
    Results,
    Row,
    Run,
    Status,
)
from ..support.cache import digest
from ..worker.client import add_counters
from ..worker.host import Counters

Pair = tuple[str, str]  # a case id and a backend


class Site(TypedDict):
    """Where cases run. Only results from equal sites belong to one platform."""

    platform: Platform
    catalogue: str
    backends: dict[str, BackendRecord]
    deviations: dict[str, str]  # each backend's entries, packed


class Message(TypedDict):
    """What came of one case on one backend, as JSON."""

    row: Row
    digest: NotRequired[str]  # of the case's inputs
    listings: NotRequired[dict[str, str]]
    counters: NotRequired[dict[str, int | list[str]]]
    arithmetic: NotRequired[list[Arithmetic]]  # that was measured after this case
    measurements: NotRequired[list[Measurement]]
    answers: NotRequired[dict[str, dict[str, str]]]
    fault: NotRequired[str]  # a traceback from the suite's own code


class Tally:
    """What has come from the processes of one site."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.rows: dict[Pair, Row] = {}
        self._listings: dict[str, str] = {}
        self._inputs_digests: dict[str, str] = {}
        self._answers: dict[str, dict[str, dict[str, str]]] = {}
        self._counters: defaultdict[str, Counters] = defaultdict(dict)
        self._arithmetic: defaultdict[str, dict[tuple[str, str], Arithmetic]] = defaultdict(dict)

    def add(self, message: Message) -> None:
        row = message["row"]
        self.rows[row["case"], row["backend"]] = row
        self._listings.update(message.get("listings", {}))
        if "digest" in message:
            self._inputs_digests[row["case"]] = message["digest"]
        if answers := message.get("answers"):
            self._answers[row["case"]] = answers
        self.add_arithmetic(row["backend"], message.get("arithmetic", ()))
        if counters := message.get("counters"):
            more = {name: v if isinstance(v, int) else set(v) for name, v in counters.items()}
            add_counters(self._counters[row["backend"]], more)

    def add_arithmetic(self, backend: str, measured: Iterable[Arithmetic]) -> None:
        self._arithmetic[backend] |= {(each["op"], each["dtype"]): each for each in measured}

    def results(
        self, cases: Sequence[Case], run: Run, missing: Mapping[Pair, str] | None = None
    ) -> Results:
        """The rows in the order of `cases`. Each of `missing` is not-run, for the reason given."""
        rows: list[Row] = []
        records: dict[str, CaseRecord] = {}
        described = cache(_case_record)  # many cases share a graph
        for case in cases:
            for backend in self.site["backends"]:
                if (pair := (case.id, backend)) in self.rows:
                    rows.append(self.rows[pair])
                elif missing and pair in missing:
                    rows.append(_not_run(pair, missing[pair]))
            if rows and rows[-1]["case"] == case.id:
                records[case.id] = described(case.graph).copy()
                records[case.id]["digest"] = self._digest(case)
                if answers := self._answers.get(case.id):
                    records[case.id]["answers"] = answers
        return {
            "format": FORMAT,
            "complete": all(row["status"] != Status.NOT_RUN for row in rows),
            "platform": self.site["platform"].copy(),
            "run": {**run, "catalogue": self.site["catalogue"]},
            "backends": {name: self._backend(name) for name in self.site["backends"]},
            "results": rows,
            "cases": records,
            "deviations": self._deviations(rows, run, cases),
            "listings": dict(sorted(self._listings.items())),
        }

    def _digest(self, case: Case) -> str:
        calls = [(sorted(call.sizes.items()), sorted(call.reuse.items())) for call in case.calls]
        graph = digest(case.graph.digest, calls) if calls else case.graph.digest
        return "-".join(filter(None, [graph[:12], self._inputs_digests.get(case.id)]))

    def _backend(self, name: str) -> BackendRecord:
        record = self.site["backends"][name].copy()
        if measured := self._arithmetic[name]:
            record["arithmetic"] = [measured[key] for key in sorted(measured)]
        for counter, value in sorted(self._counters[name].items()):
            if isinstance(value, set):
                record.setdefault("members", {})[counter] = sorted(value)
            count = len(value) if isinstance(value, set) else value
            record.setdefault("counters", {})[counter] = count
        return record

    def _deviations(
        self, rows: Sequence[Row], run: Run, cases: Sequence[Case]
    ) -> dict[str, DeviationRecord]:
        """The entries that were used, and those that look stale.

        A shard also lists those that matched a failure, which another shard may take for stale.
        """
        in_force = {
            backend: unpack(entries) for backend, entries in self.site["deviations"].items()
        }
        findings = (finding for row in rows for finding in row.get("findings", ()))
        used = {key for finding in findings for key in finding.get("deviations", ())}
        records = {
            entry.key: entry.record()
            for entries in in_force.values()
            for entry in entries
            if entry.key in used
        }
        partial = bool(run.get("patterns") or run.get("small")) or run.get("level") == "smoke"
        reached = sum(row["status"] != Status.NOT_RUN for row in rows)
        partial |= reached < len(cases) * len(self.site["backends"])  # after -k, --lf, -x or Ctrl-C
        for entry, is_stale in staleness(in_force, rows, cases).items():
            if partial and entry.shared:
                continue
            if is_stale:
                records[entry.key] = {**entry.record(), "stale": True}
            elif "shard" in run:
                records[entry.key] = entry.record()
        return records


def _case_record(graph: Graph) -> CaseRecord:
    record = CaseRecord(
        graph=str(graph),
        ops=sorted(graph.ops),
        dtypes=sorted(graph.dtypes),
        size=max((node.size for node in graph.inputs), default=0),
    )
    if graph.features:
        record["features"] = sorted(graph.features)
    return record


def _not_run(pair: Pair, reason: str) -> Row:
    return {"backend": pair[1], "case": pair[0], "status": Status.NOT_RUN, "reason": reason}
