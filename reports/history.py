"""What a site knows of each platform, as its runs are added from the oldest to the newest.

A *series* is a platform's runs of one subject: the catalogue, one model, or fuzzing. One series
never changes another. A backend's *standing* in a series is the newest result of each case,
whichever run it came from.

Say that a backend fails sqrt in a standard run on Monday. On Tuesday it passes `-k exp`, and on
Wednesday a model. Its standing in the catalogue has Tuesday's exp and Monday's other cases, so sqrt
still fails. The model is a series of its own.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from conformance.results import (
    FAILURES,
    BackendRecord,
    CaseRecord,
    Category,
    Conclusion,
    Results,
    Status,
    conclude,
)
from conformance.results.conclusion import worst
from conformance.support.text import counted

from . import outcomes, overview, selection
from .diff import Change, Diff, cases_run, combine, compare_runs, differences, is_available
from .outcomes import Outcome, ReducedRun
from .overview import Counts, Headline
from .selection import CATALOGUE, Subject


@dataclass(eq=False)
class SiteRun:
    """What is kept of a run once its page is written."""

    header: Results  # with no rows
    id: str  # the same in every build of the site
    folder: str  # of its report, from the platform's folder: "" or "run-N/"
    name: str
    headline: Headline
    counts: Mapping[str, Counts]
    # For each backend that ran before: the last run that had it, and what has changed since.
    comparisons: dict[str, tuple["SiteRun", Diff]] = field(default_factory=dict)
    marks: list[str] = field(default_factory=list)  # how it differs from the site's other runs

    @property
    def scope(self) -> str:
        return selection.scope(self.header)

    @property
    def link(self) -> str:
        """To its report, from the platform's folder. More of the address may follow an &."""
        return f"{self.folder}index.html#run={self.id}"

    @cached_property
    def changes(self) -> Diff | None:
        return _combined(diff for _, diff in self.comparisons.values())

    @property
    def compared_with(self) -> list[tuple[str, "SiteRun"]]:
        return [(backend, earlier) for backend, (earlier, _) in self.comparisons.items()]


@dataclass(frozen=True)
class Standing:
    """The newest result of each case, for one backend in one series."""

    run: SiteRun  # the newest that has the backend
    backend: str
    present: bool  # false if the backend was unavailable in that run
    conclusion: Conclusion
    outcomes: dict[str, Outcome]
    cases: dict[str, CaseRecord]
    whole: SiteRun | None  # the newest run of the highest level that it has run whole
    earlier: dict[str, SiteRun] = field(default_factory=dict)  # by case: if not from `run`
    earlier_regressions: list[Change] = field(default_factory=list)  # among `earlier`

    @property
    def record(self) -> BackendRecord:
        return self.run.header["backends"][self.backend]

    @cached_property
    def runs(self) -> list[SiteRun]:
        """Those that its results are from, newest first."""
        earlier = sorted(set(self.earlier.values()), key=lambda run: (run.name, run.id))
        return [self.run, *reversed(earlier)]

    @cached_property
    def counts(self) -> Counts:
        return outcomes.count(self.outcomes.values())

    @cached_property
    def categories(self) -> Counter[Category]:
        return Counter(outcome.category for outcome in self.outcomes.values())

    @cached_property
    def strict_passes(self) -> int:
        return outcomes.strict_passes(self.outcomes.values())

    @property
    def failures(self) -> int:
        return self.categories[Category.FAILED]

    @cached_property
    def changes(self) -> Diff | None:
        """Since the backend's previous run. A regression stands until its case is run again."""
        if self.backend not in self.run.comparisons:
            return None
        _, diff = self.run.comparisons[self.backend]
        return combine([diff, Diff(self.earlier_regressions)])

    @cached_property
    def regressions(self) -> list[Change]:
        return self.changes.regressions if self.changes else []

    @property
    def scope(self) -> str:
        """The level that it has run whole, and then what its newest run selected."""
        runs = filter(None, [self.whole, self.run])
        return ", then ".join(dict.fromkeys(run.scope or "level not stated" for run in runs))

    @property
    def profile(self) -> str:
        names = (run.header["backends"][self.backend].get("profile") for run in self.runs[::-1])
        return ", then ".join(dict.fromkeys(filter(None, names)))

    @property
    def headline(self) -> Headline:
        return overview.headline(self.conclusion, self.categories)

    @property
    def worst_run(self) -> SiteRun:
        return max(self.runs, key=self.runs_at_fault().__getitem__)

    def run_of(self, case: str) -> SiteRun:
        return self.earlier.get(case, self.run)

    def runs_at_fault(self) -> Counter[SiteRun]:
        """For each run, how many of its failures and regressions still stand."""
        cases = {case for case, each in self.outcomes.items() if each.status in FAILURES}
        return Counter(map(self.run_of, cases | {change.case for change in self.regressions}))


