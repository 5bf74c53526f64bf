"""What can come of a case on a backend. docs/guide/running.md has the table."""

from collections.abc import Iterable
from enum import StrEnum

from .records import Row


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
# Shown and counted in the place of `known`, for a row that any answer would have made known.
UNCHECKED = "unchecked"

_ORDER = (*map(str, STATUSES[:2]), UNCHECKED, *map(str, STATUSES[2:]))


def shown_status(row: Row) -> str:
    return UNCHECKED if row["status"] == Status.KNOWN and row.get("unchecked") else row["status"]


def in_order(statuses: Iterable[str]) -> list[str]:
    """Each status once: ours in their usual order, then any that a later version has added."""
    present = set(statuses)
    return [status for status in _ORDER if status in present] + sorted(present.difference(_ORDER))
