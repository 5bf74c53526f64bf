"""What a site keeps of each run once its page is written, and of each platform."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from conformance.results import (
    FAILURES,
    UNCHECKED,
    BackendRecord,
    DeviationRecord,
    Results,
    Status,
    count_statuses,
)

from . import outcomes, overview
from .diff import Change, Diff, combine, compare_digests, differences, is_available, selection
from .outcomes import Digest, Outcome
from .overview import Counts, Headline
from .text import plural

_LEVELS = ("smoke", "standard", "full")  # each includes those before it


@dataclass(eq=False)
class Snapshot:
    """One run."""

    results: Results  # without its rows and other bulk
    id: str  # the same in every build of the site
    folder: str  # of its report, from the platform's folder: "" for the newest, else "NAME/"
    name: str
    headline: Headline
    counts: Mapping[str, Counts]
    # For each backend that ran before: the last run that had it, and what has changed since.
    comparisons: dict[str, tuple["Snapshot", Diff]] = field(default_factory=dict)
    marks: list[str] = field(default_factory=list)  # how it differs from the site's other runs

    @property
    def scope(self) -> str:
        return overview.scope(self.results)

    @property
    def changes(self) -> Diff | None:
        return _combined(diff for _, diff in self.comparisons.values())

    @property
    def compared_with(self) -> list[tuple[str, "Snapshot"]]:
        return [(backend, earlier) for backend, (earlier, _) in self.comparisons.items()]

    @property
    def is_whole(self) -> bool:
        """Whether it asked for every case of a level."""
        run = self.results["run"]
        is_narrowed = run.get("patterns") or run.get("small") or "model" in self.results
        return "level" in run and not is_narrowed

    def supersedes(self, earlier: "Snapshot") -> bool:
        """Whether it asked for all that the earlier run did."""
        if self.is_whole and self._level >= earlier._level:
            return True
        return (selection(self.results), self.scope) == (selection(earlier.results), earlier.scope)

    @property
    def _level(self) -> int:
        level = self.results["run"].get("level")
        return _LEVELS.index(level) if level in _LEVELS else -1


@dataclass(frozen=True)
class Standing:
    """The newest result of each case, for one backend on one platform."""

    run: Snapshot  # the newest that has the backend
    backend: str
    outcomes: dict[str, Outcome]
    earlier: dict[str, Snapshot]  # by case, for those that `run` did not select
    faults: list[tuple[DeviationRecord, int]]  # the entries in use, and how many cases they excuse
    earlier_regressions: list[Change] = field(default_factory=list)  # among `earlier`

    @property
    def record(self) -> BackendRecord:
        return self.run.results["backends"][self.backend]

    @cached_property
    def runs(self) -> list[Snapshot]:
        """Those that its results are from, newest first."""
        earlier = sorted(set(self.earlier.values()), key=lambda run: (run.name, run.id))
        return [self.run, *reversed(earlier)]

    @cached_property
    def counts(self) -> Counts:
        return outcomes.count(self.outcomes.values())

    @cached_property
    def strict_passes(self) -> int:
        return outcomes.strict_passes(self.outcomes.values())

    @property
    def present(self) -> bool:
        return is_available(self.outcomes)

    @property
    def failures(self) -> int:
        return overview.total(self.counts, FAILURES)

    @cached_property
    def changes(self) -> Diff | None:
        """Since the backend's previous run. A regression stands until its case is run again."""
        if self.backend not in self.run.comparisons:
            return None
        _, diff = self.run.comparisons[self.backend]
        return combine([diff, Diff(regressions=self.earlier_regressions)])

    @property
    def regressions(self) -> int:
        return len(self.changes.regressions) if self.changes else 0

    @property
    def incomplete(self) -> bool:
        return not self.run.results["complete"] or Status.NOT_RUN in self.counts

    @property
    def scope(self) -> str:
        scopes = dict.fromkeys(run.scope or "level not stated" for run in reversed(self.runs))
        return ", then ".join(scopes)


