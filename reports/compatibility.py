"""compatibility.md: tables of verified results, to paste into a README."""

from collections import Counter
from collections.abc import Sequence

from conformance.results import FAILURES

from . import overview
from .history import Platform, Standing
from .overview import Counts
from .text import markdown, markdown_code, markdown_table

_KEY = (
    "✅ every case that ran passed · ⚠️ known deviations · ❌ new failures. "
    "Only `hardware` results say anything about a device."
)


def render(platforms: Sequence[Platform], backends: Sequence[str], caveats: Sequence[str]) -> str:
    rows = ([_platform(each), *(_standing(each, name) for name in backends)] for each in platforms)
    blocks = [markdown_table(["Platform", *map(markdown_code, backends)], rows), _KEY]
    blocks += (f"> {markdown(caveat)}" for caveat in caveats)
    for platform in platforms:
        if table := _by_op(platform):
            title = f"<summary>Each op</summary>\n\n**{markdown(platform.label) or '?'}**"
            blocks.append(f"<details>{title}\n\n{table}\n\n</details>")
    return "\n\n".join(blocks) + "\n"


def _platform(platform: Platform) -> str:
    notes = dict.fromkeys(filter(None, [platform.newest.scope, *platform.newest.marks]))
    return "<br>".join(markdown(text) for text in [platform.label, *notes])


def _standing(platform: Platform, backend: str) -> str:
    standing = platform.backends.get(backend)
    if standing is None:
        return "not in run"
    if not standing.counts:
        return "no cases" if standing.record["available"] else "unavailable"
    notes = [overview.kind(standing.record)]
    if standing.run is not platform.newest:
        notes += platform.marks(backend)
    return "<br>".join([_cell(standing.counts), *(markdown(note) for note in notes if note)])


def _cell(counts: Counts) -> str:
    statuses = overview.in_order(counts)
    if statuses in (["unavailable"], ["unsupported"]):
        return statuses[0]
    symbol = ""
    if overview.total(counts, FAILURES):
        symbol = "❌ "
    elif "known" in counts:
        symbol = "⚠️ "
    elif "pass" in counts and set(counts) <= {"pass", "unsupported", "unjudged"}:
        symbol = "✅ "
    return symbol + ", ".join(f"{counts[status]:,} {markdown(status)}" for status in statuses)


def _by_op(platform: Platform) -> str:
    present = {name: each for name, each in platform.backends.items() if each.record["available"]}
    ops: dict[str, dict[str, Counter[str]]] = {}
    for name, standing in present.items():
        for case, outcome in standing.outcomes.items():
            by_backend = ops.setdefault(overview.op_of(case), {})
            by_backend.setdefault(name, Counter())[outcome.status] += 1
    rows = (
        [
            markdown_code(op),
            *(_cell(counts[name]) if name in counts else "not in run" for name in present),
        ]
        for op, counts in ops.items()
    )
    header = ["Op", *(_column(name, standing) for name, standing in present.items())]
    return markdown_table(header, rows) if ops else ""


def _column(name: str, standing: Standing) -> str:
    return f"{markdown_code(name)}<br>{markdown(overview.kind(standing.record))}"
