"""Shell-style globs with {a,b} alternatives, for the command line and deviations files alike."""

import re
from collections.abc import Iterable
from functools import cache

from wcmatch import fnmatch

_FLAGS = fnmatch.EXTMATCH | fnmatch.DOTMATCH | fnmatch.FORCEUNIX  # `*` matches slashes too
_TOKEN = re.compile(r"\[[^]]+\]| *, *|.", re.DOTALL)
_LITERAL = re.compile(r"[\\()|]|^\[$|(?<=^\[)\^")  # to us, but not to wcmatch
_GROUPS = {"{": "@(", ",": "|", "}": ")"}


@cache
def expression(glob: str) -> str:
    """A regular expression for the glob. Raises ValueError if the braces do not pair up."""
    # Braces become wcmatch's groups. Its own expansion of them is sixty times as slow.
    pieces, depth = [], 0
    for token in _TOKEN.findall(glob):
        depth += token == "{"
        if depth and token.strip() in _GROUPS:
            pieces.append(_GROUPS[token.strip()])
        else:
            pieces.append(re.sub(_LITERAL, r"\\\g<0>", token))
        depth -= token == "}"
        if depth < 0:
            break
    if depth:
        raise ValueError(f"the braces in {glob!r} do not pair up")
    (pattern,), _ = fnmatch.translate("".join(pieces), flags=_FLAGS)
    return re.sub(r"(\\[Zz]|\$)$", "", pattern)


def case_pattern(globs: Iterable[str]) -> re.Pattern[str]:
    """Matches the ids that a glob matches whole, or up to a slash as `unary/exp` does."""
    expressions = (expression(glob.rstrip("/")) for glob in globs)
    return re.compile(rf"(?:{'|'.join(expressions)})(?:/|\Z)")


def matches(text: str, globs: Iterable[str]) -> bool:
    """Whether a glob matches the whole text, in any letter case."""
    return any(re.fullmatch(expression(glob), text, re.IGNORECASE) for glob in globs)


def literal(text: str) -> str:
    """A glob for this text, with `?` in place of each character that globs treat specially."""
    return re.sub(r"[][*{}]", "?", text)
