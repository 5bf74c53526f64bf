"""Formatting numbers, and escaping untrusted text for a terminal, Markdown or a file's name."""

import hashlib
import html
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

# What XML 1.0 forbids, what a terminal would obey, and what reorders the text around it.
_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]|~$#]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word an underscore is plain
    r"|:(?=[^\s\d])|(?<=www)\."  # bare links and emoji
    r"|^[-+]"  # lists and rules
)
_NUMBERED_ITEM = re.compile(r"^(\d+)(?=[.)]( |$))")
_PLAIN_NAME = re.compile(r"[\w./:+=, -]+", re.ASCII)
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def printable(text: str) -> str:
    """The text with control characters spelled out. Line ends and tabs stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def short_line(text: str, limit: int = 240) -> str:
    """The start of a text, with its line breaks as spaces."""
    line = printable(" ".join(text[: 4 * limit].split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def markdown(text: str, limit: int = 240) -> str:
    """One line that Markdown shows as it is: no markup, link or mention, and safe in a table."""
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", short_line(text, limit))
    escaped = _NUMBERED_ITEM.sub(r"\1\\", escaped)
    return html.escape(escaped, quote=False).replace("@", "@&#8203;")


def markdown_code(text: str) -> str:
    """A name as a code span, or as plain text if it could break out of one."""
    return f"`{text}`" if len(text) <= 400 and _PLAIN_NAME.fullmatch(text) else markdown(text)


def markdown_command(command: str) -> str:
    """A command, never shortened, since part of one would not run. It is not for a table."""
    if "`" in command or not command.isprintable():
        return markdown(command, len(command) * 6)
    return f"`{command}`"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of cells that are Markdown already."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def file_names(names: Iterable[str], settled: Mapping[str, str] | None = None) -> dict[str, str]:
    """For each name, a distinct one that is a single harmless path component on every system.

    Those in `settled` stay. Of other names that would collide, the first keeps the plain one.
    """
    chosen = dict(settled or {})
    for name in names:
        if name not in chosen:
            stem = _file_stem(name)
            if not stem or stem in chosen.values() or _WINDOWS_DEVICE.fullmatch(stem):
                digest = hashlib.sha256(name.encode("utf-8", "backslashreplace")).hexdigest()
                stem = f"{stem or 'x'}-{digest[:8]}"
            chosen[name] = stem
    return chosen


def _file_stem(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9]+", "-", letters)[:60].strip("-")


def figure(number: float) -> str:
    """About three significant digits, spelled as assets/dom.js spells them."""
    if math.isinf(number):
        return "inf"
    if number >= 1e5 or 0 < number < 1e-3:
        digits, power = f"{number:.1e}".split("e")
        return f"{digits.removesuffix('.0')}e{int(power)}"
    return f"{number:,.0f}" if number >= 99.95 else f"{number:.3g}"


def listed(names: Iterable[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def duration(seconds: float) -> str:
    if seconds >= 120:
        return f"{seconds / 60:,.0f} min"
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e6)} µs"
