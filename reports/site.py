"""A static site from many runs. One run is in memory at a time."""

from collections.abc import Sequence
from pathlib import Path

from conformance.results import Results
from conformance.session.output import to_json
from conformance.support.textfiles import write_text

from . import badges, compatibility, diff_text, history, overview, packing
from .diff import Diff, compare
from .history import Platform, Snapshot, Standing
from .page import render_page
from .reading import read_results
from .shards import RunFiles, merge
from .templating import render_template
from .text import file_names


def write_site(runs: Sequence[RunFiles], out: Path) -> list[Platform]:
    """Write the site for these runs, which are oldest first."""
    by_label: dict[str, list[RunFiles]] = {}
    for run in runs:
        by_label.setdefault(run.sources[0].label, []).append(run)
    slugs = file_names(by_label)
    platforms = [Platform(label, slugs[label]) for label in sorted(by_label, key=str.casefold)]
    for platform in platforms:
        _write_platform(platform, by_label[platform.label], out / platform.folder)

    caveats = history.mark_differences(platforms)
    backends = list(dict.fromkeys(name for each in platforms for name in each.backends))
    badge_names = _write_badges(platforms, backends, out / "badges")
    write_text(out / "compatibility.md", compatibility.render(platforms, backends, caveats))
    write_text(out / "matrix.html", _matrix_page(platforms, backends, caveats))
    front_page = render_template(
        "site.html",
        platforms=platforms,
        backends=backends,
        caveats=caveats,
        badge_names=badge_names,
        diff_text=diff_text,
    )
    write_text(out / "index.html", front_page)
    return platforms


def _write_platform(platform: Platform, files: list[RunFiles], folder: Path) -> None:
    measurements = [run for run in files if run.sources[0].only_measurements]
    runs = [run for run in files if not run.sources[0].only_measurements] or measurements[-1:]
    # With every input kept, the site can itself be an input to the next one.
    for number, run in enumerate(measurements, 1):
        text = to_json(read_results(run.sources[0].path))
        write_text(folder / f"measurements-{number}.json", text)
    previous = None
    for number, run in enumerate(runs, 1):
        results = merge([read_results(source.path) for source in run.sources], run.problems)
        newest = number == len(runs)
        changes = compare(previous, results) if previous else None
        snapshot = _record(platform, results, changes, "" if newest else f"run-{number}/")
        write_text(folder / snapshot.folder / "results.json", to_json(results))
        shown = _with_measurements(results, measurements) if newest else results
        write_text(folder / snapshot.folder / "index.html", _run_page(shown, newest))
        previous = _for_comparison(results)
        del results, shown  # before the next run is read
    page = render_template("history.html", platform=platform, diff_text=diff_text)
    write_text(folder / "history.html", page)


def _record(platform: Platform, results: Results, changes: Diff | None, folder: str) -> Snapshot:
    snapshot = Snapshot(
        results=history.outline(results),
        folder=folder,
        name=overview.date(results) or f"run {len(platform.runs) + 1}",
        headline=overview.headline(results),
        counts=overview.count_statuses(results),
        changes=changes,
    )
    platform.runs.append(snapshot)
    for name, outcomes in overview.outcomes(results).items():
        record = results["backends"][name]
        platform.backends[name] = Standing(snapshot, record, snapshot.counts[name], outcomes)
    return snapshot


def _for_comparison(results: Results) -> Results:
    """The results without the bulk that a comparison does not read."""
    for row in results["results"]:
        row.pop("curve", None)
    return history.outline(results) | {"results": results["results"]}


def _with_measurements(results: Results, measurements: Sequence[RunFiles]) -> Results:
    """The run, with the newest of each benchmark and sweep from its platform."""
    parts = [results, *(read_results(run.sources[0].path) for run in measurements)]
    benchmarks = {(b["name"], b["backend"]): b for p in parts for b in p.get("benchmarks", [])}
    sweeps = {
        (sweep["op"], sweep["backend"], *sweep.get("range", [])): sweep
        for part in parts
        for sweep in part.get("sweeps", [])
    }
    backends = results["backends"].copy()
    for part in reversed(parts):
        backends |= {name: each for name, each in part["backends"].items() if name not in backends}
    return results | {
        "backends": backends,
        "benchmarks": list(benchmarks.values()),
        "sweeps": list(sweeps.values()),
    }


def _run_page(results: Results, newest: bool) -> str:
    # pytest.html is not copied into a site: it would be a stranger's HTML on the owner's domain.
    up = "" if newest else "../"
    links = {
        "All platforms": f"{up}../../index.html",
        "History": f"{up}history.html",
        "results.json": "results.json",
    }
    return render_page(results, links, [] if newest else ["This platform has a newer run."])


def _write_badges(platforms: list[Platform], backends: list[str], folder: Path) -> dict[str, str]:
    names = file_names(backends)
    for backend, name in names.items():
        standings = {
            each.slug: each.backends[backend] for each in platforms if backend in each.backends
        }
        write_text(folder / f"{name}.svg", badges.render(backend, list(standings.values())))
        for slug, standing in standings.items():
            write_text(folder / slug / f"{name}.svg", badges.render(backend, [standing]))
    return names


def _matrix_page(platforms: list[Platform], backends: list[str], caveats: list[str]) -> str:
    columns = [
        packing.Column(
            backend,
            overview.kind(standing.record),
            standing.outcomes,
            platform=platform.label or platform.slug,
            report=f"{platform.folder}{standing.run.folder}index.html",
            marks=platform.marks(backend),
        )
        for backend in backends
        for platform in platforms
        if (standing := platform.backends.get(backend)) and set(standing.counts) - {"unavailable"}
    ]
    data = packing.matrix((case for column in columns for case in column.outcomes), columns)
    return render_template("matrix.html", caveats=caveats, packed_matrix=packing.pack(data))
