"""compatibility.md: tables of verified results, to paste into a README.

It is pure ASCII, because a static host sends no charset with a Markdown file.
"""

from collections.abc import Iterator, Sequence

from conformance.results import FAILURES, UNCHECKED, Status
from conformance.support.text import counted

from . import outcomes, overview, profiles
from .history import Platform, Series
from .outcomes import Outcome
from .overview import Counts
from .standing import Standing
from .text import markdown, markdown_code, markdown_table

# These name each case after a chain, a seed or a node, so their "ops" would fill the table.
_ONE_ROW_FAMILIES = ("fused", "fuzz", "model")
_MOST_FAULTS = 10  # for each backend

_KEY = (
    "Only `pass` means that values were compared and right, within the bounds of the profile "
    "named. `known` is a fault that a recorded deviation explains, and new failures are in bold. "
    "Only `hardware` results say anything about a device."
)


def render(platforms: Sequence[Platform], backends: Sequence[str], caveats: Sequence[str]) -> str:
    rows = (
        [_heading(platform, series), *(_standing(series, name) for name in backends)]
        for platform in platforms
        for series in platform.series
    )
    blocks = [markdown_table(["Platform", *map(markdown_code, backends)], rows), _KEY]
    standings = (each for p in platforms for s in p.series for each in s.backends.values())
    shown = {status for standing in standings for status in standing.counts}
    blocks += (
        f"`{status}`: {overview.MEANINGS[status]}"
        for status in (UNCHECKED, Status.UNJUDGED)
        if status in shown
    )
    blocks += (f"> {markdown(caveat, 400)}" for caveat in caveats)
    for platform in (each for each in platforms if each.catalogue.runs):
        title = f"**{markdown(platform.label) or '?'}**, {markdown(platform.catalogue.newest.name)}"
        for summary, body in (("Each op", _by_op(platform)), ("Reasons", _reasons(platform))):
            if body:
                blocks.append(f"<details><summary>{summary}</summary>\n\n{title}\n\n{body}")
                blocks.append("</details>")
    return ("\n\n".join(blocks) + "\n").encode("ascii", "xmlcharrefreplace").decode()


def _heading(platform: Platform, series: Series) -> str:
    run = series.newest
    subject = run.scope if series is platform.catalogue else platform.title(series)
    notes = dict.fromkeys(filter(None, [run.name, subject, *run.marks]))
    return "<br>".join(markdown(text) for text in [platform.label, *notes])


def _standing(series: Series, backend: str) -> str:
    standing = series.backends.get(backend)
    if standing is None:
        return "not in run"
    if not standing.present or not standing.outcomes:
        return "no cases" if standing.present else "unavailable"
    verdict = standing.headline
    notes = [
        verdict.title.lower() if verdict.status == Status.NOT_RUN else "",
        overview.kind(standing.record),
        profiles.held_to(standing.profile, standing.outcomes.values()),
        counted(len(standing.regressions), "regression") if standing.regressions else "",
    ]
    if standing.runs != [series.newest]:
        notes += series.marks(backend)
    return "<br>".join([_cell(standing.counts), *(markdown(note) for note in notes if note)])


def _cell(counts: Counts) -> str:
    if list(counts) in ([Status.UNAVAILABLE], [Status.UNSUPPORTED]):
        return next(iter(counts))
    parts = {status: f"{count:,} {markdown(status)}" for status, count in counts.items()}
    return ", ".join(
        f"**{text}**" if status in FAILURES else text for status, text in parts.items()
    )


def _by_op(platform: Platform) -> str:
    present = {name: each for name, each in platform.catalogue.backends.items() if each.present}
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
    about = filter(None, [overview.kind(standing.record), standing.profile])
    return f"{markdown_code(name)}<br>{markdown(', '.join(about))}"


def _reasons(platform: Platform) -> str:
    rows = [
        [markdown_code(name), *cells]
        for name, standing in platform.catalogue.backends.items()
        for cells in _reasons_of(standing, platform)
    ]
    return markdown_table(["Backend", "Results", "Reason"], rows) if rows else ""


def _reasons_of(standing: Standing, platform: Platform) -> Iterator[tuple[str, str]]:
    """Why the backend is absent, or the deviations that explain the most of its newest results."""
    if not standing.record["available"]:
        yield "unavailable", markdown(standing.record.get("reason", "no reason was given"), 400)
    excused: dict[str, list[Outcome]] = {}
    for outcome in standing.outcomes.values():
        for reason in outcome.excuses if outcome.status in outcomes.EXCUSED else ():
            excused.setdefault(reason, []).append(outcome)
    for reason in sorted(excused, key=lambda reason: -len(excused[reason]))[:_MOST_FAULTS]:
        yield _cell(outcomes.count(excused[reason])), markdown(reason, 400)
    if (more := len(excused) - _MOST_FAULTS) > 0:
        report = f"{platform.folder}{(standing.whole or standing.run).link}&view=deviations"
        yield "others", f"[{counted(more, 'more deviation')}]({report})"