@dataclass
class Platform:
    label: str
    slug: str
    runs: list[Snapshot] = field(default_factory=list)  # oldest first
    backends: dict[str, Standing] = field(default_factory=dict)
    _last_present: dict[str, Standing] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        return f"platforms/{self.slug}/"

    @property
    def newest(self) -> Snapshot:
        return self.runs[-1]

    @property
    def changes(self) -> Diff | None:
        """Each backend's newest run against its previous one."""
        return _combined(each.changes for each in self.backends.values())

    @property
    def compared_with(self) -> list[tuple[str, Snapshot]]:
        runs = ((name, standing.run) for name, standing in self.backends.items())
        return [(name, run.comparisons[name][0]) for name, run in runs if name in run.comparisons]

    def run_of(self, change: Change) -> Snapshot:
        """The run that has the newest result of a change's case."""
        standing = self.backends[change.backend]
        return standing.earlier.get(change.case, standing.run)

    @property
    def headline(self) -> Headline:
        """The newest run's, unless any backend stands worse than that run shows."""
        standings = self.backends.values()
        failures = sum(each.failures for each in standings)
        regressions = sum(each.regressions for each in standings)
        parts = [plural(failures, "new failure")] * bool(failures)
        parts += [plural(regressions, "regression")] * bool(regressions)
        if parts:
            return Headline(Status.FAIL, ", ".join(parts), "")
        if self.newest.headline.status not in (Status.PASS, UNCHECKED):
            return self.newest.headline
        if any(each.incomplete for each in standings):
            return Headline(Status.NOT_RUN, "Incomplete", "")
        unchecked = sum(each.counts.get(UNCHECKED, 0) for each in standings)
        if unchecked and any(overview.total(each.counts, outcomes.JUDGED) for each in standings):
            return Headline(UNCHECKED, f"No new failures, {unchecked:,} unchecked", "")
        return self.newest.headline

    def add(self, results: Results, id: str, folder: str) -> Snapshot:
        """Record a run, which is later than all so far."""
        digest = outcomes.digest(results)
        name = overview.date(results) or f"run {len(self.runs) + 1}"
        if twins := sum(run.name.partition(" (")[0] == name for run in self.runs):
            name += f" ({twins + 1})"
        counts = count_statuses(results)
        run = Snapshot(digest.outline, id, folder, name, overview.headline(results), counts)
        self.runs.append(run)
        deviations = overview.deviation_uses(results)
        for backend in digest.outcomes:
            faults = [(e.record, len(e.cases[backend])) for e in deviations if backend in e.cases]
            self._update(run, backend, digest, faults)
        changes = run.changes
        if changes and changes.regressions and run.headline.status != Status.FAIL:
            title = plural(len(changes.regressions), "regression")
            run.headline = Headline(Status.FAIL, title, run.headline.detail)
        return run

    def _update(
        self, run: Snapshot, backend: str, digest: Digest, faults: list[tuple[DeviationRecord, int]]
    ) -> None:
        found = digest.outcomes[backend]
        standing = Standing(run, backend, found, {}, faults)
        previous = self._last_present.get(backend)
        # A backend that stays unavailable was reported as gone when it went.
        if previous and (standing.present or previous is self.backends[backend]):
            run.comparisons[backend] = previous.run, _compare(previous, digest)
        if previous and standing.present:
            standing = _with_unselected(standing, previous)
        self.backends[backend] = standing
        if standing.present:
            self._last_present[backend] = standing

    def marks(self, backend: str) -> list[str]:
        standing = self.backends[backend]
        run = standing.run
        marks = run.marks if run is self.newest else [f"from {run.name}", *run.marks]
        if standing.earlier:
            since = standing.runs[-1].name
            marks = [
                *marks,
                f"with {plural(len(standing.earlier), 'case')} from as early as {since}",
            ]
        return marks

    def trend(self, backend: str) -> list[tuple[Snapshot, Counts, str]]:
        """Each run that has the backend, and why its counts do not follow on, if they do not."""
        runs = [run for run in self.runs if run.counts.get(backend)]
        return [
            (run, run.counts[backend], _break_between(earlier.results, run.results, backend))
            for earlier, run in zip(runs[:1] + runs, runs, strict=False)
        ]


def _combined(diffs: Iterable[Diff | None]) -> Diff | None:
    found = [diff for diff in diffs if diff]
    return combine(found) if found else None


def _compare(previous: Standing, run: Digest) -> Diff:
    """Each case against its own last result, even if the run before did not select it."""
    backend = previous.backend
    before = {
        case: outcome
        for case, outcome in previous.outcomes.items()
        if case not in previous.earlier or case in run.cases
    }
    return compare_digests(
        Digest(previous.run.results, dict.fromkeys(before), {backend: before}),
        Digest(run.outline, run.cases, {backend: run.outcomes[backend]}),
    )


def _with_unselected(standing: Standing, previous: Standing) -> Standing:
    """A run of a few cases must not hide what is known of the others."""
    if standing.record.get("profile") != previous.record.get("profile"):
        return standing
    kept = {run for run in previous.runs if not standing.run.supersedes(run)}
    earlier = {
        case: run
        for case in previous.outcomes
        if case not in standing.outcomes
        and (run := previous.earlier.get(case, previous.run)) in kept
    }
    if not earlier:
        return standing
    merged = {
        case: outcome
        for case, outcome in (previous.outcomes | standing.outcomes).items()
        if case in earlier or case in standing.outcomes
    }
    known = [record for record, _ in previous.faults]
    faults = previous.faults + [fault for fault in standing.faults if fault[0] not in known]
    regressions = previous.changes.regressions if previous.changes else []
    standing_still = [change for change in regressions if change.case in earlier]
    return Standing(standing.run, standing.backend, merged, earlier, faults, standing_still)


def _break_between(earlier: Results, later: Results, backend: str) -> str:
    reasons = list(differences(earlier, later))
    before, after = (each["backends"][backend].get("profile") for each in (earlier, later))
    if before and after and before != after:
        reasons.append(f"The profile changed: {before}, then {after}.")
    return " ".join(reasons)
