"""A static site from many runs. One run is in memory at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from conformance.results import Arithmetic, BackendRecord, Results, Status, to_json
from conformance.support.text import counted
from conformance.support.textfiles import write_text

from . import arithmetic, badges, compatibility, overview, packing, profiles
from .history import Platform, mark_differences
from .migration import migrate
from .page import Surroundings, render_page
from .reading import read_stored
from .selection import CATALOGUE
from .shards import RunFiles, fingerprint, merge
from .standing import SiteRun
from .templating import render_template
from .text import file_names


def write_site(runs: Sequence[RunFiles], out: Path, slugs: Mapping[str, str]) -> list[Platform]:
    """`runs` are oldest first. `slugs` has the folder of each label that has one already."""
    by_label: dict[str, list[RunFiles]] = {}
    for run in runs:
        by_label.setdefault(run.sources[0].label, []).append(run)
    slugs = file_names(by_label, slugs)
    platforms = [Platform(label, slugs[label]) for label in sorted(by_label, key=str.casefold)]
    for platform in platforms:
        _write_platform(platform, by_label[platform.label], out / platform.folder)

    catalogues = [platform.catalogue for platform in platforms if platform.catalogue.runs]
    caveats = mark_differences(catalogues)
    caveats += profiles.mixed_profiles_note(
        (name, standing.record) for each in catalogues for name, standing in each.backends.items()
    )
    backends = list(dict.fromkeys(name for each in platforms for name in each.backends))
    oldest_first = sorted((run for each in platforms for run in each.runs), key=lambda r: r.name)
    badge_names = file_names(name for run in oldest_first for name in run.header["backends"])
    _write_badges(platforms, badge_names, out / "badges")
    write_text(out / "compatibility.md", compatibility.render(platforms, backends, caveats))
    write_text(out / "matrix.html", _matrix_page(platforms, backends, caveats))
    if measured := arithmetic.table(_measured_arithmetic(platforms)):
        write_text(out / "arithmetic.html", render_template("arithmetic.html", table=measured))
    front_page = render_template(
        "site.html",
        platforms=platforms,
        backends=sorted(backends, key=lambda name: not _is_at_fault(name, platforms)),
        caveats=caveats,
        badge_names=badge_names,
        featured=_feature_columns(platforms, backends),
        has_arithmetic=bool(measured),
    )
    write_text(out / "index.html", front_page)
    return platforms


def _is_at_fault(backend: str, platforms: list[Platform]) -> bool:
    standings = (series.backends.get(backend) for each in platforms for series in each.series)
    return any(standing and standing.runs_at_fault() for standing in standings)


def _write_platform(platform: Platform, files: list[RunFiles], folder: Path) -> None:
    measurements = [run for run in files if run.sources[0].only_measurements]
    runs = [run for run in files if not run.sources[0].only_measurements] or measurements[-1:]
    # With every input kept, the site can itself be an input to the next one.
    for number, run in enumerate(measurements, 1):
        text = to_json(read_stored(run.sources[0].path))
        write_text(folder / f"measurements-{number}.json", text)
    # The platform's own page is the newest run of the catalogue. It is written last, when it can
    # say what stands in the other runs.
    numbered = sorted(enumerate(runs, 1), key=lambda pair: pair[1].sources[0].subject == CATALOGUE)
    for number, run in numbered:
        is_front = run is numbered[-1][1]
        stored = merge([read_stored(source.path) for source in run.sources], run.problems)
        results = migrate(stored)
        added = platform.add(results, fingerprint(stored)[:10], f"run-{number}/" * (not is_front))
        write_text(folder / added.folder / "results.json", to_json(stored))
        if is_front:
            results = _with_measurements(results, measurements)
        page = render_page(results, _surroundings(platform, added, is_newest=_is_newest(run, runs)))
        write_text(folder / added.folder / "index.html", page)
        if added.changes:
            page = render_template("run-changes.html", platform=platform, run=added)
            write_text(folder / added.folder / "changes.html", page)
        del stored, results  # before the next run is read
    page = render_template("history.html", platform=platform)
    write_text(folder / "history.html", page)


def _is_newest(run: RunFiles, runs: Sequence[RunFiles]) -> bool:
    """Among the runs of its subject."""
    return run is [each for each in runs if each.sources[0].subject == run.sources[0].subject][-1]


def _with_measurements(results: Results, measurements: Sequence[RunFiles]) -> Results:
    """The run, with the newest of each benchmark and sweep from its platform."""
    parts = [results, *(migrate(read_stored(run.sources[0].path)) for run in measurements)]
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


def _surroundings(platform: Platform, run: SiteRun, is_newest: bool) -> Surroundings:
    # pytest.html is not copied into a site: it would be a stranger's HTML on the owner's domain.
    up = "../" if run.folder else ""
    links = {
        "All platforms": f"{up}../../index.html",
        "History": f"{up}history.html#{run.id}",
        "results.json": "results.json",
    }
    notes = {} if is_newest else {"This platform has a newer run.": f"{up}history.html"}
    alarms = []
    if regressions := run.changes.regressions if run.changes else []:
        alarms.append(counted(len(regressions), "regression"))
        notes[f"This run has {alarms[0]}."] = "changes.html"
    if not run.folder:  # badges lead here, so it must not look better than the platform is
        for series in platform.series:
            for other, count in series.runs_at_fault().items():
                if other is not run:
                    alarms.append("Other runs fail")
                    cases = f"{counted(count, 'result')} from {other.name}"
                    notes[f"Still failing in {platform.title(series)}: {cases}."] = other.link
    headline = run.headline
    if alarms and headline.status != Status.FAIL:
        own = f"This run alone: {headline.title.lower()}. {headline.detail}"
        headline = replace(headline, status=Status.FAIL, title=alarms[0], detail=own)
    if run.folder:
        return Surroundings(links, notes, headline, run.id, front_page="../index.html")
    others = {each.id: f"{each.folder}index.html" for each in platform.runs if each is not run}
    return Surroundings(links, notes, headline, run.id, other_runs=others)


def _feature_columns(
    platforms: list[Platform], backends: list[str]
) -> list[tuple[str, BackendRecord]]:
    """A column for each backend, or for each of its platforms if its features differ there."""
    columns = []
    for name in backends:
        records = {
            each.label: standing.record
            for each in platforms
            if (standing := each.catalogue.backends.get(name)) and standing.record["available"]
        }
        if len({frozenset(record.get("features", ())) for record in records.values()}) == 1:
            columns.append((name, next(iter(records.values()))))
        else:
            columns += ((f"{name} on {label}", record) for label, record in records.items())
    return columns


def _measured_arithmetic(platforms: list[Platform]) -> Iterator[tuple[str, list[Arithmetic]]]:
    for platform in platforms:
        for name in platform.backends:
            # The catalogue's series comes last, so that its measurements win.
            standings = [s.backends[name] for s in reversed(platform.series) if name in s.backends]
            runs = (run for standing in standings for run in reversed(standing.runs))
            title = f"{name} on {platform.label}" if len(platforms) > 1 else name
            yield title, arithmetic.newest(run.header["backends"][name] for run in runs)


def _write_badges(platforms: list[Platform], names: Mapping[str, str], folder: Path) -> None:
    for backend, name in names.items():
        found = [each for each in platforms if backend in each.backends]
        write_text(folder / f"{name}.svg", badges.render(backend, found))
        for platform in found:
            write_text(folder / platform.slug / f"{name}.svg", badges.render(backend, [platform]))


def _matrix_page(platforms: list[Platform], backends: list[str], caveats: list[str]) -> str:
    columns, absences = [], []
    for backend in backends:
        for platform in platforms:
            standing = platform.catalogue.backends.get(backend)
            if standing and standing.present and standing.outcomes:
                columns.append(_column(platform, backend))
            elif standing:
                state = "has no cases" if standing.present else "is unavailable"
                reason = standing.record.get("reason", "no reason was given")
                absences.append((backend, f"{backend} {state} on {platform.label}: {reason}"))
    data = packing.matrix((case for column in columns for case in column.outcomes), columns)
    packed = packing.pack(data | {"absences": absences})
    return render_template("matrix.html", caveats=caveats, packed_matrix=packed)


def _column(platform: Platform, backend: str) -> packing.Column:
    standing = platform.catalogue.backends[backend]
    places = {run: place for place, run in enumerate(standing.runs)}
    return packing.Column(
        backend,
        overview.kind(standing.record),
        standing.profile,
        standing.outcomes,
        platform=platform.label or platform.slug,
        marks=platform.catalogue.marks(backend),
        reports=[platform.folder + run.link for run in standing.runs],
        sources={case: places[run] for case, run in standing.earlier.items()},
    )
