"""Holding a finding against the entries in force."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..graph.dtypes import FORMATS, Array
from ..graph.graph import Graph
from ..oracle.findings import Finding, Mismatches
from ..support import globs
from . import inheritance, limits
from .entry import Deviation
from .selection import Selector, stands_alone


@dataclass(frozen=True)
class Account:
    """How much of a finding the recorded faults account for."""

    excused: bool  # all of it
    entries: list[Deviation] = field(default_factory=list)  # that account for some of it
    left: Array | None = None  # for measured wrong values: which of them nothing accounts for
    unchecked: bool = False  # it is excused, but nonsense would have been too


def account(
    finding: Finding, case_id: str, deviations: Iterable[Deviation], graph: Graph | None = None
) -> Account:
    """Wrong values know their graph. For any other finding, entries that select ops need it."""
    wrong = finding.mismatches
    graph = graph or (wrong.graph if wrong else None)
    selector = Selector(graph) if graph else None
    said = f"{finding.message}\n{finding.stderr}"
    entry_of = {
        rule: entry
        for entry in deviations
        if entry.check == finding.check
        for rule in entry.rules
        if rule.covers(case_id)
        and (not rule.message or any(text in said for text in rule.message))
        and (selector.fits(rule) if selector else not (rule.selects_ops or rule.selects_graphs))
        and (not rule.notes or any(globs.matches(note, rule.notes) for note in finding.notes))
    }
    if finding.check != "value":
        for rule, entry in entry_of.items():
            if not rule.selects_ops or (selector and selector.selects_any(rule)):
                return Account(True, [entry], unchecked=rule.excuses_anything)
        return Account(False)
    if wrong is None:
        return Account(False)  # nothing was measured, so it cannot be shown to be inside a limit

    ledger = _Ledger(wrong)
    ledger.settle(list(entry_of))
    entries = list(dict.fromkeys(entry_of[rule] for rule in ledger.taken))
    excused = bool(entries) and not ledger.left.any()
    return Account(excused, entries, ledger.left, excused and ledger.is_unchecked)


def excuse(
    finding: Finding, case_id: str, deviations: Iterable[Deviation], graph: Graph | None = None
) -> list[Deviation] | None:
    """The entries that together excuse the finding, or None if some of it is left."""
    result = account(finding, case_id, deviations, graph)
    return result.entries if result.excused else None


class _Ledger:
    """Which wrong elements are still to be accounted for, and which rules took the others."""

    def __init__(self, wrong: Mismatches) -> None:
        self._wrong = wrong
        self.left = np.ones(len(wrong.ulp), bool)
        self.taken: Counter[Deviation] = Counter()
        self._unseen = 0  # how many were excused where any value would have been

    @property
    def is_unchecked(self) -> bool:
        return 2 * self._unseen > self._wrong.compared or any(
            rule.excuses_anything for rule in self.taken
        )

    def settle(self, rules: Sequence[Deviation]) -> None:
        """Limits on the result come first, since they cost little. A rule that takes any value
        comes last, so that it is blamed only for what nothing else explains.
        """
        direct = [rule for rule in rules if self._is_about_result(rule)]
        inherited = [rule for rule in rules if rule.selects_ops]
        self._apply([rule for rule in direct if not rule.takes_any_value])
        if self.left.any() and self._may_inherit(inherited, direct):
            for judgement in inheritance.judgements(self._wrong, self.left, inherited, direct):
                self._take(judgement.rules, judgement.right, judgement.unseen)
                if not self.left.any():
                    return
        self._apply(direct)

    def _is_about_result(self, rule: Deviation) -> bool:
        if not rule.selects_ops:
            return True
        graph, node = self._wrong.graph, self._wrong.node
        if rule.behaves or not graph or not node or (rule.input_range and not self._wrong.operands):
            return False
        return Selector(graph).operands(rule, node) is not None and stands_alone(node)

    def _may_inherit(self, rules: Sequence[Deviation], direct: Sequence[Deviation]) -> bool:
        if not self._wrong.graph:
            return False
        selector = Selector(self._wrong.graph)
        return any(rule not in direct and selector.selects_any(rule) for rule in rules)

    def _apply(self, rules: Sequence[Deviation]) -> None:
        waiting = [(rule, limits.inside(rule, self._wrong)) for rule in rules if self.left.any()]
        # A rule over its share is tried again once others have taken theirs, so that the order of
        # the rules never decides the outcome.
        while waiting:
            over_share = [
                (rule, inside)
                for rule, inside in waiting
                if not self._take([rule], inside, inside & self._is_blind(rule))
            ]
            waiting = over_share if len(over_share) < len(waiting) else []

    def _is_blind(self, rule: Deviation) -> bool:
        """Whether the rule's limits leave no digit of this result's dtype checked."""
        node = self._wrong.node
        if rule.chaotic:
            return True
        if node and node.dtype in FORMATS and rule.max_ulp and rule.max_abs is None:
            return rule.max_ulp * FORMATS[node.dtype].epsilon >= 1
        return rule.takes_any_value

    def _take(self, rules: Sequence[Deviation], right: Array, unseen: Array) -> bool:
        """Let the rules have the elements that they explain, unless that is over a share."""
        count = int(np.count_nonzero(right & self.left))
        shares = [(self.taken[rule] + count) / self._wrong.compared for rule in rules]
        if any(share > (rule.max_share or 1) for rule, share in zip(rules, shares, strict=True)):
            return False
        if count:
            self.taken.update(dict.fromkeys(rules, count))
            self._unseen += int(np.count_nonzero(right & unseen & self.left))
            self.left = self.left & ~right
        return True


def for_other_data(deviations: Iterable[Deviation], case_ids: Sequence[str]) -> list[Deviation]:
    """The rules for these cases' values, made fit for a sweep or for a case that is being shrunk.

    There a case's id and its share of wrong values say nothing, so neither is asked for. A rule
    that has no other limit is left out, as is one that asks for a kernel's notes.
    """
    return [
        replace(rule, cases=(), max_share=None)
        for entry in deviations
        for rule in entry.rules
        if rule.check == "value"
        and any(map(rule.covers, case_ids))
        and not rule.notes
        and (rule.input_range or not rule.takes_any_value)
    ]


def left_over(wrong: Mismatches, rules: Sequence[Deviation]) -> Array:
    """Which of the wrong elements these rules, from `for_other_data`, do not account for."""
    ledger = _Ledger(wrong)
    ledger.settle([rule for rule in rules if not wrong.graph or Selector(wrong.graph).fits(rule)])
    return ledger.left
