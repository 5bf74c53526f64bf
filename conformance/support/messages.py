"""Finding the part of a backend's error message that says what went wrong."""

import re

TELLING_LENGTH = 20  # a shorter beginning names little more than the exception or signal

_COMPILER_ERROR = re.compile(r"\berror: \S.*")
# Addresses, paths and process ids differ from run to run.
_VOLATILE = re.compile(r"0x[0-9a-f]{6,}|\S*[/\\]\S+[/\\]\S*|\b\d{5,}\b", re.IGNORECASE)
# Numbers and dtypes differ among the cases that one fault breaks.
_INCIDENTAL = re.compile(
    r"0x[0-9a-f]+|\d+(?:[,_] ?\d*)*|\b(?:b?float|u?int)\d+|\bbool\b|(?:\w+<)?\b[fiu]\d+\b>?"
)
# The suite adds this to the message of any call but the first.
_WHICH_CALL = re.compile(r" \(on (?:call \d+ of|a second run) [^()]*\)$", re.MULTILINE)


def reason_in(message: str) -> str:
    """A compiler's first error; else the last line, if the first only leads up to it."""
    message = _WHICH_CALL.sub("", message)
    first, *rest = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    if error := _COMPILER_ERROR.search(message):
        return error[0].strip()
    return rest[-1] if rest and first.endswith(":") else first


def gist(message: str) -> str:
    """What the messages of one fault have in common."""
    return _INCIDENTAL.sub("", reason_in(message))[:60]


def stable_text(message: str) -> str:
    """A piece of the reason that should be there again next time."""
    reason = reason_in(message)
    pieces = [piece.strip() for piece in _VOLATILE.split(reason)]
    text = pieces[0] if len(pieces[0]) >= TELLING_LENGTH else max(pieces, key=len)
    return (text or reason)[:100]
