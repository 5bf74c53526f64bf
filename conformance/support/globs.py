"""Shell-style globs with {a,b} alternatives, for the command line and deviations files alike."""

import re
from collections.abc import Iterable
from functools import cache

from wcmatch import fnmatch

_FLAGS = fnmatch.EXTMATCH | fnmatch.DOTMATCH | fnmatch.FORCEUNIX  # `*` matches slashes too
_TOKEN = re.compile(r"\[[^]]+\]| *, *|.", re.DOTALL)
_LITERAL = re.compile(r"[\\()|]|^\[$|(?<=^\[)\^")  # to us, but not to wcmatch
_WILDCARD = re.compile(r"[*?\[{]")
_BRACES_FOLLOWED = 3  # their combinations multiply
_GROUPS = {"{": "@(", ",": "|", "}": ")"}


@cache
def expression(glob: str, ending: str = "") -> str:
    """A regular expression for the glob, and an `ending` in wcmatch's own syntax.

    Raises ValueError if the braces do not pair up.
    """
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
    (pattern,), _ = fnmatch.translate("".join(pieces) + ending, flags=_FLAGS)
    return str(pattern)


def case_pattern(globs: Iterable[str]) -> re.Pattern[str]:
    """Matches the ids that a glob matches whole, or up to a slash as `unary/exp` does."""
    return re.compile("|".join(expression(glob.rstrip("/"), "@(|/*)") for glob in globs))


def has_wildcards(glob: str) -> bool:
    return bool(_WILDCARD.search(glob))


def may_match(glob: str, prefix: str) -> bool:
    """False only if `case_pattern` matches no id that begins with the prefix and a slash."""
    prefix += "/" * bool(prefix)
    return any(start.startswith(prefix) or prefix.startswith(start) for start in _starts(glob))


@cache
def _starts(glob: str) -> list[str]:
    """Texts, one of which begins whatever the glob matches: `{a,b}/c*` gives `a/c` and `b/c`."""
    head = _WILDCARD.split(glob, maxsplit=1)[0]
    if head == glob:
        return [glob.rstrip("/") + "/"]
    braces = re.match(r"\{([^{}\[]*)\}", glob[len(head) :])
    if not braces or glob.count("{") > _BRACES_FOLLOWED:
        return [head]
    rest = glob[len(head) + braces.end() :]
    choices = re.split(" *, *", braces[1])
    return [start for choice in choices for start in _starts(head + choice + rest)]


def matches(text: str, globs: Iterable[str]) -> bool:
    """Whether a glob matches the whole text, in any letter case."""
    return any(re.fullmatch(expression(glob), text, re.IGNORECASE) for glob in globs)


def literal(text: str) -> str:
    """A glob for this text, with `?` in place of each character that globs treat specially."""
    return re.sub(r"[][*{}]", "?", text)
