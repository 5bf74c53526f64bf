"""Gathering one platform's rows into results."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NotRequired, TypedDict

from ..deviations import Measurement, unpack
from ..graph.case import Case
from ..graph.graph import Graph
from ..results import (
    FORMAT,
    Arithmetic,
    BackendRecord,
    CaseRecord,
    Platform,
    Results,
    Row,
    Run,
    Status,
)
from ..support.cache import digest
from ..worker.client import add_counters
from ..worker.host import Counters
from .deviation_records import deviation_records

Pair = tuple[str, str]  # a case id and a backend


class Environment(TypedDict):
    """A machine with its backends. Only results from equal ones belong to one platform."""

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
    """What has come from the processes of one environment."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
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
        add_counters(self._counters[row["backend"]], message.get("counters", {}))

    def add_arithmetic(self, backend: str, measured: Iterable[Arithmetic]) -> None:
        self._arithmetic[backend] |= {(each["op"], each["dtype"]): each for each in measured}

    def results(
        self,
        cases: Sequence[Case],
        run: Run,
        missing: Mapping[Pair, str] | None = None,
        is_gone: Callable[[str], bool] = lambda glob: False,
    ) -> Results:
        """The rows in the order of `cases`. Each of `missing` is not-run, for the reason given.

        `is_gone` says whether a deviation's glob matches no case of the catalogue.
        """
        rows: list[Row] = []
        records: dict[str, CaseRecord] = {}
        described = cache(_case_record)  # many cases share a graph
        for case in cases:
            for backend in self.environment["backends"]:
                if (pair := (case.id, backend)) in self.rows:
                    rows.append(self.rows[pair])
                elif missing and pair in missing:
                    rows.append(_not_run(pair, missing[pair]))
            if rows and rows[-1]["case"] == case.id:
                records[case.id] = described(case.graph).copy()
                records[case.id]["digest"] = self._digest(case)
                if answers := self._answers.get(case.id):
                    records[case.id]["answers"] = answers
        in_force = {name: unpack(each) for name, each in self.environment["deviations"].items()}
        return {
            "format": FORMAT,
            "complete": all(row["status"] != Status.NOT_RUN for row in rows),
            "platform": self.environment["platform"].copy(),
            "run": {**run, "catalogue": self.environment["catalogue"]},
            "backends": {name: self._backend(name) for name in self.environment["backends"]},
            "results": rows,
            "cases": records,
            "deviations": deviation_records(in_force, rows, run, cases, is_gone),
            "listings": dict(sorted(self._listings.items())),
        }

    def _digest(self, case: Case) -> str:
        calls = [(sorted(call.sizes.items()), sorted(call.reuse.items())) for call in case.calls]
        graph = digest(case.graph.digest, calls) if calls else case.graph.digest
        return "-".join(filter(None, [graph[:12], self._inputs_digests.get(case.id)]))

    def _backend(self, name: str) -> BackendRecord:
        record = self.environment["backends"][name].copy()
        if measured := self._arithmetic[name]:
            record["arithmetic"] = [measured[key] for key in sorted(measured)]
        for counter, value in sorted(self._counters[name].items()):
            if isinstance(value, set):
                record.setdefault("members", {})[counter] = sorted(value)
            count = len(value) if isinstance(value, set) else value
            record.setdefault("counters", {})[counter] = count
        return record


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
