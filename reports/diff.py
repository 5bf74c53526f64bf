"""Comparing two runs, backend by backend and case by case.

Two results are compared only if both runs ran the case, and it is the same case. One that a run
did not reach or select changes nothing. One whose graph or inputs differ has *changed*.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from conformance.results import (
    FAILURES,
    UNCHECKED,
    BackendRecord,
    CaseRecord,
    Results,
    Status,
    case_changed,
)
from conformance.support.errors import ExitStatus
from conformance.support.text import counted

from . import profiles, selection
from .outcomes import EXCUSED, JUDGED, Outcome, ReducedRun
from .text import figure

Outcomes = Mapping[str, Outcome]  # by case

_CHECKED = (*JUDGED, UNCHECKED)
_EXECUTED = (*_CHECKED, Status.UNJUDGED)
_STRICTER_JUDGING = {(Status.PASS, Status.UNJUDGED), (Status.KNOWN, UNCHECKED)}
_NO_DIGESTS = (
    "One run records no digests of its cases, so they were matched by id and graph. Their inputs "
    "may differ, so a larger error is listed, and only a worse status counts as a regression."
)


class Kind(Enum):
    REGRESSION = auto()
    FIX = auto()
    OTHER = auto()  # neither better nor worse for certain
    CASE_CHANGED = auto()


@dataclass(frozen=True)
class Change:
    kind: Kind
    backend: str
    case: str  # empty if the change is to a whole backend
    what: str  # "pass -> fail"
    detail: str = ""
    largest_error: float | None = None  # the figure that the matrix gives
    listings: tuple[Mapping[str, str], Mapping[str, str]] = ({}, {})  # the old code, and the new


@dataclass
class Diff:
    changes: list[Change] = field(default_factory=list)
    added: list[str] = field(default_factory=list)  # cases
    removed: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    compared: int = 0  # results that both runs have, of backends that were available
    not_run: int = 0  # results of the old run that the new one did not reach or select
    uncompared_failures: int = 0  # that may be new, but have no result to be set against
    new_run_falls_short: bool = False  # it is incomplete, or checked too little

    def of_kind(self, kind: Kind) -> list[Change]:
        """Changes to a whole backend come first."""
        return sorted((c for c in self.changes if c.kind == kind), key=lambda c: bool(c.case))

    @property
    def regressions(self) -> list[Change]:
        return self.of_kind(Kind.REGRESSION)

    @property
    def status(self) -> ExitStatus:
        if self.regressions:
            return ExitStatus.DOES_NOT_CONFORM
        is_unsure = not self.compared or self.uncompared_failures or self.new_run_falls_short
        return ExitStatus.NOT_CHECKED if is_unsure else ExitStatus.CONFORMS


def compare_runs(old: ReducedRun, new: ReducedRun, pairs: Sequence[tuple[str, str]] = ()) -> Diff:
    """Each of `pairs` is a backend's name in the old run and in the new. Others go by name."""
    if selection.are_different_models(old.header, new.header):
        models = (run.header["model"]["name"] for run in (old, new))
        return Diff(caveats=["The runs are of different models: {}, then {}.".format(*models)])
    diff = Diff(caveats=list(_caveats(old.header, new.header)))
    is_short = new.conclusion.status == ExitStatus.NOT_CHECKED
    diff.new_run_falls_short = is_short or not new.header["complete"]
    if selection.covers(old.header, new.header):
        diff.added = [case for case in new.cases if case not in old.cases]
    if selection.covers(new.header, old.header):
        diff.removed = [case for case in old.cases if case not in new.cases]

    paired = {name for pair in pairs for name in pair}
    names = dict.fromkeys([*old.outcomes, *new.outcomes])
    for old_name, name in [*pairs, *((name, name) for name in names if name not in paired)]:
        if old_name != name:
            diff.caveats.append(f"{old_name} in the old run is compared with {name} in the new.")
        _compare_backends(diff, old, new, old_name, name)
    return diff


