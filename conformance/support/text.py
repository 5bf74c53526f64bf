"""Small things that sentences need."""

import re

# Control codes, line and paragraph separators, and the codes that reverse the direction of text.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")  # compilers colour their messages


def counted(count: int, noun: str) -> str:
    """As in "1 case" and "2,000 cases"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def one_line(text: str) -> str:
    """The text with each line break and control code written out, as `repr` writes it."""
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], _COLOUR.sub("", text))


def lines_of(text: str) -> list[str]:
    return [one_line(line.expandtabs()) for line in text.splitlines()]


def quoted(text: str) -> str:
    """A message for a terminal. Its further lines are marked, so that none can pass for ours."""
    return "\n  | ".join(lines_of(text))


def cut(text: str, limit: int = 160) -> str:
    return text[:limit] + "..." * (len(text) > limit)
