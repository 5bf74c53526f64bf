"""Results from before version 0.2, brought up to date. No other module knows how they differ.

Two things cannot be recovered. Their cases and models have no digest, so a comparison with them
is less certain, and says so. And the first release did not mark `unchecked` rows.
"""

import re
from collections import Counter

from conformance.results import BackendRecord, Results, Row, Run, Status, category

_DEFAULT_BACKENDS = {"numpy", "ctypes", "gl", "lvp", "amd", "amd-rdna3"}
# The suite's own reasons for an unsupported case. Any other is the adapter's, which declined it.
_UNCLAIMED = re.compile(r"no \w+(, \w+)*|the feature .* is not claimed")
# The cases at each level of the released catalogues, by the catalogue's digest.
_LEVEL_SIZES = {
    "59f21caaba7f9bd4": {"smoke": 138, "standard": 9_528, "full": 25_609},
    "a88bd01bc5d42056": {"smoke": 184, "standard": 14_136, "full": 36_304},
}


def migrate(stored: Results) -> Results:
    """The results as this version would have written them. `stored` is left as it is."""
    if "kind" in stored.get("run", {}):
        return stored
    results = stored | {"run": _run(stored), "results": list(map(_row, stored["results"]))}
    results["backends"] = {name: _backend(each) for name, each in stored["backends"].items()}
    if results["run"]["kind"] == "fuzz":
        for name, backend in results["backends"].items():
            backend["omitted_rows"] = _omitted_rows(results, name)
    return results


def _run(stored: Results) -> Run:
    run = stored.get("run", {}).copy()
    found: dict[str, object] = {"model": stored.get("model"), "fuzz": "seed" in run}
    if not stored["results"]:
        found |= {"sweep": stored.get("sweeps"), "bench": stored.get("benchmarks")}
    run["kind"] = next((kind for kind, present in found.items() if present), "catalogue")
    if stored["backends"].keys() == _DEFAULT_BACKENDS:
        run["default_backends"] = True
    # -k and --lf left no trace but the missing rows.
    size = _LEVEL_SIZES.get(run.get("catalogue", ""), {}).get(run.get("level", ""), 0)
    seems_whole = stored["complete"] and not run.keys() & {"shard", "shard_problems"}
    seems_whole &= not (run.get("patterns") or run.get("small"))
    if seems_whole and len(stored["results"]) < size * len(stored["backends"]):
        run["filters"] = ["-k or --lf"]
    return run


def _row(row: Row) -> Row:
    if row["status"] == Status.UNSUPPORTED and not _UNCLAIMED.fullmatch(row.get("reason", "no x")):
        return row | {"declined": True}
    if isinstance(ops := row.get("failing_parts"), list):  # which ops of its graph fail alone
        note = f"Also wrong alone: {', '.join(map(str, ops))}."
        note = note if ops else "Each op is right alone, so only their combination fails."
        row = row.copy()
        row["notes"] = [*row.get("notes", ()), note]
    return row


def _backend(stored: BackendRecord) -> BackendRecord:
    """The first release had no features, and two profiles whose rules it did not record."""
    backend = stored.copy()
    if backend["available"]:
        backend.setdefault("features", [])
    if backend.get("profile") in ("strict", "relaxed") and "profile_rules" not in backend:
        choice = "required" if backend["profile"] == "strict" else "optional"
        choices = dict.fromkeys(("subnormals", "nan", "infinity", "signed_zero"), choice)
        backend["profile_rules"] = {"base": backend["profile"], **choices}
    return backend


def _omitted_rows(results: Results, backend: str) -> dict[str, int]:
    """A fuzzing run counted all of its graphs, by status, in its backend's counters."""
    kept = Counter(row["status"] for row in results["results"] if row["backend"] == backend)
    omitted: Counter[str] = Counter()
    for counter, count in results["backends"][backend].get("counters", {}).items():
        status = counter.removeprefix("graphs ")
        omitted[category(Row(backend=backend, case="", status=status))] += count - kept[status]
    return dict(+omitted)
