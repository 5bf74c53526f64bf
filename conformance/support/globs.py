"""Shell-style globs with {a,b} alternatives."""

import fnmatch
import re
from collections.abc import Iterable

_TOKEN = re.compile(r"\*+|\[[^]]+\]| *, *|.", re.DOTALL)


def expression(glob: str) -> str:
    """The glob as a regular expression. Raises ValueError if its braces do not pair up."""
    pieces, depth = [], 0
    for token in _TOKEN.findall(glob):
        depth += (token == "{") - (token == "}")
        if depth < 0:
            break
        if token in ("{", "}"):
            pieces.append("(?:" if token == "{" else ")")
        elif depth and token.strip() == ",":
            pieces.append("|")
        elif token[0] in "*?[":
            pieces.append(re.sub(r"\\[Zz]$", "", fnmatch.translate(token)))
        else:
            pieces.append(re.escape(token))
    if depth:
        raise ValueError(f"the braces in {glob!r} do not pair up")
    return "".join(pieces)


def case_pattern(globs: Iterable[str]) -> re.Pattern[str]:
    """Matches the ids that a glob matches whole, or up to a slash as `unary/exp` does."""
    alternatives = "|".join(expression(glob.rstrip("/")) for glob in globs)
    return re.compile(rf"(?:{alternatives})(?:/|\Z)")


def matches(text: str, globs: Iterable[str]) -> bool:
    """Whether a glob matches the whole text, in any letter case."""
    return any(re.fullmatch(expression(glob), text, re.IGNORECASE) for glob in globs)


def literal(text: str) -> str:
    """A glob for this text, with `?` in place of each character that globs treat specially."""
    return re.sub(r"[][*{}]", "?", text)