@dataclass
class Series:
    subject: Subject
    runs: list[SiteRun] = field(default_factory=list)  # oldest first
    backends: dict[str, Standing] = field(default_factory=dict)
    _last_present: dict[str, Standing] = field(default_factory=dict)

    @property
    def newest(self) -> SiteRun:
        return self.runs[-1]

    @cached_property
    def changes(self) -> Diff | None:
        """Each backend's newest run against its previous one."""
        return _combined(each.changes for each in self.backends.values())

    @property
    def compared_with(self) -> list[tuple[str, SiteRun]]:
        runs = ((name, standing.run) for name, standing in self.backends.items())
        return [(name, run.comparisons[name][0]) for name, run in runs if name in run.comparisons]

    def run_of(self, change: Change) -> SiteRun:
        return self.backends[change.backend].run_of(change.case)

    def runs_at_fault(self) -> Counter[SiteRun]:
        return sum((each.runs_at_fault() for each in self.backends.values()), Counter())

    @property
    def worst_run(self) -> SiteRun:
        """The report that the headline should lead to."""
        return max(reversed(self.runs), key=self.runs_at_fault().__getitem__)

    @property
    def headline(self) -> Headline:
        standings = list(self.backends.values())
        failures = sum(each.failures for each in standings)
        regressions = sum(len(each.regressions) for each in standings)
        noun = "find" if self.subject.kind == "fuzz" else "new failure"
        parts = [counted(failures, noun)] * bool(failures)
        parts += [counted(regressions, "regression")] * bool(regressions)
        if parts:
            return Headline(Status.FAIL, ", ".join(parts), "")
        present = [each for each in standings if each.present]
        headline = self.newest.headline
        if any(each.runs != [self.newest] for each in present):
            categories = sum((each.categories for each in present), Counter[Category]())
            headline = overview.headline(worst(each.conclusion for each in present), categories)
        is_partial = self.subject == CATALOGUE and not all(each.whole for each in present)
        if is_partial and headline.status != Status.NOT_RUN:
            return Headline(Status.UNJUDGED, f"{headline.title}, in part of a level", "")
        return headline

    def add(self, results: Results, run: SiteRun) -> None:
        """Record a run, which is later than all so far."""
        self.runs.append(run)
        reduced = outcomes.reduce_run(results)
        for backend, found in reduced.outcomes.items():
            present, previous = is_available(reduced, backend), self._last_present.get(backend)
            if present and previous and not cases_run(found):
                continue  # -k left it out, or the run never reached it
            whole = run if present and selection.is_whole_level(results) else None
            concluded = conclude(results, backend)
            standing = Standing(run, backend, present, concluded, found, reduced.cases, whole)
            # A backend that stays unavailable was reported as gone when it went.
            if previous and (present or previous is self.backends[backend]):
                run.comparisons[backend] = previous.run, _compare(previous, reduced)
            if present:
                standing = _merge(previous, standing) if previous else standing
                self._last_present[backend] = standing
            self.backends[backend] = standing

    def marks(self, backend: str) -> list[str]:
        standing = self.backends[backend]
        run = standing.run
        marks = run.marks if run is self.newest else [f"from {run.name}", *run.marks]
        if standing.earlier:
            cases = counted(len(standing.earlier), "case")
            marks = [*marks, f"with {cases} from as early as {standing.runs[-1].name}"]
        return marks

    def trend(self, backend: str) -> list[tuple[SiteRun, Counts, str]]:
        """Each run that has the backend, and why its counts differ in kind from the last one's."""
        runs = [run for run in self.runs if run.counts.get(backend)]
        return [
            (run, run.counts[backend], _break_between(earlier.header, run.header, backend))
            for earlier, run in zip(runs[:1] + runs, runs, strict=False)
        ]


