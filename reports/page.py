"""index.html: one run's report, in one file that needs no network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from conformance.judging.causes import group_failures
from conformance.results import Benchmark, DeviationRecord, Results

from . import overview, packing
from .templating import render_template
from .text import duration

MAX_PAGE_BYTES = 4_800_000


@dataclass
class _DeviationUse:
    record: DeviationRecord
    uses: Counter[str] = field(default_factory=Counter)  # how many rows, by backend
    examples: dict[str, str] = field(default_factory=dict)  # a case, by backend


def render(results: Results) -> str:
    """The page that a run writes beside its other files."""
    links = {"results.json": "results.json"}
    if not results.get("benchmarks") and not results.get("sweeps"):  # those do not use pytest
        links = {"pytest log": "pytest.html"} | links
    return render_page(results, links)


def render_page(results: Results, links: Mapping[str, str], notes: Sequence[str] = ()) -> str:
    causes = group_failures(results)
    values = {
        "results": results,
        "links": links,
        "facts": _facts(results),
        "headline": overview.headline(results),
        "caveats": [*notes, *overview.caveats(results)],
        "counts": overview.count_statuses(results),
        "causes": causes,
        "failures": sum(len(cause.rows) for cause in causes),
        "deviations": _deviation_uses(results),
        "benchmarks": _benchmark_groups(results),
        "has_curves": any(row.get("curve") for row in results["results"]),
        "packed_matrix": packing.pack(_script_data(results)),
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


def _script_data(results: Results) -> dict[str, object]:
    outcomes = overview.outcomes(results)
    columns = [
        packing.Column(name, overview.kind(backend), outcomes[name], backend.get("profile", ""))
        for name, backend in results["backends"].items()
    ]
    return packing.matrix((row["case"] for row in results["results"]), columns) | {
        "caseFiles": results.get("run", {}).get("case_files", []),
        "deviations": results.get("deviations", {}),
        "sweeps": [
            {**sweep, "curve": packing.curve(sweep["curve"])} for sweep in results.get("sweeps", [])
        ],
    }


def _deviation_uses(results: Results) -> list[_DeviationUse]:
    """The entries in use, the most used first, and then those that are stale."""
    entries = {key: _DeviationUse(record) for key, record in results.get("deviations", {}).items()}
    for row in results["results"]:
        keys = {key for finding in row.get("findings", []) for key in finding.get("deviations", [])}
        for key in keys & entries.keys():
            entries[key].uses[row["backend"]] += 1
            entries[key].examples.setdefault(row["backend"], row["case"])
    shown = [entry for entry in entries.values() if entry.uses or entry.record.get("stale")]
    return sorted(shown, key=lambda entry: -entry.uses.total())


def _benchmark_groups(results: Results) -> dict[str, list[tuple[str, Benchmark]]]:
    """What is charted together: one workload on each backend, or in each of its variants."""
    groups: dict[str, list[tuple[str, Benchmark]]] = {}
    for benchmark in results.get("benchmarks", []):
        name, variant = benchmark["name"], ""
        if "total" in benchmark and "-" in name:  # as in program-cache-kept
            name, variant = name.rsplit("-", 1)
        groups.setdefault(name, []).append((variant, benchmark))
    return groups
