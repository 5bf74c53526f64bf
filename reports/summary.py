"""summary.md: a run in Markdown, short enough for a job summary or a pull request comment."""

from collections.abc import Iterator

from conformance.judging.causes import group_failures
from conformance.results import Results, Sweep

from . import overview
from .text import duration, figure, markdown, markdown_code, markdown_table, plural, repro_command

_MOST_LISTED = 25


def render(results: Results) -> str:
    about = [results["platform"]["label"], overview.scope(results), overview.date(results)]
    blocks = [
        f"## Backend conformance: {overview.headline(results).title.lower()}",
        " · ".join(markdown(fact) for fact in about if fact),
        *(f"> {markdown(caveat)}" for caveat in overview.caveats(results)),
        _backends(results),
        *_unavailable(results),
        _benchmarks(results),
        _sweeps(results),
        *_failures(results),
        *_stale(results),
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _backends(results: Results) -> str:
    counts = overview.count_statuses(results)
    statuses = overview.in_order(status for count in counts.values() for status in count)
    rows = (
        [
            markdown_code(name),
            markdown(overview.kind(backend)),
            *(f"{counts[name][status]:,}" if status in counts[name] else "" for status in statuses),
            markdown(backend.get("device", ""), 80),
        ]
        for name, backend in results["backends"].items()
    )
    return markdown_table(["Backend", "Kind", *map(markdown, statuses), "Device"], rows)


def _unavailable(results: Results) -> Iterator[str]:
    for name, backend in results["backends"].items():
        if not backend["available"]:
            reason = markdown(backend.get("reason", "no reason was given")).rstrip(".")
            remedy = f" Remedy: {markdown(backend['remedy'])}" if backend.get("remedy") else ""
            yield f"{markdown_code(name)} is unavailable: {reason}.{remedy}"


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
    case_files = results.get("run", {}).get("case_files", [])
    for cause in causes[:_MOST_LISTED]:
        modelled = "(modelled) " if cause.lead.get("modelled") else ""
        lines = [
            f"- {markdown_code(cause.backend)}: **{markdown(cause.headline)}**",
            modelled + markdown(overview.explanation(cause.lead), 400),
            markdown_code(repro_command(cause.lead["case"], cause.backend, case_files)),
        ]
        yield "<br>".join(line for line in lines if line)
    if len(causes) > _MOST_LISTED:
        yield f"And {plural(len(causes) - _MOST_LISTED, 'more cause')}, in index.html."


def _stale(results: Results) -> Iterator[str]:
    stale = [entry for entry in results.get("deviations", {}).values() if entry.get("stale")]
    if stale:
        yield "### Stale deviations"
        yield "These matched only cases that passed. A higher level or other cases may need them."
        yield "\n".join(
            f"- {markdown_code(entry['file'])}: {markdown(' '.join(entry['cases']), 120)} "
            f"({markdown(entry['reason'], 120)})"
            for entry in stale[:_MOST_LISTED]
        )
    if len(stale) > _MOST_LISTED:
        yield f"And {len(stale) - _MOST_LISTED:,} more, in index.html."
