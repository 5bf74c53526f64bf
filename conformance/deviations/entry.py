"""An entry of a deviations file, and which entries are in force."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from ..graph.protocol import Capabilities
from ..results import DeviationRecord
from ..support import globs
from .effect import Effect
from .selector import Selector, Texts


@dataclass(frozen=True, eq=False)
class Rule:
    """One way in which a fault shows."""

    selector: Selector
    effect: Effect

    @property
    def is_about_ops(self) -> bool:
        """Whether it holds at ops, wherever they stand, rather than at a case's result."""
        return self.selector.selects_ops or self.effect.predicts

    def excuses_anything(self, check: str = "value") -> bool:
        """Whether a case that it selects could return nonsense throughout and still be `known`."""
        if check != "value":
            return check in ("shape", "dtype") and not self.selector.message
        effect = self.effect
        everywhere = not effect.input_range or (-math.inf, math.inf) in effect.input_range
        return effect.takes_any_value and everywhere and (effect.max_share or 1) > 0.5

    @property
    def limits(self) -> str:
        """In words."""
        texts = " or ".join(f'"{text}"' for text in self.selector.message)
        return "; ".join(filter(None, [texts and f"the message has {texts}", str(self.effect)]))

    def __str__(self) -> str:
        where = str(self.selector) or ", ".join(self.selector.cases)
        return f"for {where}: {self.limits or 'no limit'}"


@dataclass(frozen=True)
class Deviation:
    """A recorded fault."""

    key: str  # a short name that changes only when the entry does
    file: str
    reason: str
    rules: tuple[Rule, ...] = field(compare=False)
    check: str = "value"
    backends: Texts = ()
    when: dict[str, Texts] = field(default_factory=dict, compare=False)
    shared: bool = False  # its file serves many backends, so only a whole run can call it stale

    @property
    def cases(self) -> list[str]:
        """The globs of all its rules."""
        return list(dict.fromkeys(glob for rule in self.rules for glob in rule.selector.cases))

    def unmet_condition(self, backend_name: str, capabilities: Capabilities) -> str:
        """Why `backends` or `when` does not fit this backend. Empty if both do."""
        if self.backends and not globs.matches(backend_name, self.backends):
            return f"`backends` does not match {backend_name}"
        facts = {name.lower(): version for name, version in capabilities.versions.items()}
        facts |= {k: getattr(capabilities, k) for k in ("device", "driver", "compiler", "kind")}
        for name, wanted in self.when.items():
            if name.lower() not in facts:
                return f"`when` asks for {name}, which this backend does not state"
            if not globs.matches(facts[name.lower()], wanted):
                return f"`when` does not match the {name}, {facts[name.lower()]!r}"
        return ""

    def record(self) -> DeviationRecord:
        """The entry as results.json gives it."""
        rules = self.rules
        forms = ". Or ".join(dict.fromkeys(map(str, rules)))
        record: DeviationRecord = {
            "file": self.file,
            "cases": self.cases if all(rule.selector.cases for rule in rules) else ["*"],
            "check": self.check,
            "reason": self.reason,
            "limits": forms if len(rules) > 1 else rules[0].limits,
        }
        if selections := [text for text in dict.fromkeys(str(r.selector) for r in rules) if text]:
            record["selects"] = "; ".join(selections)
        if any(rule.excuses_anything(self.check) for rule in rules):
            record["excuses_anything"] = True
        return record


def applicable(
    entries: Iterable[Deviation], backend_name: str, capabilities: Capabilities
) -> list[Deviation]:
    """The entries whose `backends` and `when` fit this backend."""
    return [entry for entry in entries if not entry.unmet_condition(backend_name, capabilities)]


def for_other_data(entries: Iterable[Deviation], case_ids: Sequence[str]) -> list[Deviation]:
    """The rules for these cases' values, made fit for a sweep or for a case that is being shrunk.

    There a case's id and its share of wrong values say nothing, so neither is asked for. A rule
    that has no other limit is left out, as is one that asks for a kernel's notes.
    """
    fit = []
    for entry in entries:
        rules = tuple(
            Rule(replace(rule.selector, cases=()), replace(rule.effect, max_share=None))
            for rule in entry.rules
            if any(map(rule.selector.covers, case_ids))
            and not rule.selector.notes
            and (rule.effect.input_range or not rule.effect.takes_any_value)
        )
        if rules and entry.check == "value":
            fit.append(replace(entry, rules=rules))
    return fit


def for_any_case(entries: Iterable[Deviation]) -> list[Deviation]:
    """The rules that excuse a whole finding, whatever the case's id and data."""

    def is_general(rule: Rule, check: str) -> bool:
        return not rule.selector.cases and (check != "value" or rule.effect.max_share == 1)

    return [
        replace(entry, rules=tuple(rule for rule in entry.rules if is_general(rule, entry.check)))
        for entry in entries
    ]


def pack(entries: Sequence[Deviation]) -> str:
    """As text that can travel between processes."""
    return msgspec.msgpack.encode(entries).hex()  # JSON has no NaN or infinity


def unpack(text: str) -> list[Deviation]:
    return msgspec.msgpack.decode(bytes.fromhex(text), type=list[Deviation])
