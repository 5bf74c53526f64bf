"""A deviation, and what it excuses."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from ...model.dtypes import Array
from ...model.protocol import Capabilities
from ...results import DeviationRecord, Row
from ...support import globs
from ..findings import SYMPTOMS, Finding, Mismatches

Range = tuple[float, float]

# The symptoms that have a size, which max_ulp and max_abs can limit.
MEASURABLE = ("inexact", "flushed")
# After one of these findings, the other checks were never made.
_FATAL = ("error", "crash", "timeout")


@dataclass(frozen=True)
class Deviation:
    """One entry of a deviations file. An empty tuple or None sets no condition."""

    file: str
    cases: tuple[str, ...]
    check: str
    reason: str
    backends: tuple[str, ...] = ()
    when: tuple[tuple[str, tuple[str, ...]], ...] = ()  # (what is matched, globs)
    message: tuple[str, ...] = ()
    symptom: tuple[str, ...] = ()
    input_range: tuple[Range, ...] = ()
    max_ulp: float | None = None
    max_abs: float | None = None
    max_share: float | None = None
    shared: bool = False  # its file serves many backends, so only a whole run can call it stale

    @cached_property
    def key(self) -> str:
        """A short name that changes only when the entry does."""
        return hashlib.blake2b(repr(astuple(self)).encode(), digest_size=5).hexdigest()

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return globs.case_pattern(self.cases)

    def covers(self, case_id: str) -> bool:
        return self._pattern.match(case_id) is not None

    def record(self) -> DeviationRecord:
        """The entry as results.json gives it."""
        return {
            "file": self.file,
            "cases": list(self.cases),
            "check": self.check,
            "reason": self.reason,
            "limits": "; ".join(self._limits_in_words()),
        }

    def _limits_in_words(self) -> Iterable[str]:
        if self.message:
            yield "the message has " + " or ".join(f'"{text}"' for text in self.message)
        if self.symptom:
            yield "only " + ", or ".join(SYMPTOMS[name] for name in self.symptom)
        if self.input_range:
            yield "an input " + " or ".join(map(_range_in_words, self.input_range))
        if self.max_ulp is not None:
            yield f"at most {self.max_ulp:g} ULP"
        if self.max_abs is not None:
            yield f"an absolute error of at most {self.max_abs:g}"
        if self.max_share is not None:
            yield f"at most {100 * self.max_share:g}% of the values"

    def inside_limits(self, wrong: Mismatches) -> Array:
        """Which of the wrong elements are inside every limit but `max_share`."""
        inside = np.ones(len(wrong.ulp), bool)
        if self.symptom:
            inside &= _has_symptom(wrong, self.symptom)
        for limit, error in ((self.max_ulp, wrong.ulp), (self.max_abs, wrong.absolute)):
            if limit is not None:
                # An error without a size is excused only by an entry that names its symptom.
                inside &= np.where(
                    _has_symptom(wrong, MEASURABLE), error <= limit, bool(self.symptom)
                )
        if self.input_range:
            in_range = np.zeros_like(inside)
            for low, high in self.input_range:
                for x in wrong.operands:
                    in_range |= np.isnan(x) if math.isnan(low) else (low <= x) & (x <= high)
            inside &= in_range
        return inside


def _has_symptom(wrong: Mismatches, names: Sequence[str]) -> Array:
    return np.asarray(np.array([name in names for name in SYMPTOMS])[wrong.symptom])


def _range_in_words(span: Range) -> str:
    low, high = span
    if math.isnan(low):
        return "that is NaN"
    return f"of {low:g}" if low == high else f"from {low:g} to {high:g}"


def applicable(
    deviations: Iterable[Deviation], backend_name: str, capabilities: Capabilities
) -> list[Deviation]:
    """The entries whose `backends` and `when` fit this backend."""
    facts = {name.lower(): version for name, version in capabilities.versions.items()} | {
        "device": capabilities.device,
        "driver": capabilities.driver,
        "compiler": capabilities.compiler,
    }
    return [
        entry
        for entry in deviations
        if (not entry.backends or globs.matches(backend_name, entry.backends))
        and all(name in facts and globs.matches(facts[name], wanted) for name, wanted in entry.when)
    ]


def excuse(
    finding: Finding, case_id: str, deviations: Iterable[Deviation]
) -> list[Deviation] | None:
    """The entries that together excuse the finding, or None if some of it is left."""
    entries = candidates(finding, case_id, deviations)
    if finding.check != "value":
        return entries[:1] or None
    if finding.mismatches is None:
        return None  # nothing was measured, so it cannot be shown to be inside a limit
    used, left = apply_limits(finding.mismatches, entries)
    return used if used and not left.any() else None


def candidates(finding: Finding, case_id: str, deviations: Iterable[Deviation]) -> list[Deviation]:
    """The entries for this check, case and message."""
    return [
        entry
        for entry in deviations
        if entry.check == finding.check
        and entry.covers(case_id)
        and (not entry.message or any(text in finding.message for text in entry.message))
    ]


def apply_limits(wrong: Mismatches, entries: Sequence[Deviation]) -> tuple[list[Deviation], Array]:
    """The entries that excuse some of the elements, and which elements are left."""
    used = []
    left = np.ones(len(wrong.ulp), bool)
    waiting = [(entry, entry.inside_limits(wrong)) for entry in entries]
    # An entry over its share is tried again once others have taken theirs, so that the order of
    # the entries never decides the outcome.
    while waiting:
        over_share = []
        for entry, inside in waiting:
            count = np.count_nonzero(inside & left)
            if count and entry.max_share is not None and count / wrong.compared > entry.max_share:
                over_share.append((entry, inside))
            elif count:
                used.append(entry)
                left &= ~inside
        waiting = over_share if len(over_share) < len(waiting) else []
    return used, left


def staleness(
    in_force: Mapping[str, Sequence[Deviation]], rows: Iterable[Row]
) -> dict[Deviation, bool]:
    """For each entry that matched a case: whether all that it matched passed their check.

    `in_force` gives each backend's applicable entries. One that any backend of the run may
    still need is not stale.
    """
    passed: defaultdict[str, list[str]] = defaultdict(list)
    compiled: defaultdict[str, list[str]] = defaultdict(list)
    failed: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for row in rows:
        if row["status"] in ("pass", "compiled"):
            (passed if row["status"] == "pass" else compiled)[row["backend"]].append(row["case"])
        for finding in row.get("findings", ()):
            failed[row["backend"], finding["check"]].append(row["case"])

    users: defaultdict[Deviation, list[str]] = defaultdict(list)
    for backend, entries in in_force.items():
        for entry in entries:
            users[entry].append(backend)

    def is_stale(entry: Deviation, backends: list[str]) -> bool | None:
        failures = [failed[name, check] for name in backends for check in {entry.check, *_FATAL}]
        successes = [passed[name] for name in backends]
        if entry.check.startswith("static:"):
            successes += [compiled[name] for name in backends]
        if any(any(map(entry.covers, ids)) for ids in failures):
            return False
        return any(any(map(entry.covers, ids)) for ids in successes) or None

    verdicts = {entry: is_stale(entry, backends) for entry, backends in users.items()}
    return {entry: verdict for entry, verdict in verdicts.items() if verdict is not None}