def combine(comparisons: Iterable[Diff | None]) -> Diff | None:
    """None stands for a backend that has no earlier run, and is the result if none has one."""
    if not (diffs := [diff for diff in comparisons if diff]):
        return None

    def distinct(lists: Iterable[list[str]]) -> list[str]:
        return list(dict.fromkeys(text for each in lists for text in each))

    return Diff(
        changes=[change for diff in diffs for change in diff.changes],
        added=distinct(diff.added for diff in diffs),
        removed=distinct(diff.removed for diff in diffs),
        caveats=distinct(diff.caveats for diff in diffs),
        compared=sum(diff.compared for diff in diffs),
        not_run=sum(diff.not_run for diff in diffs),
        uncompared_failures=sum(diff.uncompared_failures for diff in diffs),
        new_run_falls_short=any(diff.new_run_falls_short for diff in diffs),
    )


def is_available(run: ReducedRun, backend: str) -> bool:
    """A backend that died in its probe says that it is not available, but has failures."""
    if outcomes := run.outcomes.get(backend):
        return any(outcome.status != Status.UNAVAILABLE for outcome in outcomes.values())
    return backend in run.outcomes and run.header["backends"][backend]["available"]


def cases_run(outcomes: Outcomes) -> dict[str, Outcome]:
    skipped = (Status.NOT_RUN, Status.UNAVAILABLE)
    return {case: each for case, each in outcomes.items() if each.status not in skipped}


def _compare_backends(
    diff: Diff, old: ReducedRun, new: ReducedRun, old_name: str, name: str
) -> None:
    was, now = cases_run(old.outcomes.get(old_name, {})), cases_run(new.outcomes.get(name, {}))
    if was and not is_available(new, name):
        record = new.header["backends"].get(name)
        why = record.get("reason", "it is unavailable") if record else "it is not in the new run"
        diff.changes.append(Change(Kind.REGRESSION, name, "", "backend gone", why))
        return
    if was:
        _compare_records(diff, name, old.header["backends"][old_name], new.header["backends"][name])
    elif now and not is_available(old, old_name):
        diff.changes.append(
            Change(Kind.OTHER, name, "", "new backend", counted(len(now), "result"))
        )
    removed = set(diff.removed)
    diff.not_run += sum(case not in now and case not in removed for case in was)
    _compare_outcomes(diff, name, was, now, old, new)


def _compare_records(diff: Diff, name: str, was: BackendRecord, now: BackendRecord) -> None:
    if change := profiles.change(was, now):
        kind = Kind.REGRESSION if change.looser else Kind.OTHER
        diff.changes.append(Change(kind, name, "", change.title, change.detail))
    for lost, why in now.get("lost", {}).items():
        if lost not in was.get("lost", {}):
            diff.changes.append(Change(Kind.REGRESSION, name, "", f"lost {lost}", why))
    before, after = _setup(was), _setup(now)
    for key in before | after:
        if before.get(key) != after.get(key):
            then, later = (facts.get(key, "not stated") for facts in (before, after))
            diff.caveats.append(f"The {key} of {name} changed: {then}, then {later}.")
    if dropped := set(was.get("features", ())) - set(now.get("features", ())):
        diff.caveats.append(f"{name} no longer claims {', '.join(sorted(dropped))}.")


def _setup(backend: BackendRecord) -> dict[str, str]:
    """What a backend ran on and was built with."""
    facts = {key: backend.get(key) for key in ("kind", "device", "driver", "compiler")}
    facts |= {f"{name} version": text for name, text in backend.get("versions", {}).items()}
    return {key: str(value) for key, value in facts.items() if value}


def _compare_outcomes(
    diff: Diff, backend: str, was: Outcomes, now: Outcomes, old: ReducedRun, new: ReducedRun
) -> None:
    before, after = old.header["run"], new.header["run"]
    same_catalogue = before.get("catalogue") == after.get("catalogue")
    same_suite = before.get("version") == after.get("version")
    # A failure that such a run lacks may well have been there.
    old_is_partial = not old.header["complete"] or "filters" in before or "seed" in before
    inputs_may_differ = False
    for case, outcome in now.items():
        earlier, fails = was.get(case), outcome.status in FAILURES
        found: tuple[Kind, str] | None = None
        if earlier is None:
            if fails and old_is_partial:
                found = Kind.OTHER, f"not run -> {outcome.status}"
                diff.uncompared_failures += 1
            elif fails:
                found = Kind.REGRESSION, f"new -> {outcome.status}"
        elif _has_changed(old.cases[case], new.cases[case]):
            found = Kind.CASE_CHANGED, f"case changed, now {outcome.status}"
            diff.uncompared_failures += fails and earlier.status not in FAILURES
        else:
            diff.compared += 1
            same_inputs = same_catalogue or all(run.cases[case]["digest"] for run in (old, new))
            inputs_may_differ |= not same_inputs
            found = _classify(earlier, outcome, same_inputs, same_inputs and same_suite)
        if found:
            listings = earlier.listings if earlier else {}, outcome.listings
            detail, error = outcome.explanation, outcome.finite_error
            diff.changes.append(Change(found[0], backend, case, found[1], detail, error, listings))
    if inputs_may_differ and _NO_DIGESTS not in diff.caveats:
        diff.caveats.append(_NO_DIGESTS)


