"""A backend's *standing* on a site: the newest result of each case, whichever run it came from.

Say that a backend fails sqrt in a standard run on Monday, and passes `-k exp` on Tuesday. Its
standing has Tuesday's exp and Monday's other cases, so sqrt still fails. A whole standard run on
Wednesday replaces both.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from conformance.results import (
    FAILURES,
    BackendRecord,
    CaseRecord,
    Category,
    Conclusion,
    Results,
    conclude,
)

from . import outcomes, overview, selection
from .diff import Change, Diff, cases_run, combine, compare_runs
from .outcomes import Outcome, ReducedRun
from .overview import Counts, Headline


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
        return combine(diff for _, diff in self.comparisons.values())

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


def compare(previous: Standing, run: ReducedRun) -> Diff:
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


def merge(previous: Standing, new: Standing) -> Standing:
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
