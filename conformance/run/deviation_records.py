"""What results say of the deviations in force: which were used, are stale, or name no case."""

from collections.abc import Callable, Mapping, Sequence

from ..deviations import Deviation, staleness
from ..graph.case import Case
from ..results import DeviationRecord, Row, Run, Status, narrowings
from ..support import globs
from ..support.discovery import DEFAULT_BACKENDS

# Those that an entry of a shared file is taken to be for, if it names none. `amd` needs a GPU.
_USUAL_BACKENDS = [name for name in DEFAULT_BACKENDS if name != "amd"]


def deviation_records(
    in_force: Mapping[str, Sequence[Deviation]],
    rows: Sequence[Row],
    run: Run,
    cases: Sequence[Case],
    is_gone: Callable[[str], bool],
) -> dict[str, DeviationRecord]:
    """`in_force` has the backends that started. `is_gone` says if a glob matches no case.

    A shard also lists the entries that matched a failure, which another shard may take for stale.
    """
    entries = {entry.key: entry for each in in_force.values() for entry in each}
    findings = (finding for row in rows for finding in row.get("findings", ()))
    used = {key for finding in findings for key in finding.get("deviations", ())}
    records = {key: entry.record() for key, entry in entries.items() if key in used}

    unsharded = run.copy()
    unsharded.pop("shard", None)
    is_whole = run.get("level") in ("standard", "full") and not narrowings(unsharded)
    is_whole &= all(row["status"] != Status.NOT_RUN for row in rows)
    for entry, is_stale in staleness(in_force, rows, cases).items():
        # A case or a backend that this run left out may still need the entry.
        users = entry.backends or (_USUAL_BACKENDS if entry.shared else ())
        all_ran = all(any(globs.matches(name, [glob]) for name in in_force) for glob in users)
        if is_stale and all_ran and (is_whole or not entry.shared):
            records[entry.key] = {**entry.record(), "stale": True}
        elif not is_stale and "shard" in run:
            records[entry.key] = entry.record()

    for key, entry in entries.items():
        if unmatched := list(filter(is_gone, entry.cases)):
            records.setdefault(key, entry.record())["unmatched"] = unmatched
    return records
