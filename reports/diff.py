"""Comparing two runs, case by case."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from conformance.results import FAILURES, Results

from . import overview
from .overview import Outcome
from .text import figure, plural


@dataclass(frozen=True)
class Change:
    backend: str
    case: str  # empty if the change is to a whole backend
    what: str  # "pass -> fail"
    detail: str = ""


@dataclass
class Diff:
    regressions: list[Change] = field(default_factory=list)
    fixes: list[Change] = field(default_factory=list)
    others: list[Change] = field(default_factory=list)  # neither better nor worse for certain
    added: list[str] = field(default_factory=list)  # cases
    removed: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    compared: int = 0  # results that both runs have, of backends that were available


def compare(old: Results, new: Results) -> Diff:
    diff = Diff(caveats=list(_caveats(old, new)))
    before, after = overview.outcomes(old), overview.outcomes(new)
    old_cases, new_cases = _cases(old), _cases(new)
    only_old = [case for case in old_cases if case not in new_cases]
    only_new = [case for case in new_cases if case not in old_cases]
    same_selection = _selection(old) == _selection(new)
    # A case that an unfinished run lacks was lost, not removed from the catalogue.
    lost = same_selection and not new["complete"]
    if same_selection:
        diff.added = only_new if old["complete"] else []
        diff.removed = [] if lost else only_old
    elif only_old or only_new:
        diff.caveats.append(
            f"Not compared: {plural(len(only_old), 'case')} only in the old run, and "
            f"{len(only_new):,} only in the new one, where a failure still counts."
        )

    details = {
        (row["backend"], row["case"]): overview.explanation(row)
        for row in new["results"]
        if row["status"] != "pass"
    }
    for backend in dict.fromkeys([*before, *after]):
        was, now = _if_available(old, before, backend), _if_available(new, after, backend)
        if was and not now:
            diff.regressions.append(_gone(backend, new))
            continue
        if now and not was:
            diff.others.append(Change(backend, "", "new backend", plural(len(now), "result")))
        for case, outcome in now.items():
            diff.compared += case in was
            if verdict := _classify(diff, was.get(case), outcome):
                changes, what = verdict
                changes.append(Change(backend, case, what, details.get((backend, case), "")))
        for case, outcome in was.items():
            if case not in now and (lost or case in new_cases):
                changes = diff.regressions if outcome.status == "pass" else diff.others
                changes.append(Change(backend, case, f"{outcome.status} -> missing"))
    return diff


def _classify(diff: Diff, was: Outcome | None, now: Outcome) -> tuple[list[Change], str] | None:
    """The list that a change belongs in, and its name."""
    if was is None:
        return (diff.regressions, f"new -> {now.status}") if now.status in FAILURES else None
    what = f"{was.status} -> {now.status}"
    if was.status != now.status:
        if was.status == "pass" or (now.status in FAILURES and was.status not in FAILURES):
            return diff.regressions, what
        if now.status == "pass" and was.status in overview.JUDGED:
            return diff.fixes, what
    for earlier, later in [(was.finite_error, now.finite_error), (was.error, now.error)]:
        if earlier is not None and later is not None and later > max(2 * earlier, 1):
            modelled = " (modelled)" if was.modelled or now.modelled else ""
            status = now.status if was.status == now.status else what
            growth = f"{figure(earlier)} -> {figure(later)} ULP{modelled}"
            return diff.regressions, f"{status}, error {growth}"
    if was.status in FAILURES and now.status == "compiled":
        return diff.fixes, what
    return (diff.others, what) if was.status != now.status else None


def _cases(results: Results) -> dict[str, None]:
    return dict.fromkeys(row["case"] for row in results["results"])


def _if_available(
    results: Results, outcomes: dict[str, dict[str, Outcome]], backend: str
) -> dict[str, Outcome]:
    """A backend's outcomes. One that died in its probe is not available, but has failures."""
    found = outcomes.get(backend, {})
    return found if any(outcome.status != "unavailable" for outcome in found.values()) else {}


def _gone(backend: str, new: Results) -> Change:
    record = new["backends"].get(backend)
    if record is None:
        return Change(backend, "", "backend gone", "it is not in the new run")
    fallback = "it has no results" if record["available"] else "it is unavailable"
    return Change(backend, "", "backend gone", record.get("reason") or fallback)


def _selection(results: Results) -> tuple[object, ...]:
    run = results.get("run", {})
    return run.get("level"), sorted(run.get("patterns", [])), run.get("shard")


def differences(old: Results, new: Results) -> Iterator[str]:
    """Why the counts of two runs cannot be set side by side, if they cannot."""
    before, after = old.get("run", {}), new.get("run", {})
    if before.get("catalogue") != after.get("catalogue"):
        yield "The runs are from different versions of the catalogue."
    if before.get("level") != after.get("level"):
        levels = (run.get("level", "not stated") for run in (before, after))
        yield "The runs are at different levels: {}, then {}.".format(*levels)
    if _selection(old)[1:] != _selection(new)[1:]:
        yield "The runs selected different cases."
    if before.get("deviations", True) != after.get("deviations", True):
        yield "One run had deviations turned off."


def _caveats(old: Results, new: Results) -> Iterator[str]:
    yield from differences(old, new)
    if old["platform"]["label"] != new["platform"]["label"]:
        labels = old["platform"]["label"], new["platform"]["label"]
        yield "The runs are from different platforms: {}, then {}.".format(*labels)
    for name, results in (("old", old), ("new", new)):
        if not results["complete"]:
            yield f"The {name} run is incomplete."
        yield from results.get("run", {}).get("shard_problems", [])
