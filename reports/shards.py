"""From files to runs: which files are shards of one run, and what they add up to."""

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from conformance.results import BackendRecord, DeviationRecord, Results
from conformance.support.errors import UsageError

from . import arithmetic, overview
from .migration import migrate
from .outcomes import deviation_keys
from .reading import read_all
from .selection import Subject, subject
from .text import short_line

# A results file does not name its run, so shards are matched by their settings and by time.
_LONGEST_GAP = timedelta(hours=12)
_NO_TIME = datetime.min.replace(tzinfo=UTC)
_SELECTION = ("level", "patterns", "small", "case_files", "filters", "seed")
_SETTINGS = ("version", "catalogue", *_SELECTION, "deviations", "profile", "options")


@dataclass(frozen=True)
class Source:
    """What tells which run a file belongs to. It is small enough to keep for every file."""

    path: Path
    label: str
    started: datetime
    shard: tuple[int, int] | None
    settings: str  # the same for all shards of a run
    fingerprint: str  # the same for copies of a file
    subject: Subject
    rows: int
    only_measurements: bool  # it is from `bench` or `sweep`


@dataclass
class RunFiles:
    sources: list[Source]
    problems: list[str] = field(default_factory=list)

    @property
    def started(self) -> datetime:
        return min(source.started for source in self.sources)

    @property
    def rows(self) -> int:
        return sum(source.rows for source in self.sources)

    @property
    def identity(self) -> tuple[str, str, datetime]:
        return self.sources[0].label, self.sources[0].settings, self.started


def describe(path: Path, stored: Results) -> Source:
    run, results = stored.get("run", {}), migrate(stored)
    index, count = run.get("shard") or (0, 0)
    settings = [sorted(results["backends"]), subject(results), *map(run.get, _SETTINGS)]
    return Source(
        path=path,
        label=results["platform"]["label"],
        started=overview.started(results) or _NO_TIME,
        shard=(index, count) if count else None,
        settings=json.dumps(settings),
        fingerprint=fingerprint(stored),
        subject=subject(results),
        rows=len(results["results"]),
        only_measurements=results["run"]["kind"] in ("bench", "sweep"),
    )


def fingerprint(results: Results) -> str:
    """Of results as they are stored. Links into a site hold it, so it must never change."""
    rows = [(r["backend"], r["case"], r["status"], r.get("max_ulp")) for r in results["results"]]
    measurements = [*results.get("benchmarks", []), *results.get("sweeps", [])]
    content = [results.get("run", {}), results["complete"], results["backends"], rows, measurements]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def group(sources: Iterable[Source]) -> list[RunFiles]:
    """The runs, oldest first. Runs that give no time stay in the order given."""
    wholes: dict[tuple[str, Subject, str], Source] = {}
    shards: dict[tuple[str, str, int], list[Source]] = {}
    for source in sorted(sources, key=lambda source: source.started):
        if source.shard:
            shards.setdefault((source.label, source.settings, source.shard[1]), []).append(source)
        else:
            wholes.setdefault((source.label, source.subject, source.fingerprint), source)
    runs = [
        run
        for similar in shards.values()
        for close in _split_at_gaps(similar)
        for run in _sharded_runs(close)
    ]
    # An earlier site may hold a run that was merged from these very shards. The fuller one stays.
    runs += (RunFiles([source]) for source in wholes.values())
    merged = {run.identity for run in runs if run.sources[0].shard and run.started != _NO_TIME}
    fullest = {run.identity: run for run in sorted(runs, key=lambda run: run.rows)}
    runs = [run for run in runs if run.identity not in merged or run is fullest[run.identity]]
    return sorted(runs, key=lambda run: run.started)


def newest(runs: list[RunFiles], count: int | None) -> list[RunFiles]:
    """Only the last `count` of each platform's runs of each subject."""
    seen: Counter[tuple[str, Subject]] = Counter()
    kept = []
    for run in reversed(runs):
        series = run.sources[0].label, run.sources[0].subject
        seen[series] += 1
        if count is None or seen[series] <= count:
            kept.append(run)
    return kept[::-1]


def _split_at_gaps(sources: list[Source]) -> Iterator[list[Source]]:
    close = sources[:1]
    for earlier, later in itertools.pairwise(sources):
        if later.started - earlier.started > _LONGEST_GAP:
            yield close
            close = []
        close.append(later)
    yield close


def _sharded_runs(sources: list[Source]) -> list[RunFiles]:
    by_shard: dict[tuple[int, int], list[Source]] = {}
    for source in sources:
        assert source.shard
        by_shard.setdefault(source.shard, []).append(source)
    by_shard = dict(sorted(by_shard.items()))
    count = next(iter(by_shard))[1]
    copies = {len(each) for each in by_shard.values()}
    distinct = len({source.fingerprint for source in sources}) == len(sources)
    if len(by_shard) == count and len(copies) == 1 and distinct:  # one or more whole runs
        return [RunFiles(list(each)) for each in zip(*by_shard.values(), strict=True)]

    problems = [
        f"Shard {index}/{count} is repeated, in {len(each)} files; the newest is used."
        for (index, _), each in by_shard.items()
        if len(each) > 1
    ]
    missing = (index for index in range(1, count + 1) if (index, count) not in by_shard)
    names = [f"{index}/{count}" for index in itertools.islice(missing, 20)]
    if more := count - len(by_shard) - len(names):
        names.append(f"and {more:,} more")
    if len(names) == 1:
        problems.append(f"Shard {names[0]} is missing.")
    elif names:
        problems.append(f"Shards {', '.join(names)} are missing.")
    return [RunFiles([each[-1] for each in by_shard.values()], problems)]