@dataclass
class Platform:
    label: str
    slug: str
    catalogue: Series = field(default_factory=lambda: Series(CATALOGUE))
    others: list[Series] = field(default_factory=list)  # its models, and fuzzing

    @property
    def folder(self) -> str:
        return f"platforms/{self.slug}/"

    @property
    def series(self) -> list[Series]:
        """Those that have a run, the catalogue's first."""
        return [each for each in (self.catalogue, *self.others) if each.runs]

    @property
    def runs(self) -> list[SiteRun]:
        return [run for each in self.series for run in each.runs]

    @property
    def backends(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.series for name in each.backends))

    def add(self, results: Results, id: str, folder: str) -> SiteRun:
        name = overview.date(results) or f"run {len(self.runs) + 1}"
        if twins := sum(run.name.partition(" (")[0] == name for run in self.runs):
            name += f" ({twins + 1})"
        headline, counts = overview.run_headline(results), overview.status_counts(results)
        run = SiteRun(outcomes.header_of(results), id, folder, name, headline, counts)
        self._series_of(results).add(results, run)
        return run

    def _series_of(self, results: Results) -> Series:
        if (subject := selection.subject(results)) == CATALOGUE:
            return self.catalogue
        for series in self.others:
            if selection.have_one_subject(series.newest.header, results):
                return series
        self.others.append(Series(subject))
        return self.others[-1]

    def title(self, series: Series) -> str:
        """Its subject's, with what tells it from another model of the same name."""
        subject = series.subject
        twins = sum(other.subject.title == subject.title for other in self.others) > 1
        return f"{subject.title} ({subject.identity})" if twins else subject.title


def _combined(diffs: Iterable[Diff | None]) -> Diff | None:
    found = [diff for diff in diffs if diff]
    return combine(found) if found else None


def _compare(previous: Standing, run: ReducedRun) -> Diff:
    """Each case against its own last result, even if the run before did not select it."""
    backend = previous.backend
    before = {
        case: outcome
        for case, outcome in previous.outcomes.items()
        if case not in previous.earlier or case in run.cases
    }
    cases = {case: previous.cases[case] for case in before}
    return compare_runs(
        ReducedRun(previous.run.header, previous.conclusion, cases, {backend: before}),
        replace(run, outcomes={backend: run.outcomes[backend]}),
    )


def _merge(previous: Standing, new: Standing) -> Standing:
    """A run's own standing, with the earlier results of the cases that it did not run."""
    header, ran = new.run.header, cases_run(new.outcomes)
    replaced = {run for run in previous.runs if selection.covers(header, run.header)}
    earlier = {
        case: previous.run_of(case)
        for case in cases_run(previous.outcomes)
        if case not in ran and previous.run_of(case) not in replaced
    }
    if header["run"]["kind"] == "fuzz":  # only its finds outlast a run
        earlier = {
            case: run
            for case, run in earlier.items()
            if previous.outcomes[case].status in FAILURES
            and not selection.fuzzed_again(header, new.backend, case)
        }
    is_replaced = previous.whole and selection.covers(header, previous.whole.header)
    whole = new.whole if is_replaced or not previous.whole else previous.whole
    if not earlier:
        return replace(new, whole=whole)
    merged = {case: previous.outcomes[case] for case in earlier}
    merged |= {case: each for case, each in new.outcomes.items() if case not in earlier}
    standing = replace(
        new,
        outcomes={case: merged[case] for case in (*previous.outcomes, *merged) if case in merged},
        cases=new.cases | {case: previous.cases[case] for case in earlier},
        whole=whole,
        earlier=earlier,
        earlier_regressions=[change for change in previous.regressions if change.case in earlier],
    )
    return replace(standing, conclusion=_conclude_merged(standing))


def _conclude_merged(standing: Standing) -> Conclusion:
    """The verdict that one run with all of these results would have had."""
    header = standing.run.header
    run = header["run"].copy()
    if standing.whole and selection.covers(standing.whole.header, header):
        run |= {"shard_problems": [], "interrupted": False}  # earlier results fill the gaps
    counts = {str(category): count for category, count in standing.categories.items()}
    backends = {standing.backend: standing.record | {"omitted_rows": counts}}
    merged = header | {"run": run, "backends": backends}
    merged.pop("model", None)
    return conclude(merged, standing.backend)


def _break_between(earlier: Results, later: Results, backend: str) -> str:
    reasons = list(differences(earlier, later))
    before, after = (each["backends"][backend].get("profile") for each in (earlier, later))
    if before and after and before != after:
        reasons.append(f"The profile changed: {before}, then {after}.")
    return " ".join(reasons)
