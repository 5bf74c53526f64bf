"""Finding the entries that a run did not need."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..graph.case import Case
from ..results import Row
from .entry import Deviation
from .selector import Scope

# After one of these findings, the other checks were never made.
_FATAL = ("error", "crash", "timeout")


def staleness(
    in_force: Mapping[str, Sequence[Deviation]],
    rows: Iterable[Row],
    cases: Iterable[Case] = (),
) -> dict[Deviation, bool]:
    """For each entry that matched a case: whether all that it matched passed their check.

    `in_force` gives each backend's applicable entries. One that any backend of the run may
    still need is not stale. An entry that selects ops is matched only against `cases`.
    """
    # The ids of the cases, by backend and by their status or by the check that they failed.
    ended: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    failed: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    used: set[str] = set()
    for row in rows:
        ended[row["backend"], row["status"]].append(row["case"])
        for finding in row.get("findings", ()):
            failed[row["backend"], finding["check"]].append(row["case"])
            used.update(finding.get("deviations", ()))

    users: defaultdict[Deviation, list[str]] = defaultdict(list)
    for backend, entries in in_force.items():
        for entry in entries:
            users[entry].append(backend)

    scope_of = functools.cache(Scope)  # many cases share a graph
    scopes = {case.id: scope_of(case.graph) for case in cases}

    def matches(entry: Deviation, ids: Sequence[str]) -> bool:
        for selector in (rule.selector for rule in entry.rules):
            covered = (scopes.get(each) for each in ids if selector.covers(each))
            if any(selector.fits_graph(each) and selector.has_op_in(each) for each in covered):
                return True
        return False

    verdicts = {}
    for entry, backends in users.items():
        good = ("pass", "compiled") if entry.check.startswith("static:") else ("pass",)
        failures = [failed[name, check] for name in backends for check in {entry.check, *_FATAL}]
        if entry.key in used or any(matches(entry, ids) for ids in failures):
            verdicts[entry] = False
        elif any(matches(entry, ended[name, status]) for name in backends for status in good):
            verdicts[entry] = True
    return verdicts
