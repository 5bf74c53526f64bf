"""A comparison as text for a terminal, or as Markdown for a pull request."""

import difflib
import re
from collections.abc import Iterator, Sequence

from conformance.support.errors import ExitStatus
from conformance.support.text import counted

from .diff import Change, Diff, Kind
from .text import figure, markdown, markdown_code, markdown_table, printable, short_line

_TITLES = {
    Kind.REGRESSION: "Regressions",
    Kind.FIX: "Fixes",
    Kind.OTHER: "Other changes",
    Kind.CASE_CHANGED: "Changed cases, not compared",
}
# GitHub refuses a comment of more than 65,536 characters.
_MOST_MARKDOWN_ROWS = 50
_MOST_MARKDOWN_CHARACTERS = 7_000  # in the notes, and in each of six sections
_MOST_CODE_CHANGES = 3
_MOST_CODE_LINES = 30  # of each
_LONGEST_LISTING = 2_000  # lines; difflib takes quadratic time


def verdict(diff: Diff) -> str:
    if diff.regressions:
        return counted(len(diff.regressions), "regression")
    if not diff.compared:
        return "nothing to compare"
    return "no regressions" if diff.status == ExitStatus.CONFORMS else "inconclusive"


def totals(diff: Diff) -> str:
    parts = [f"{counted(diff.compared, 'result')} compared"]
    parts.append(f"{len(diff.of_kind(Kind.FIX)):,} fixed")
    if others := diff.of_kind(Kind.OTHER):
        parts.append(counted(len(others), "other change"))
    if changed := {change.case for change in diff.of_kind(Kind.CASE_CHANGED)}:
        parts.append(f"{counted(len(changed), 'case')} changed")
    if diff.added or diff.removed:
        parts.append(f"{counted(len(diff.added), 'case')} added, {len(diff.removed):,} removed")
    if diff.not_run:
        parts.append(f"{counted(diff.not_run, 'result')} not run again")
    if diff.uncompared_failures:
        parts.append(f"{counted(diff.uncompared_failures, 'failure')} with nothing to compare")
    return ", ".join(parts)


def change_sections(diff: Diff) -> dict[str, list[Change]]:
    return {title: found for kind, title in _TITLES.items() if (found := diff.of_kind(kind))}


def case_sections(diff: Diff) -> dict[str, list[str]]:
    sections = {"Cases added": diff.added, "Cases removed": diff.removed}
    return {title: cases for title, cases in sections.items() if cases}


def error_note(change: Change) -> str:
    """The matrix's figure. The detail quotes the worst wrong value, whose error may be smaller."""
    if not change.largest_error or not change.detail:
        return ""
    return f"largest finite error of any value: {figure(change.largest_error)} ULP"


def code_change(change: Change) -> list[str]:
    """The lines of a unified diff of the first listing that differs, such as the source."""
    before, after = change.listings
    for title in after:
        if before.get(title, after[title]) != after[title]:
            old, new = (side[title].splitlines()[:_LONGEST_LISTING] for side in (before, after))
            lines = difflib.unified_diff(old, new, f"old {title}", f"new {title}", n=2, lineterm="")
            shown = [printable(line.replace("\n", " ")[:160]) for line in lines]
            if (more := len(shown) - _MOST_CODE_LINES) > 0:
                shown[_MOST_CODE_LINES:] = [f"... and {counted(more, 'more line')}"]
            return shown
    return []


def _code_changes(diff: Diff) -> Iterator[tuple[Change, list[str]]]:
    """Those of the regressions with the shortest code, which are the easiest to read."""
    with_code = [change for change in diff.regressions if change.listings[0]]
    seen: list[list[str]] = []
    for change in sorted(with_code, key=lambda change: sum(map(len, change.listings[1].values()))):
        if len(seen) < _MOST_CODE_CHANGES and (lines := code_change(change)) not in ([], *seen):
            seen.append(lines)
            yield change, lines


