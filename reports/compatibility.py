"""compatibility.md: tables of verified results, to paste into a README.

It is pure ASCII, because a static host sends no charset with a Markdown file.
"""

from collections.abc import Iterator, Sequence

from conformance.results import FAILURES, UNCHECKED, Status

from . import outcomes, overview, profiles
from .history import Platform, Standing
from .outcomes import Outcome
from .overview import Counts
from .text import markdown, markdown_code, markdown_table, plural

# These name each case after a chain, a seed or a node, so their "ops" would fill the table.
_ONE_ROW_FAMILIES = ("fused", "fuzz", "model")
_MOST_FAULTS = 10  # for each backend

_KEY = (
    "Only `pass` means that values were compared and right, within the bounds of the profile "
    "named. `known` is a fault that a recorded deviation explains, and new failures are in bold. "
    "Only `hardware` results say anything about a device."
)


def render(platforms: Sequence[Platform], backends: Sequence[str], caveats: Sequence[str]) -> str:
    rows = ([_platform(each), *(_standing(each, name) for name in backends)] for each in platforms)
    blocks = [markdown_table(["Platform", *map(markdown_code, backends)], rows), _KEY]
    shown = {status for p in platforms for each in p.backends.values() for status in each.counts}
    blocks += (
        f"`{status}`: {overview.MEANINGS[status]}"
        for status in (UNCHECKED, Status.UNJUDGED)
        if status in shown
    )
    blocks += (f"> {markdown(caveat, 400)}" for caveat in caveats)
    for platform in platforms:
        title = f"**{markdown(platform.label) or '?'}**, {markdown(platform.newest.name)}"
        for summary, body in (("Each op", _by_op(platform)), ("Reasons", _reasons(platform))):
            if body:
                blocks.append(f"<details><summary>{summary}</summary>\n\n{title}\n\n{body}")
                blocks.append("</details>")
    return ("\n\n".join(blocks) + "\n").encode("ascii", "xmlcharrefreplace").decode()


def _platform(platform: Platform) -> str:
    run = platform.newest
    notes = dict.fromkeys(filter(None, [run.name, run.scope, *run.marks]))
    return "<br>".join(markdown(text) for text in [platform.label, *notes])


def _standing(platform: Platform, backend: str) -> str:
    standing = platform.backends.get(backend)
    if standing is None:
        return "not in run"
    if not standing.present:
        return "no cases" if standing.record["available"] else "unavailable"
    notes = [
        overview.kind(standing.record),
        profiles.held_to(standing.record, standing.outcomes.values()),
        plural(standing.regressions, "regression") if standing.regressions else "",
    ]
    if standing.runs != [platform.newest]:
        notes += platform.marks(backend)
    return "<br>".join([_cell(standing.counts), *(markdown(note) for note in notes if note)])


def _cell(counts: Counts) -> str:
    if list(counts) in ([Status.UNAVAILABLE], [Status.UNSUPPORTED]):
        return next(iter(counts))
    parts = {status: f"{count:,} {markdown(status)}" for status, count in counts.items()}
    return ", ".join(
        f"**{text}**" if status in FAILURES else text for status, text in parts.items()
    )


def _by_op(platform: Platform) -> str:
    present = {name: each for name, each in platform.backends.items() if each.present}
    ops: dict[str, dict[str, list[Outcome]]] = {}
    for name, standing in present.items():
        for case, outcome in standing.outcomes.items():
            family = case.partition("/")[0]
            op = family if family in _ONE_ROW_FAMILIES else outcomes.op_of(case)
            ops.setdefault(op, {}).setdefault(name, []).append(outcome)
    rows = (
        [
            markdown_code(op),
            *(_cell(outcomes.count(found.get(name, []))) or "not in run" for name in present),
        ]
        for op, found in ops.items()
    )
    header = ["Op", *(_column(name, standing) for name, standing in present.items())]
    return markdown_table(header, rows) if ops else ""


def _column(name: str, standing: Standing) -> str:
    about = filter(None, [overview.kind(standing.record), standing.record.get("profile")])
    return f"{markdown_code(name)}<br>{markdown(', '.join(about))}"


def _reasons(platform: Platform) -> str:
    rows = [
        [markdown_code(name), results, markdown(reason, 400)]
        for name, standing in platform.backends.items()
        for results, reason in _reasons_of(standing)
    ]
    return markdown_table(["Backend", "Results", "Reason"], rows) if rows else ""


def _reasons_of(standing: Standing) -> Iterator[tuple[str, str]]:
    """Why the backend is absent, or the deviations that explain the most of its results."""
    if not standing.record["available"]:
        yield "unavailable", standing.record.get("reason", "no reason was given")
    for record, count in sorted(standing.faults, key=lambda fault: -fault[1])[:_MOST_FAULTS]:
        status = UNCHECKED if record.get("excuses_anything") else Status.KNOWN
        yield f"{count:,} {status}", record["reason"]
    if (more := len(standing.faults) - _MOST_FAULTS) > 0:
        yield "others", f"{plural(more, 'more deviation')}, in the platform's report"
