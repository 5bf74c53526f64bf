"""index.html: one run's report, in one file that needs no network."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from conformance.causes import group_failures
from conformance.results import Benchmark, Results, count_statuses, repro_options

from . import model, outcomes, overview, packing, profiles
from .outcomes import Digest
from .overview import DeviationUse, Headline
from .templating import render_template
from .text import duration

MAX_PAGE_BYTES = 4_800_000


@dataclass(frozen=True)
class Setting:
    """What a page says of the files and runs around it."""

    links: Mapping[str, str]  # by their text
    notes: Sequence[str] = ()
    headline: Headline | None = None  # in place of the run's own
    run_id: str = ""  # in a site, links name their run, since its folder changes as it ages
    other_runs: Mapping[str, str] = field(default_factory=dict)  # each one's page, by its id
    newest_page: str = ""  # which knows where every run is


def render(results: Results) -> str:
    """The page that a run writes beside its other files."""
    links = {"results.json": "results.json"}
    measured = results.get("benchmarks") or results.get("sweeps")
    if "level" in results.get("run", {}) and not measured:  # the other commands do not use pytest
        links = {"pytest log": "pytest.html"} | links
    return render_page(results, Setting(links))


def render_page(results: Results, setting: Setting) -> str:
    causes = group_failures(results)
    digest = outcomes.digest(results)
    deviations = overview.deviation_uses(results)
    backends = results["backends"]
    values = {
        "results": results,
        "links": setting.links,
        "facts": _facts(results),
        "headline": setting.headline or overview.headline(results),
        "caveats": [*setting.notes, *overview.caveats(results)],
        "profile_notes": profiles.mixed_profiles_note(backends.items()),
        "counts": count_statuses(results),
        "strict": {
            name: outcomes.strict_passes(each.values()) for name, each in digest.outcomes.items()
        },
        "rules": {name: profiles.rules(backend) for name, backend in backends.items()},
        "causes": causes,
        "failures": sum(len(cause.rows) for cause in causes),
        "deviations": deviations,
        "model": model,
        "benchmarks": _benchmark_groups(results),
        "has_curves": any(row.get("curve") for row in results["results"]),
        "packed_matrix": packing.pack(_script_data(results, digest, deviations, setting)),
    }
    bare_page = render_template("report.html", details={}, **values)
    details = packing.details(results, room=MAX_PAGE_BYTES - len(bare_page.encode()))
    return render_template("report.html", details=details, **values)


def _facts(results: Results) -> list[str]:
    platform, run = results["platform"], results.get("run", {})
    machine = [platform.get("os", ""), platform.get("machine", ""), platform.get("cpu", "")]
    return [
        overview.scope(results),
        overview.date(results),
        duration(run["seconds"]) if "seconds" in run else "",
        *(fact for fact in machine if fact not in platform["label"]),
        f"suite {run['version']}" if "version" in run else "",
    ]


def _script_data(
    results: Results, digest: Digest, deviations: list[DeviationUse], setting: Setting
) -> dict[str, object]:
    backends = results["backends"]
    columns = [
        packing.Column(name, overview.kind(each), each.get("profile", ""), digest.outcomes[name])
        for name, each in backends.items()
    ]
    places = {case: index for index, case in enumerate(digest.cases)}
    return packing.matrix(digest.cases, columns) | {
        "absences": [
            (name, f"{name} is unavailable: {each.get('reason', 'no reason was given')}")
            for name, each in backends.items()
            if not each["available"]
        ],
        "reproOptions": shlex.join(repro_options(results.get("run", {}))),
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
        "runId": setting.run_id,
        "otherRuns": list(setting.other_runs.items()),
        "newestPage": setting.newest_page,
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
