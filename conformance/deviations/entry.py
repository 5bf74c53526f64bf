"""One entry of a deviations file."""

import hashlib
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

from ..graph.protocol import Capabilities
from ..oracle.findings import SYMPTOMS
from ..results import DeviationRecord
from ..support import globs

Range = tuple[float, float]

# The symptoms that have a size, which max_ulp and max_abs can limit.
MEASURABLE = ("inexact", "flushed")
# The keys that pick out ops of a graph.
SELECTORS = ("ops", "dtypes", "result_dtypes", "pattern", "after", "before")

_FORMAT_1_FIELDS = 13
_ANY_ULP, _ANY_ERROR = 2.0**52, 1e30  # ceilings this high leave no digit checked
_MOST_VALUES = 0.5


@dataclass(frozen=True)
class Deviation:
    """A recorded fault. An empty tuple, empty text or None sets no condition.

    Every field is of a built-in type, so that `astuple` can carry an entry between processes.
    """

    file: str
    cases: tuple[str, ...] = ()
    check: str = "value"
    reason: str = ""
    backends: tuple[str, ...] = ()
    when: tuple[tuple[str, tuple[str, ...]], ...] = ()  # (what is matched, globs)
    message: tuple[str, ...] = ()
    symptom: tuple[str, ...] = ()
    input_range: tuple[Range, ...] = ()
    max_ulp: float | None = None
    max_abs: float | None = None
    max_share: float | None = None
    shared: bool = False  # its file serves many backends, so only a whole run can call it stale
    ops: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    result_dtypes: tuple[str, ...] = ()
    pattern: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    reads_through: tuple[str, ...] = ()
    writes_through: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    behaviour: str = ""
    becomes: str = ""
    chaotic: bool = False  # values within its limits count as unchecked
    forms: tuple[tuple[tuple[str, Any], ...], ...] = ()  # for each, the (field, value) that it sets

    @cached_property
    def key(self) -> str:
        """A short name that changes only when the entry does."""
        values = astuple(self)
        # An entry without the keys of format 2 keeps the name that stored results know it by.
        named = values if any(values[_FORMAT_1_FIELDS:]) else values[:_FORMAT_1_FIELDS]
        return hashlib.blake2b(repr(named).encode(), digest_size=5).hexdigest()

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def rules(self) -> tuple["Deviation", ...]:
        """The entry once for each of its forms, with that form's keys in place."""
        return tuple(replace(self, forms=(), **dict(form)) for form in self.forms) or (self,)

    @cached_property
    def selects_ops(self) -> bool:
        """Whether it is about ops, wherever they stand, rather than about a case's result."""
        return self.behaves or any(getattr(self, name) for name in SELECTORS)

    @property
    def selects_graphs(self) -> bool:
        """Whether it has a condition on the graph as a whole."""
        return bool(self.features or self.reads_through or self.writes_through)

    @property
    def behaves(self) -> bool:
        """Whether it says what the backend computes, rather than how far off that may be."""
        return bool(self.behaviour or self.becomes)

    @property
    def has_ceiling(self) -> bool:
        return self.max_ulp is not None or self.max_abs is not None

    @cached_property
    def _case_pattern(self) -> re.Pattern[str]:
        return globs.case_pattern(self.cases or ["*"])

    def covers(self, case_id: str) -> bool:
        """Whether `cases` allows this id."""
        return self._case_pattern.match(case_id) is not None

    @property
    def takes_any_value(self) -> bool:
        """Whether an element that this rule reaches may hold any finite number."""
        if self.behaves or (self.symptom and "inexact" not in self.symptom):
            return False
        return (self.max_ulp or math.inf) >= _ANY_ULP and (self.max_abs or math.inf) >= _ANY_ERROR

    @property
    def excuses_anything(self) -> bool:
        """Whether a case that it selects could return nonsense throughout and still be `known`."""
        if self.forms:
            return any(rule.excuses_anything for rule in self.rules)
        if self.check != "value":
            return self.check in ("shape", "dtype") and not self.message
        everywhere = not self.input_range or (-math.inf, math.inf) in self.input_range
        return self.takes_any_value and everywhere and (self.max_share or 1) > _MOST_VALUES

    def record(self) -> DeviationRecord:
        """The entry as results.json gives it."""
        cases = dict.fromkeys(glob for rule in self.rules for glob in rule.cases)
        record: DeviationRecord = {
            "file": self.file,
            "cases": list(cases) if all(rule.cases for rule in self.rules) else ["*"],
            "check": self.check,
            "reason": self.reason,
            "limits": "; ".join(_limits_in_words(self)),
        }
        selections = dict.fromkeys(" ".join(_selection_in_words(rule)) for rule in self.rules)
        if any(selections):
            record["selects"] = "; ".join(filter(None, selections))
        if self.forms:
            record["limits"] = ". Or ".join(dict.fromkeys(map(_form_in_words, self.rules)))
        if self.excuses_anything:
            record["excuses_anything"] = True
        return record


def _form_in_words(rule: Deviation) -> str:
    selection = " ".join(_selection_in_words(rule)) or ", ".join(rule.cases)
    return f"for {selection}: {'; '.join(_limits_in_words(rule)) or 'no limit'}"


def _selection_in_words(rule: Deviation) -> Iterator[str]:
    if rule.selects_ops:
        lists = [", ".join(each) for each in (rule.ops, rule.pattern) if each]
        yield " as in ".join(lists) or "any op"
    elif rule.selects_graphs or rule.notes:
        yield "any result"
    for word, names in [
        ("of", rule.dtypes),
        ("to", rule.result_dtypes),
        ("after", rule.after),
        ("before", rule.before),
        ("in a graph with", rule.features),
        ("in an update that reads its own input through", rule.reads_through),
        ("in an update that reads its own input and writes through", rule.writes_through),
        ("where the kernel notes", rule.notes),
    ]:
        if names:
            yield f"{word} {', '.join(names)}"


def _limits_in_words(rule: Deviation) -> Iterator[str]:
    if rule.behaviour:
        yield f"it {rule.behaviour.replace('-', ' ').replace('nan', 'NaN')}"
    if rule.becomes:
        yield f"it is computed as {rule.becomes}"
    if rule.message:
        yield "the message has " + " or ".join(f'"{text}"' for text in rule.message)
    if rule.symptom:
        yield "only " + ", or ".join(SYMPTOMS[name] for name in rule.symptom)
    if rule.input_range:
        yield "an input " + " or ".join(map(_range_in_words, rule.input_range))
    if rule.max_ulp is not None:
        yield f"at most {rule.max_ulp:g} ULP"
    if rule.max_abs is not None:
        yield f"an absolute error of at most {rule.max_abs:g}"
    if rule.chaotic:
        yield "chaotic, so the values are unchecked"
    if rule.max_share is not None:
        yield f"at most {100 * rule.max_share:g}% of the values"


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
