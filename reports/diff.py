"""Comparing two runs, backend by backend and case by case."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from conformance.results import FAILURES, UNCHECKED, BackendRecord, Results, Status

from . import profiles
from .outcomes import EXCUSED, JUDGED, Digest, Outcome, digest
from .text import figure, plural

Outcomes = Mapping[str, Outcome]  # by case

_CHECKED = (*JUDGED, UNCHECKED)
_EXECUTED = (*_CHECKED, Status.UNJUDGED)


@dataclass(frozen=True)
class Change:
    backend: str
    case: str  # empty if the change is to a whole backend
    what: str  # "pass -> fail"
    detail: str = ""
    largest_error: float | None = None  # the figure that the matrix gives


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
    return compare_digests(digest(old), digest(new))


def compare_digests(old: Digest, new: Digest, pairs: Sequence[tuple[str, str]] = ()) -> Diff:
    """Each of `pairs` is a backend's name in the old run and in the new. Others go by name."""
    diff = Diff(caveats=list(_caveats(old.outline, new.outline)))
    only_old = [case for case in old.cases if case not in new.cases]
    only_new = [case for case in new.cases if case not in old.cases]
    same_selection = selection(old.outline) == selection(new.outline)
    # A case that an unfinished run lacks was lost, not removed from the catalogue.
    lost = same_selection and not new.outline["complete"]
    if same_selection:
        diff.added = only_new if old.outline["complete"] else []
        diff.removed = [] if lost else only_old
    elif only_old or only_new:
        diff.caveats.append(
            f"Not compared: {plural(len(only_old), 'case')} only in the old run, and "
            f"{len(only_new):,} only in the new one, where a failure still counts."
        )

    paired = {name for pair in pairs for name in pair}
    names = dict.fromkeys([*old.outcomes, *new.outcomes])
    for old_name, name in [*pairs, *((name, name) for name in names if name not in paired)]:
        was, now = _if_available(old, old_name), _if_available(new, name)
        if old_name != name:
            diff.caveats.append(f"{old_name} in the old run is compared with {name} in the new.")
        if was and not now:
            diff.regressions.append(_gone(name, new.outline))
            continue
        if now and not was:
            diff.others.append(Change(name, "", "new backend", plural(len(now), "result")))
        before = old.outline["backends"].get(old_name, BackendRecord(available=False))
        if was:
            _compare_records(diff, name, before, new.outline["backends"][name])
        _compare_outcomes(diff, name, was, now, _Yardstick.of(old.outline, new.outline, before))
        for case, outcome in was.items():
            if case not in now and (lost or case in new.cases):
                changes = diff.regressions if outcome.status == Status.PASS else diff.others
                changes.append(Change(name, case, f"{outcome.status} -> missing"))
    return combine([diff])


def combine(diffs: Iterable[Diff]) -> Diff:
    """One comparison from several. Changes to a whole backend come first."""
    diffs = list(diffs)

    def ordered(lists: Iterable[list[Change]]) -> list[Change]:
        return sorted((change for each in lists for change in each), key=lambda c: bool(c.case))

    def distinct(lists: Iterable[list[str]]) -> list[str]:
        return list(dict.fromkeys(text for each in lists for text in each))

    return Diff(
        regressions=ordered(diff.regressions for diff in diffs),
        fixes=ordered(diff.fixes for diff in diffs),
        others=ordered(diff.others for diff in diffs),
        added=distinct(diff.added for diff in diffs),
        removed=distinct(diff.removed for diff in diffs),
        caveats=distinct(diff.caveats for diff in diffs),
        compared=sum(diff.compared for diff in diffs),
    )


def _compare_records(diff: Diff, name: str, was: BackendRecord, now: BackendRecord) -> None:
    if change := profiles.change(was, now):
        changes = diff.regressions if change.looser else diff.others
        changes.append(Change(name, "", change.title, change.detail))
    before, after = _setup(was), _setup(now)
    for key in before | after:
        if before.get(key) != after.get(key):
            then, later = (facts.get(key, "not stated") for facts in (before, after))
            diff.caveats.append(f"The {key} of {name} changed: {then}, then {later}.")
    if "features" in was and (dropped := set(was["features"]) - set(now.get("features", ()))):
        diff.caveats.append(f"{name} no longer claims {', '.join(sorted(dropped))}.")


def _setup(backend: BackendRecord) -> dict[str, str]:
    """What a backend ran on and was built with."""
    facts = {key: backend.get(key) for key in ("kind", "device", "driver", "compiler")}
    facts |= {f"{name} version": text for name, text in backend.get("versions", {}).items()}
    return {key: str(value) for key, value in facts.items() if value}


