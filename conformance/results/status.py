"""What can come of a case on a backend. docs/running.md has the table."""

from collections.abc import Iterable
from enum import StrEnum


class Status(StrEnum):
    """A stored file may hold a status of a later version, so rows keep theirs as plain text."""

    PASS = "pass"
    KNOWN = "known"
    FAIL = "fail"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    COMPILED = "compiled"
    UNJUDGED = "unjudged"
    UNSUPPORTED = "unsupported"
    UNAVAILABLE = "unavailable"
    NOT_RUN = "not-run"


STATUSES = tuple(Status)
FAILURES = (Status.FAIL, Status.ERROR, Status.CRASH, Status.TIMEOUT)


def in_order(statuses: Iterable[str]) -> list[str]:
    """Each status once: ours in their usual order, then any that a later version has added."""
    present = set(statuses)
    return [s.value for s in Status if s in present] + sorted(present.difference(Status))
