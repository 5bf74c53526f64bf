"""index.html: one run's report, in one file that needs no network."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from conformance.causes import Cause, group_failures
from conformance.results import Benchmark, Results, coverage, repro_options

from . import arithmetic, model, outcomes, overview, packing, profiles, selection
from .migration import migrate
from .outcomes import ReducedRun
from .overview import DeviationUse, Headline
from .templating import render_template
from .text import duration

MAX_PAGE_BYTES = 4_800_000


@dataclass(frozen=True)
class Surroundings:
    """What a page says of the files and runs around it."""

    links: Mapping[str, str]  # by their text
    notes: Mapping[str, str] = field(default_factory=dict)  # sentences, each with its link
    headline: Headline | None = None  # in place of the run's own
    run_id: str = ""  # in a site, links name their run, since its folder changes as it ages
    other_runs: Mapping[str, str] = field(default_factory=dict)  # each one's page, by its id
    front_page: str = ""  # the platform's, which knows where every run is


def render(results: Results) -> str:
    """The page that a run writes beside its other files."""
    results = migrate(results)
    links = {"results.json": "results.json"}
    if results["run"]["kind"] == "catalogue":  # the other commands do not use pytest
        links = {"pytest log": "pytest.html"} | links
    return render_page(results, Surroundings(links))


def render_page(results: Results, surroundings: Surroundings) -> str:
    causes = group_failures(results)
    reduced = outcomes.reduce_run(results)
    deviations = overview.deviation_uses(results)
    backends = results["backends"]
    values = {
        "results": results,
        "links": surroundings.links,
        "facts": _facts(results),
        "headline": surroundings.headline or overview.run_headline(results),
        "site_notes": surroundings.notes,
        "caveats": overview.caveats(results),
        "profile_notes": profiles.mixed_profiles_note(backends.items()),
        "counts": overview.status_counts(results),
        "coverage": coverage(results),
        "strict": {
            name: outcomes.strict_passes(each.values()) for name, each in reduced.outcomes.items()
        },
        "rules": {name: profiles.rules(backend) for name, backend in backends.items()},
        "arithmetic": arithmetic.table(
            (name, backend.get("arithmetic", [])) for name, backend in backends.items()
        ),
        "explanations": list(arithmetic.explanations(results)),
        "causes": causes,
        "failures": sum(len(cause.rows) for cause in causes),
        "deviations": deviations,
        "model": model,
        "benchmarks": _benchmark_groups(results),
        "has_curves": any(row.get("curve") for row in results["results"]),
        "packed_matrix": packing.pack(
            _script_data(results, reduced, deviations, causes, surroundings)
        ),
    }
    bare_page = render_template("report.html", details={}, **values)
    details = packing.details(results, room=MAX_PAGE_BYTES - len(bare_page.encode()))
    return render_template("report.html", details=details, **values)


def _facts(results: Results) -> list[str]:
    platform, run = results["platform"], results["run"]
    machine = [platform.get("os", ""), platform.get("machine", ""), platform.get("cpu", "")]
    return [
        selection.scope(results),
        overview.date(results),
        duration(run["seconds"]) if "seconds" in run else "",
        *(fact for fact in machine if fact not in platform["label"]),
        f"suite {run['version']}" if "version" in run else "",
    ]


def _script_data(
    results: Results,
    reduced: ReducedRun,
    deviations: list[DeviationUse],
    causes: list[Cause],
    surroundings: Surroundings,
) -> dict[str, object]:
    backends = results["backends"]
    columns = [
        packing.Column(name, overview.kind(each), each.get("profile", ""), reduced.outcomes[name])
        for name, each in backends.items()
    ]
    places = {case: index for index, case in enumerate(reduced.cases)}
    run = results["run"]
    fuzz_options = repro_options(run | {"case_files": []})
    return packing.matrix(reduced.cases, columns) | {
        "absences": [
            (name, f"{name} is unavailable: {each.get('reason', 'no reason was given')}")
            for name, each in backends.items()
            if not each["available"]
        ],
        "reproOptions": shlex.join(repro_options(run)),
        "fuzzOptions": shlex.join(fuzz_options) if "seed" in run else None,
        "causes": [
            {
                "backend": cause.backend,
                "headline": cause.headline,
                "cases": [places[row["case"]] for row in cause.rows],
            }
            for cause in causes
        ],
        "deviations": [
            {
                **entry.record,
                "key": entry.key,
                "excuses_anything": entry.excuses_anything,
                "uses": [(name, [places[id] for id in ids]) for name, ids in entry.cases.items()],
            }
            for entry in deviations
        ],
        "sweeps": [
            {**sweep, "curve": packing.curve(sweep["curve"])} for sweep in results.get("sweeps", [])
        ],
        "model": results.get("model"),
        "runId": surroundings.run_id,
        "otherRuns": list(surroundings.other_runs.items()),
        "frontPage": surroundings.front_page,
    }


def _benchmark_groups(results: Results) -> dict[str, list[tuple[str, Benchmark]]]:
    """What is charted together: one workload on each backend, or in each of its variants."""
    groups: dict[str, list[tuple[str, Benchmark]]] = {}
    for benchmark in results.get("benchmarks", []):
        name, variant = benchmark["name"], ""
        if "total" in benchmark and "-" in name:  # as in program-cache-kept
            name, variant = name.rsplit("-", 1)
        groups.setdefault(name, []).append((variant, benchmark))
    return groups
