"""A static site from many runs. One run is in memory at a time."""

from collections.abc import Sequence
from pathlib import Path

from conformance.results import BackendRecord, Results, to_json
from conformance.support.textfiles import write_text

from . import badges, compatibility, diff_text, marks, overview, packing, profiles
from .history import Platform, Snapshot
from .page import Setting, render_page
from .reading import read_results
from .shards import RunFiles, fingerprint, merge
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

    caveats = marks.mark_differences(platforms)
    caveats += profiles.mixed_profiles_note(
        (name, standing.record) for each in platforms for name, standing in each.backends.items()
    )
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
        featured=_featured(platforms, backends),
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
    for number, run in enumerate(runs, 1):
        results = merge([read_results(source.path) for source in run.sources], run.problems)
        newest = number == len(runs)
        run_id = fingerprint(results)[:10]
        snapshot = platform.add(results, run_id, "" if newest else f"run-{number}/")
        write_text(folder / snapshot.folder / "results.json", to_json(results))
        shown = _with_measurements(results, measurements) if newest else results
        page = render_page(shown, _setting(platform, snapshot))
        write_text(folder / snapshot.folder / "index.html", page)
        del results, shown  # before the next run is read
    page = render_template("history.html", platform=platform, diff_text=diff_text)
    write_text(folder / "history.html", page)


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


def _setting(platform: Platform, run: Snapshot) -> Setting:
    # pytest.html is not copied into a site: it would be a stranger's HTML on the owner's domain.
    up = "../" if run.folder else ""
    links = {
        "All platforms": f"{up}../../index.html",
        "History": f"{up}history.html#{run.id}",
        "results.json": "results.json",
    }
    if run.folder:
        notes = ["This platform has a newer run."]
        return Setting(links, notes, run.headline, run.id, newest_page="../index.html")
    others = {each.id: f"{each.folder}index.html" for each in platform.runs if each is not run}
    return Setting(links, (), run.headline, run.id, other_runs=others)


def _featured(platforms: list[Platform], backends: list[str]) -> list[tuple[str, BackendRecord]]:
    """A column for each backend, or for each of its platforms if its features differ there."""
    columns = []
    for name in backends:
        records = {
            each.label: standing.record
            for each in platforms
            if (standing := each.backends.get(name)) and "features" in standing.record
        }
        if len({frozenset(record["features"]) for record in records.values()}) == 1:
            columns.append((name, next(iter(records.values()))))
        else:
            columns += ((f"{name} on {label}", record) for label, record in records.items())
    return columns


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
    columns, absences = [], []
    for backend in backends:
        for platform in platforms:
            standing = platform.backends.get(backend)
            if standing and standing.present:
                columns.append(_column(platform, backend))
            elif standing:
                state = "has no cases" if standing.record["available"] else "is unavailable"
                reason = standing.record.get("reason", "no reason was given")
                absences.append((backend, f"{backend} {state} on {platform.label}: {reason}"))
    data = packing.matrix((case for column in columns for case in column.outcomes), columns)
    packed = packing.pack(data | {"absences": absences})
    return render_template("matrix.html", caveats=caveats, packed_matrix=packed)


def _column(platform: Platform, backend: str) -> packing.Column:
    standing = platform.backends[backend]
    places = {run: place for place, run in enumerate(standing.runs)}
    return packing.Column(
        backend,
        overview.kind(standing.record),
        standing.record.get("profile", ""),
        standing.outcomes,
        platform=platform.label or platform.slug,
        marks=platform.marks(backend),
        reports=[f"{platform.folder}{run.folder}index.html#run={run.id}" for run in standing.runs],
        sources={case: places[run] for case, run in standing.earlier.items()},
    )