@dataclass(frozen=True)
class _Yardstick:
    """Which differences between two rows are the backend's doing, and not the suite's."""

    same_inputs: bool  # another catalogue may give a user's case fewer values
    marks_unchecked: bool  # the first release called every excused row known

    @classmethod
    def of(cls, old: Results, new: Results, backend: BackendRecord) -> "_Yardstick":
        catalogues = {results["run"].get("catalogue") for results in (old, new)}
        return cls(len(catalogues) == 1, "profile_rules" in backend)


def _compare_outcomes(
    diff: Diff, backend: str, was: Outcomes, now: Outcomes, yardstick: _Yardstick
) -> None:
    for case, outcome in now.items():
        earlier = was.get(case)
        diff.compared += earlier is not None
        if earlier != outcome and (verdict := _classify(diff, earlier, outcome, yardstick)):
            changes, what = verdict
            changes.append(Change(backend, case, what, outcome.explanation, outcome.finite_error))


def _classify(
    diff: Diff, was: Outcome | None, now: Outcome, yardstick: _Yardstick
) -> tuple[list[Change], str] | None:
    """The list that a change belongs in, and its name."""
    if was is None:
        return (diff.regressions, f"new -> {now.status}") if now.status in FAILURES else None
    if was.status == Status.KNOWN and now.status == UNCHECKED:
        if yardstick.marks_unchecked:
            return diff.regressions, f"{was.status} -> {now.status}"
        now = now._replace(status=was.status)
    changed = was.status != now.status
    what = f"{was.status} -> {now.status}" if changed else now.status
    if changed:
        if was.status == Status.PASS or (now.status in FAILURES and was.status not in FAILURES):
            return diff.regressions, what
        if now.status == Status.PASS and was.status in _CHECKED and now.values >= was.values:
            return diff.fixes, what
    if worse := _worsening(was, now):
        return diff.regressions, f"{what}, {worse}"
    if now.values < was.values and now.status in _EXECUTED:
        changes = diff.regressions if yardstick.same_inputs else diff.others
        return changes, f"{what}, values compared {was.values:,} -> {now.values:,}"
    if was.status in FAILURES and now.status == Status.COMPILED:
        return diff.fixes, what
    return (diff.others, what) if changed else None


def _worsening(was: Outcome, now: Outcome) -> str:
    """How a result has become less right, if it has."""
    for earlier, later in [(was.finite_error, now.finite_error), (was.error, now.error)]:
        if earlier is not None and later is not None and later > max(2 * earlier, 1):
            modelled = " (modelled)" if was.modelled or now.modelled else ""
            return f"error {figure(earlier)} -> {figure(later)} ULP{modelled}"
    # Doubling alone would miss a case that goes from 60% wrong to all wrong.
    many_more = max(min(was.wrong, now.values / 10), 2)
    if was.values and was.status in (*FAILURES, *EXCUSED) and now.wrong - was.wrong > many_more:
        return f"wrong values {was.wrong:,} -> {now.wrong:,}"
    further = [check for check in now.unexcused if check not in was.unexcused]
    if further and was.unexcused and was.status == now.status:
        return f"now fails its {further[0]} check too"
    return ""


def is_available(outcomes: Outcomes) -> bool:
    """A backend that died in its probe says that it is not available, but has failures."""
    return any(outcome.status != Status.UNAVAILABLE for outcome in outcomes.values())


def _if_available(run: Digest, backend: str) -> Outcomes:
    found = run.outcomes.get(backend, {})
    return found if is_available(found) else {}


def _gone(backend: str, new: Results) -> Change:
    record = new["backends"].get(backend)
    if record is None:
        return Change(backend, "", "backend gone", "it is not in the new run")
    fallback = "it has no results" if record["available"] else "it is unavailable"
    return Change(backend, "", "backend gone", record.get("reason") or fallback)


def selection(results: Results) -> tuple[object, ...]:
    """The same for two runs that asked for the same cases."""
    run = results.get("run", {})
    return run.get("level"), sorted(run.get("patterns", [])), run.get("small"), run.get("shard")


def differences(old: Results, new: Results) -> Iterator[str]:
    """Why the counts of two runs cannot be set side by side, if they cannot."""
    before, after = old.get("run", {}), new.get("run", {})
    if before.get("catalogue") != after.get("catalogue"):
        yield "The runs are from different versions of the catalogue."
    if before.get("level") != after.get("level"):
        levels = (run.get("level", "not stated") for run in (before, after))
        yield "The runs are at different levels: {}, then {}.".format(*levels)
    if selection(old)[1:] != selection(new)[1:]:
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
        yield from results["run"].get("shard_problems", [])
