"""summary.md: a run in Markdown, short enough for a job summary or a pull request comment."""

from collections.abc import Iterator

from conformance.causes import group_failures
from conformance.results import UNCHECKED, Results, Status, Sweep, coverage, in_order, repro_command
from conformance.support.text import counted

from . import arithmetic, model, outcomes, overview, profiles, selection
from .migration import migrate
from .overview import DeviationUse
from .text import (
    duration,
    figure,
    listed,
    markdown,
    markdown_code,
    markdown_command,
    markdown_table,
)

_MOST_LISTED = 25
_MOST_REASONS = 3  # for each backend


def render(results: Results) -> str:
    results = migrate(results)
    about = [results["platform"]["label"], selection.scope(results), overview.date(results)]
    headline = overview.run_headline(results)
    blocks = [
        f"## Backend conformance: {markdown(headline.title.lower())}",
        markdown(headline.detail, 2000),
        " · ".join(markdown(fact) for fact in about if fact),
        *(f"> {markdown(caveat, 600)}" for caveat in overview.caveats(results)),
        *(f"> {markdown(sentence, 600)}" for sentence in arithmetic.explanations(results)),
        *(model.markdown_blocks(results["model"]) if "model" in results else ()),
        *_backends(results),
        *_unavailable(results),
        _benchmarks(results),
        _sweeps(results),
        *_failures(results),
        *_not_checked(results),
        *_deviations(results),
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _backends(results: Results) -> Iterator[str]:
    table = outcomes.reduce_run(results).outcomes
    counts, covered = overview.status_counts(results), coverage(results)
    statuses = in_order(status for count in counts.values() for status in count)
    rows = (
        [
            markdown_code(name),
            markdown(overview.kind(backend)),
            overview.checked(covered[name]) if backend["available"] and counts[name] else "",
            *(f"{counts[name][status]:,}" if status in counts[name] else "" for status in statuses),
            markdown(profiles.held_to(backend.get("profile", ""), table[name].values()), 80),
            markdown(backend.get("device", ""), 80),
        ]
        for name, backend in results["backends"].items()
    )
    header = ["Backend", "Kind", "Checked", *map(markdown, statuses), "Profile", "Device"]
    yield markdown_table(header, rows)
    for status in (UNCHECKED, Status.UNJUDGED):
        if status in statuses:
            yield f"`{status}`: {overview.MEANINGS[status]}"
    if statistical := sum(bool(row.get("statistical")) for row in results["results"]):
        meaning = overview.MEANINGS["statistical"]
        yield f"`statistical` ({counted(statistical, 'result')}): {meaning}"
    for name, backend in results["backends"].items():
        if notes := backend.get("notes"):
            yield f"{markdown_code(name)}: {markdown(' '.join(notes), 600)}"


def _unavailable(results: Results) -> Iterator[str]:
    for name, backend in results["backends"].items():
        if not backend["available"]:
            reason = markdown(backend.get("reason", "no reason was given")).rstrip(".")
            remedy = f" Remedy: {markdown(backend['remedy'])}" if backend.get("remedy") else ""
            yield f"{markdown_code(name)} is unavailable: {reason}.{remedy}"


def _not_checked(results: Results) -> Iterator[str]:
    rows = [
        [markdown_code(name), f"{count:,}", markdown(reason)]
        for name, covered in coverage(results).items()
        if results["backends"][name]["available"]
        for count, reason in overview.not_checked(covered, _MOST_REASONS)
    ]
    if rows:
        yield "### Claimed, but not checked"
        yield markdown_table(["Backend", "Count", "Reason"], rows)


def _benchmarks(results: Results) -> str:
    rows = [
        [
            markdown(each["name"]),
            markdown_code(each["backend"]),
            markdown(each["status"]),
            duration(each["median"]) if "median" in each else "",
            f"{figure(each['throughput'])} {markdown(each.get('unit', ''))}"
            if "throughput" in each
            else "",
        ]
        for each in results.get("benchmarks", [])
    ]
    header = ["Benchmark", "Backend", "Status", "Median", "Throughput"]
    return markdown_table(header, rows) if rows else ""


def _sweeps(results: Results) -> str:
    rows = [
        [
            markdown(each["op"]),
            markdown_code(each["backend"]),
            markdown(each["status"]) + ("" if each["complete"] else ", incomplete"),
            markdown(overview.swept(each)),
            f"{each['values']:,}",
            f"{each['wrong']:,}",
            _largest_error(each),
        ]
        for each in results.get("sweeps", [])
    ]
    header = ["Sweep", "Backend", "Status", "Inputs", "Compared", "Wrong", "Largest finite error"]
    return markdown_table(header, rows) if rows else ""


def _largest_error(sweep: Sweep) -> str:
    if (error := sweep.get("max_ulp")) is None:
        return ""
    return f"{figure(error)} ULP" + (" (modelled)" if sweep.get("modelled") else "")


def _failures(results: Results) -> Iterator[str]:
    causes = group_failures(results)
    if causes:
        yield "### New failures, by likely cause"
    for cause in causes[:_MOST_LISTED]:
        marks = "".join(f"({markdown(mark)}) " for mark in overview.row_marks(cause.lead))
        lines = [
            f"- {markdown_code(cause.backend)}: **{markdown(cause.headline, 400)}**",
            f"Also failing: {markdown(', '.join(cause.more_ops), 4000)}" if cause.more_ops else "",
            marks + markdown(outcomes.explanation(cause.lead), 400),
            overview.largest_error_note(cause.lead),
            markdown_command(repro_command(cause.lead, results.get("run", {}))),
        ]
        yield "<br>".join(line for line in lines if line)
    if len(causes) > _MOST_LISTED:
        yield f"And {counted(len(causes) - _MOST_LISTED, 'more cause')}, in index.html."


def _deviations(results: Results) -> Iterator[str]:
    """Those that need attention."""
    deviations = overview.deviation_uses(results)
    if entries := [each for each in deviations if each.excuses_anything]:
        yield "### Deviations that would excuse anything"
        yield "No answer could fail these, so the cases that rest on them count as unchecked."
        yield from _entries(entries)
    if entries := [each for each in deviations if each.record.get("stale")]:
        yield "### Stale deviations"
        yield "These matched only cases that passed. A higher level or other cases may need them."
        yield from _entries(entries)
    if records := [each.record for each in deviations if "unmatched" in each.record]:
        yield "### Deviations that name cases which do not exist"
        yield "\n".join(
            f"- {markdown_code(each['file'])}: {markdown(', '.join(each['unmatched']))}"
            for each in records[:_MOST_LISTED]
        )


def _entries(entries: list[DeviationUse]) -> Iterator[str]:
    def line(entry: DeviationUse) -> str:
        uses = (f"{len(cases):,} on {name}" for name, cases in entry.cases.items())
        return (
            f"- {markdown_code(entry.record['file'])}: {markdown(entry.selects, 120)} "
            f"({markdown(entry.record['reason'], 240)})"
            + (f". It excuses {markdown(listed(uses, 6))}." if entry.cases else "")
        )

    yield "\n".join(map(line, entries[: 2 * _MOST_LISTED]))
    if len(entries) > 2 * _MOST_LISTED:
        yield f"And {len(entries) - 2 * _MOST_LISTED:,} more, in index.html."
