"""What a site knows of each platform, as its runs are added from the oldest to the newest.

A *series* is a platform's runs of one subject: the catalogue, one model, or fuzzing. It has a
standing for each backend, and one series never changes another.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from conformance.results import Category, Results, Status, conclude
from conformance.results.conclusion import worst
from conformance.support.text import counted

from . import outcomes, overview, selection
from .diff import Change, Diff, cases_run, combine, differences, is_available
from .overview import Counts, Headline
from .selection import CATALOGUE, Subject
from .standing import SiteRun, Standing, compare, merge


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
        return combine(each.changes for each in self.backends.values())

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
                run.comparisons[backend] = previous.run, compare(previous, reduced)
            if present:
                standing = merge(previous, standing) if previous else standing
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


def _break_between(earlier: Results, later: Results, backend: str) -> str:
    reasons = list(differences(earlier, later))
    before, after = (each["backends"][backend].get("profile") for each in (earlier, later))
    if before and after and before != after:
        reasons.append(f"The profile changed: {before}, then {after}.")
    return " ".join(reasons)


def mark_differences(catalogues: list[Series]) -> list[str]:
    """Mark the runs that the front page shows of these series, and give the notice for it."""
    runs = [run for series in catalogues for each in series.backends.values() for run in each.runs]
    runs += (series.newest for series in catalogues)
    versions = {run.header["run"].get("catalogue") for run in runs}
    scopes = {(run.scope, *run.header["run"].get("patterns", [])) for run in runs}
    for run in runs:
        run.marks = _marks(run, len(scopes) > 1, len(versions) > 1)
    reasons = ["versions of the catalogue"] * (len(versions) > 1)
    reasons += ["levels or selections of cases"] * (len(scopes) > 1)
    if not reasons:
        return []
    return [
        f"These runs are from different {' and different '.join(reasons)}, "
        "so their counts cannot be compared. Each is marked."
    ]


def _marks(run: SiteRun, with_scope: bool, with_catalogue: bool) -> list[str]:
    settings = run.header["run"]
    found = []
    if with_scope:
        found.append(run.scope or "level not stated")
    if with_catalogue:
        found.append(f"catalogue {settings.get('catalogue', '')[:8] or 'not stated'}")
    if not settings.get("deviations", True):
        found.append("no deviations")
    if not run.header["complete"]:
        found.append("incomplete")
    return found + settings.get("shard_problems", [])
