"""A comparison as text for a terminal, or as Markdown for a pull request."""

from collections.abc import Iterator, Sequence

from .diff import Change, Diff
from .text import figure, markdown, markdown_code, markdown_table, one_line, plural

# GitHub refuses a comment of more than 65,536 characters.
_MOST_MARKDOWN_ROWS = 50
_MOST_MARKDOWN_CHARACTERS = 10_000  # in the notes, and in each of five sections


def verdict(diff: Diff) -> str:
    if diff.regressions:
        return plural(len(diff.regressions), "regression")
    return "no regressions" if diff.compared else "nothing to compare"


def totals(diff: Diff) -> str:
    parts = [f"{plural(diff.compared, 'result')} compared", f"{len(diff.fixes):,} fixed"]
    if diff.others:
        parts.append(plural(len(diff.others), "other change"))
    if diff.added or diff.removed:
        parts.append(f"{plural(len(diff.added), 'case')} added, {len(diff.removed):,} removed")
    return ", ".join(parts)


def change_sections(diff: Diff) -> dict[str, list[Change]]:
    sections = {"Regressions": diff.regressions, "Fixes": diff.fixes, "Other changes": diff.others}
    return {title: changes for title, changes in sections.items() if changes}


def case_sections(diff: Diff) -> dict[str, list[str]]:
    sections = {"Cases added": diff.added, "Cases removed": diff.removed}
    return {title: cases for title, cases in sections.items() if cases}


def error_note(change: Change) -> str:
    """The matrix's figure. The detail quotes the worst wrong value, whose error may be smaller."""
    if not change.largest_error or not change.detail:
        return ""
    return f"largest finite error of any value: {figure(change.largest_error)} ULP"


def as_text(diff: Diff) -> str:
    """Every change, one a line. The regressions come last, where a terminal leaves the reader."""
    blocks = [
        "\n".join([f"{title} ({len(cases):,})", *(f"  {one_line(case)}" for case in cases)])
        for title, cases in case_sections(diff).items()
    ]
    for title, changes in reversed(change_sections(diff).items()):
        blocks.append("\n".join([f"{title} ({len(changes):,})", *_text_lines(changes)]))
    notes = [f"Note: {one_line(caveat, 400)}" for caveat in diff.caveats]
    blocks.append("\n".join([*notes, f"{verdict(diff).capitalize()}: {totals(diff)}."]))
    return "\n\n".join(blocks)


def _text_lines(changes: Sequence[Change]) -> Iterator[str]:
    backend_width = min(max(len(change.backend) for change in changes), 24)
    case_width = min(max(len(change.case) for change in changes), 48)
    for change in sorted(changes, key=lambda change: not change.case):
        backend, case = one_line(change.backend), one_line(change.case)
        detail = f": {one_line(change.detail, 120)}" if change.detail else ""
        what = one_line(change.what) + (f" ({note})" if (note := error_note(change)) else "")
        yield f"  {backend:{backend_width}}  {case:{case_width}}  {what}{detail}"


def as_markdown(diff: Diff) -> str:
    blocks = [f"## Conformance changes: {verdict(diff)}", f"{totals(diff)}."]
    notes = _that_fit([[f"> {markdown(caveat, 400)}"] for caveat in diff.caveats[:50]])
    blocks += (note for (note,) in notes)
    for title, changes in change_sections(diff).items():
        rows = _that_fit([_markdown_row(change) for change in changes[:_MOST_MARKDOWN_ROWS]])
        table = markdown_table(["Backend", "Case", "Change", "Detail"], rows)
        blocks.append(_section(title, table, len(rows), len(changes)))
    for title, cases in case_sections(diff).items():
        rows = _that_fit([[markdown_code(case)] for case in cases[:_MOST_MARKDOWN_ROWS]])
        blocks.append(_section(title, markdown_table(["Case"], rows), len(rows), len(cases)))
    return "\n\n".join(blocks)


def _markdown_row(change: Change) -> list[str]:
    what = markdown(change.what.replace("->", "→"))
    case = markdown_code(change.case)
    detail = "<br>".join(filter(None, [markdown(change.detail, 120), error_note(change)]))
    return [markdown_code(change.backend), case, what, detail]


def _that_fit(rows: list[list[str]]) -> list[list[str]]:
    while sum(len(cell) + 3 for row in rows for cell in row) > _MOST_MARKDOWN_CHARACTERS:
        rows.pop()
    return rows


def _section(title: str, table: str, shown: int, count: int) -> str:
    if shown < count:
        table += f"\n\nAnd {count - shown:,} more, which `conformance diff` lists as text."
    if title == "Regressions":
        return f"### {title} ({count:,})\n\n{table}"
    return f"<details><summary>{title} ({count:,})</summary>\n\n{table}\n\n</details>"