def read_one_run(path: Path) -> Results:
    """The results in a file, or in a folder that holds one run, whole or in shards."""
    return migrate(_stored_run(path))


def _stored_run(path: Path) -> Results:
    files = dict(read_all(path))
    first = next(iter(files.values()))
    if len(files) == 1 and (path in files or "shard" not in first.get("run", {})):
        return first
    sources = [describe(file, results) for file, results in files.items()]
    runs = group([source for source in sources if not source.only_measurements] or sources)
    if len(runs) == 1:
        return merge([files[source.path] for source in runs[0].sources], runs[0].problems)
    if path / "results.json" in files:
        return files[path / "results.json"]
    names = short_line(", ".join(str(run.sources[0].path) for run in runs))
    raise UsageError(f"{path} holds {len(runs)} runs, so name one of them: {names}")


def merge(parts: Sequence[Results], problems: Sequence[str] = ()) -> Results:
    """The results that one run of all these shards' cases would have given."""
    first = parts[0]
    shard = first.get("run", {}).get("shard")
    if not shard:
        return first
    merged = first.copy()
    for part in parts:
        merged = part | merged  # keys that only a later shard has
    merged["complete"] = len(parts) == shard[1] and all(part["complete"] for part in parts)
    merged["backends"] = {
        name: _merge_backend([part["backends"][name] for part in parts])
        for name in first["backends"]
    }
    place = {name: index for index, name in enumerate(merged["backends"])}
    cases = {key: case.copy() for part in parts for key, case in part.get("cases", {}).items()}
    positions = {key: case.pop("position", 0) for key, case in cases.items()}
    rows = {
        (positions.get(row["case"], 0), row["case"], place[row["backend"]]): row
        for part in parts
        for row in part["results"]
    }
    merged["results"] = [rows[key] for key in sorted(rows)]
    problems = [*problems, *_mismatches(parts)]
    if shared := sum(len(part["results"]) for part in parts) - len(rows):
        problems.append(f"{shared:,} results are in more than one shard; the last is used.")
    if "cases" in merged:
        merged["cases"] = {key: cases[key] for key in sorted(cases, key=positions.__getitem__)}
    if "listings" in merged:
        texts = {key: text for part in parts for key, text in part.get("listings", {}).items()}
        merged["listings"] = dict(sorted(texts.items()))
    if "deviations" in merged:
        merged["deviations"] = _merge_deviations(parts, merged)

    run = first["run"]
    for part in parts:
        run = part["run"] | run  # keys that only a later shard has, such as why it stopped
    merged["run"] = run
    del run["shard"]
    if times := [(moment, part) for part in parts if (moment := overview.started(part))]:
        run["started"] = min(times, key=lambda pair: pair[0])[1]["run"]["started"]
    if "seconds" in run:
        run["seconds"] = round(sum(part["run"].get("seconds", 0) for part in parts), 3)
    if problems:
        run["shard_problems"] = problems
    return merged


def _merge_backend(records: Sequence[BackendRecord]) -> BackendRecord:
    merged = max(records, key=lambda record: record["available"]).copy()
    if omitted := sum((Counter(each.get("omitted_rows", {})) for each in records), Counter[str]()):
        merged["omitted_rows"] = dict(omitted)
    if measured := arithmetic.newest(records):
        merged["arithmetic"] = measured
    if lost := {what: why for each in records for what, why in each.get("lost", {}).items()}:
        merged["lost"] = lost
    if any("counters" in record for record in records):
        counters: Counter[str] = Counter()
        for record in records:
            counters.update(record.get("counters", {}))
        members: dict[str, set[str]] = {}
        for record in records:
            for name, things in record.get("members", {}).items():
                members.setdefault(name, set()).update(things)
        distinct = {name: len(things) for name, things in members.items()}
        merged["counters"] = dict(sorted({**counters, **distinct}.items()))
        if members:
            merged["members"] = {name: sorted(members[name]) for name in sorted(members)}
    return merged


def _merge_deviations(parts: Sequence[Results], merged: Results) -> dict[str, DeviationRecord]:
    """The entries in use, and those that are stale in every shard where they matched a case."""
    used = {key for row in merged["results"] for key in deviation_keys(row)}
    entries: dict[str, DeviationRecord] = {}
    for part in parts:
        for key, record in part.get("deviations", {}).items():
            if key not in entries or not record.get("stale"):
                entries[key] = record
    return {
        key: each
        for key, each in sorted(entries.items())
        if key in used or overview.needs_attention(each)
    }


def _mismatches(parts: Sequence[Results]) -> Iterator[str]:
    """Shards that share a label are merged, but a reader is told if their machines differed."""
    for name in parts[0]["backends"]:
        for key in ("available", "kind", "device", "driver", "compiler", "profile"):
            values = dict.fromkeys(str(part["backends"][name].get(key)) for part in parts)
            if len(values) > 1:
                yield f'The shards differ in "{key}" for {name}: {"; ".join(values)}.'
                break
