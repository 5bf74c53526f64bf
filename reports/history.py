"""What a site keeps of each run once its page is written, and of each platform."""

from dataclasses import dataclass, field

from conformance.results import FAILURES, BackendRecord, Results

from . import overview
from .diff import Diff, differences
from .overview import Counts, Headline, Outcome
from .text import plural


@dataclass
class Snapshot:
    """One run."""

    results: Results  # without its rows and other bulk
    folder: str  # of its report, from the platform's folder: "" for the newest, else "NAME/"
    name: str
    headline: Headline
    counts: dict[str, Counts]
    changes: Diff | None  # since the run before
    marks: list[str] = field(default_factory=list)  # how it differs from the site's other runs

    @property
    def scope(self) -> str:
        return overview.scope(self.results)


@dataclass(frozen=True)
class Standing:
    """The newest results of one backend on one platform."""

    run: Snapshot
    record: BackendRecord
    counts: Counts
    outcomes: dict[str, Outcome]

    @property
    def failures(self) -> int:
        return overview.total(self.counts, FAILURES)

    @property
    def incomplete(self) -> bool:
        return not self.run.results["complete"] or "not-run" in self.counts


@dataclass
class Platform:
    label: str
    slug: str
    runs: list[Snapshot] = field(default_factory=list)  # oldest first
    backends: dict[str, Standing] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        return f"platforms/{self.slug}/"

    @property
    def newest(self) -> Snapshot:
        return self.runs[-1]

    @property
    def headline(self) -> Headline:
        """The newest run's, unless a backend that only an earlier run has is failing."""
        failures = sum(standing.failures for standing in self.backends.values())
        title = plural(failures, "new failure")
        return Headline("fail", title, "") if failures else self.newest.headline

    def marks(self, backend: str) -> list[str]:
        run = self.backends[backend].run
        return run.marks if run is self.newest else [f"from {run.name}", *run.marks]

    def trend(self, backend: str) -> list[tuple[Snapshot, Counts, str]]:
        """Each run that has the backend, and why its counts do not follow on, if they do not."""
        runs = [run for run in self.runs if run.counts.get(backend)]
        return [
            (run, run.counts[backend], " ".join(differences(earlier.results, run.results)))
            for earlier, run in zip(runs[:1] + runs, runs, strict=False)
        ]


def outline(results: Results) -> Results:
    return Results(
        format=results["format"],
        complete=results["complete"],
        platform=results["platform"],
        backends=results["backends"],
        run=results.get("run", {}),
        results=[],
    )


def mark_differences(platforms: list[Platform]) -> list[str]:
    """Mark the runs whose counts cannot be set side by side, and say why for the page."""
    runs = [each.newest for each in platforms]
    runs += (standing.run for each in platforms for standing in each.backends.values())
    catalogues = {run.results["run"].get("catalogue") for run in runs}
    scopes = {(run.scope, *run.results["run"].get("patterns", [])) for run in runs}
    for run in runs:
        run.marks = _marks(run, len(scopes) > 1, len(catalogues) > 1)
    reasons = ["versions of the catalogue"] * (len(catalogues) > 1)
    reasons += ["levels or selections of cases"] * (len(scopes) > 1)
    if not reasons:
        return []
    return [
        f"These runs are from different {' and different '.join(reasons)}, "
        "so their counts cannot be compared. Each is marked."
    ]


def _marks(run: Snapshot, with_scope: bool, with_catalogue: bool) -> list[str]:
    settings = run.results["run"]
    found = []
    if with_scope:
        found.append(run.scope or "level not stated")
    if with_catalogue:
        found.append(f"catalogue {settings.get('catalogue', '')[:8] or 'not stated'}")
    if not settings.get("deviations", True):
        found.append("no deviations")
    if not run.results["complete"]:
        found.append("incomplete")
    return found + settings.get("shard_problems", [])