def _has_changed(old: CaseRecord, new: CaseRecord) -> bool:
    """Without both digests, only a change of the graph can be seen."""
    if old["digest"] and new["digest"]:
        return case_changed(old, new)
    return bool(old["graph"] and new["graph"]) and old["graph"] != new["graph"]


def _classify(
    was: Outcome, now: Outcome, same_inputs: bool, same_bounds: bool
) -> tuple[Kind, str] | None:
    """What other inputs or other bounds could explain is listed, and not blamed on the backend."""
    if_same_inputs = Kind.REGRESSION if same_inputs else Kind.OTHER
    if_same_bounds = Kind.REGRESSION if same_bounds else Kind.OTHER
    changed = was.status != now.status
    what = f"{was.status} -> {now.status}" if changed else now.status
    if (was.status, now.status) in _STRICTER_JUDGING:
        return if_same_bounds, what
    if changed:
        if was.status == Status.PASS or (now.status in FAILURES and was.status not in FAILURES):
            return Kind.REGRESSION, what
        if now.status == Status.PASS and was.status in _CHECKED and now.values >= was.values:
            return Kind.FIX, what
    if growth := _error_growth(was, now):
        return if_same_inputs, f"{what}, {growth}"
    if worse := _worsening(was, now):
        return if_same_bounds, f"{what}, {worse}"
    if was.status in FAILURES and now.status == Status.COMPILED:
        return Kind.FIX, what
    return (Kind.OTHER, what) if changed else None


def _error_growth(was: Outcome, now: Outcome) -> str:
    for earlier, later in [(was.finite_error, now.finite_error), (was.error, now.error)]:
        if earlier is not None and later is not None and later > max(2 * earlier, 1):
            modelled = " (modelled)" if was.modelled or now.modelled else ""
            return f"error {figure(earlier)} -> {figure(later)} ULP{modelled}"
    return ""


def _worsening(was: Outcome, now: Outcome) -> str:
    # Doubling alone would miss a case that goes from 60% wrong to all wrong.
    many_more = max(min(was.wrong, now.values / 10), 2)
    if was.values and was.status in (*FAILURES, *EXCUSED) and now.wrong - was.wrong > many_more:
        return f"wrong values {was.wrong:,} -> {now.wrong:,}"
    further = [check for check in now.unexcused if check not in was.unexcused]
    if further and was.unexcused and was.status == now.status:
        return f"now fails its {further[0]} check too"
    if now.values < was.values and now.status in _EXECUTED:
        return f"values compared {was.values:,} -> {now.values:,}"
    return ""


def differences(old: Results, new: Results) -> Iterator[str]:
    """Why the counts of two runs cannot be set side by side, if they cannot."""
    before, after = old["run"], new["run"]
    if before.get("catalogue") != after.get("catalogue"):
        yield "The runs are from different versions of the catalogue."
    if (scopes := [selection.scope(each) or "not stated" for each in (old, new)])[0] != scopes[1]:
        yield "The runs selected different cases: {}; then {}.".format(*scopes)
    if before.get("deviations", True) != after.get("deviations", True):
        yield "One run had deviations turned off."
    if before.get("options") != after.get("options"):
        yield "The runs gave their backends different options."


def _caveats(old: Results, new: Results) -> Iterator[str]:
    yield from differences(old, new)
    if old["platform"]["label"] != new["platform"]["label"]:
        labels = old["platform"]["label"], new["platform"]["label"]
        yield "The runs are from different platforms: {}, then {}.".format(*labels)
    for name, results in (("old", old), ("new", new)):
        if not results["complete"]:
            yield f"The {name} run is incomplete."
        yield from results["run"].get("shard_problems", [])