def _code_notes(diff: Diff) -> Iterator[str]:
    pairs = [change.listings for change in diff.regressions if change.listings[1]]
    if same := sum(bool(old) and old.items() <= new.items() for old, new in pairs):
        yield f"The generated code is unchanged in {counted(same, 'regression')}."
    if pairs and not any(old for old, _ in pairs):
        yield (
            "The old run kept no generated code for the regressions. To see how it changed, "
            "run those cases alone on the old version, and compare with that run."
        )


def as_text(diff: Diff) -> str:
    """Every change, one a line. The regressions come last, where a terminal leaves the reader."""
    blocks = [
        "\n".join([f"{title} ({len(cases):,})", *(f"  {short_line(case)}" for case in cases)])
        for title, cases in case_sections(diff).items()
    ]
    for title, changes in reversed(change_sections(diff).items()):
        blocks.append("\n".join([f"{title} ({len(changes):,})", *_text_lines(changes)]))
    for change, lines in _code_changes(diff):
        title = f"Generated code of {short_line(change.case)} on {short_line(change.backend)}"
        blocks.append("\n  ".join([title, *lines]))
    notes = [f"Note: {short_line(note, 600)}" for note in [*diff.caveats, *_code_notes(diff)]]
    blocks.append("\n".join([*notes, f"{verdict(diff).capitalize()}: {totals(diff)}."]))
    return "\n\n".join(blocks)


def _text_lines(changes: Sequence[Change]) -> Iterator[str]:
    backend_width = min(max(len(change.backend) for change in changes), 24)
    case_width = min(max(len(change.case) for change in changes), 48)
    for change in sorted(changes, key=lambda change: not change.case):
        backend, case = short_line(change.backend), short_line(change.case)
        detail = f": {short_line(change.detail, 120)}" if change.detail else ""
        what = short_line(change.what) + (f" ({note})" if (note := error_note(change)) else "")
        yield f"  {backend:{backend_width}}  {case:{case_width}}  {what}{detail}"


def as_markdown(diff: Diff) -> str:
    blocks = [f"## Conformance changes: {verdict(diff)}", f"{totals(diff)}."]
    notes = [[f"> {markdown(note, 600)}"] for note in [*diff.caveats[:50], *_code_notes(diff)]]
    blocks += (note for (note,) in _that_fit(notes))
    for title, changes in change_sections(diff).items():
        rows = _that_fit([_markdown_row(change) for change in changes[:_MOST_MARKDOWN_ROWS]])
        table = markdown_table(["Backend", "Case", "Change", "Detail"], rows)
        blocks.append(_section(title, table, len(rows), len(changes)))
        if title == _TITLES[Kind.REGRESSION]:
            blocks += (_markdown_code_change(*each) for each in _code_changes(diff))
    for title, cases in case_sections(diff).items():
        rows = _that_fit([[markdown_code(case)] for case in cases[:_MOST_MARKDOWN_ROWS]])
        blocks.append(_section(title, markdown_table(["Case"], rows), len(rows), len(cases)))
    return "\n\n".join(blocks)


def _markdown_row(change: Change) -> list[str]:
    what = markdown(change.what.replace("->", "→"))
    case = markdown_code(change.case)
    detail = "<br>".join(filter(None, [markdown(change.detail, 120), error_note(change)]))
    return [markdown_code(change.backend), case, what, detail]


def _markdown_code_change(change: Change, lines: list[str]) -> str:
    code = "\n".join(lines)[:4_000]
    fence = "```" + max(re.findall("`+", code), default="")  # longer than any inside
    title = f"Generated code of {markdown_code(change.case)} on {markdown_code(change.backend)}:"
    return f"{title}\n\n{fence}diff\n{code}\n{fence}"


def _that_fit(rows: list[list[str]]) -> list[list[str]]:
    while sum(len(cell) + 3 for row in rows for cell in row) > _MOST_MARKDOWN_CHARACTERS:
        rows.pop()
    return rows


def _section(title: str, table: str, shown: int, count: int) -> str:
    if shown < count:
        table += f"\n\nAnd {count - shown:,} more, which `conformance diff` lists as text."
    if title == _TITLES[Kind.REGRESSION]:
        return f"### {title} ({count:,})\n\n{table}"
    return f"<details><summary>{title} ({count:,})</summary>\n\n{table}\n\n</details>"
