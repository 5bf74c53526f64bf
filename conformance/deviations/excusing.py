"""Holding a finding against the entries in force."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..numerics.expected import Expected
from ..ops.queries import computes
from ..oracle.compare import Comparison
from ..oracle.findings import SYMPTOMS, Finding, Mismatches
from . import limits
from .effect import Effect
from .entry import Deviation, Rule
from .scenario import Judgement, judgements
from .selector import Scope, producers

_PATIENCE = 8  # more scenarios that are tried, in the hope of one that checks the values


@dataclass(frozen=True)
class Account:
    """How much of a finding the recorded faults account for."""

    excused: bool  # all of it
    entries: list[Deviation] = field(default_factory=list)  # that account for some of it
    left: Array | None = None  # for wrong values: which of them nothing accounts for
    unchecked: bool = False  # it is excused, but nonsense would have been too


def account(
    finding: Finding, case_id: str, entries: Iterable[Deviation], graph: Graph | None = None
) -> Account:
    """Wrong values know their graph. For any other finding, entries that select ops need it."""
    entry_of = rules_for(finding, case_id, entries, graph)
    if finding.check != "value":
        for rule, entry in entry_of.items():
            return Account(True, [entry], unchecked=rule.excuses_anything(finding.check))
    if finding.mismatches is None:
        return Account(False)  # nothing was measured, so it cannot be shown to be inside a limit

    ledger = _Ledger(finding.mismatches, entry_of)
    used = list(dict.fromkeys(entry_of[rule] for rule in ledger.taken))
    excused = bool(used) and not ledger.left.any()
    return Account(excused, used, ledger.left, excused and ledger.is_unchecked)


def excuse(
    finding: Finding, case_id: str, entries: Iterable[Deviation], graph: Graph | None = None
) -> list[Deviation] | None:
    """The entries that together excuse the finding, or None if some of it is left."""
    result = account(finding, case_id, entries, graph)
    return result.entries if result.excused else None


def rules_for(
    finding: Finding, case_id: str, entries: Iterable[Deviation], graph: Graph | None = None
) -> dict[Rule, Deviation]:
    """The rules in force for a finding, each with its entry."""
    selected = _selecting(finding, case_id, entries, graph).items()
    return {rule: entry for rule, entry in selected if rule.selector.fits_finding(finding)}


def left_over(wrong: Mismatches, entries: Iterable[Deviation]) -> Array:
    """Which of the wrong elements these entries, from `for_other_data`, do not account for."""
    return _Ledger(wrong, rules_for(Finding("value", "", wrong), "", entries)).left


def _selecting(
    finding: Finding, case_id: str, entries: Iterable[Deviation], graph: Graph | None
) -> dict[Rule, Deviation]:
    """The rules for this check and case that select the graph, or that a formula may lead to."""
    wrong = finding.mismatches
    scope = Scope.of(wrong) if wrong else Scope(graph) if graph else None
    return {
        rule: entry
        for entry in entries
        if entry.check == finding.check
        for rule in entry.rules
        if rule.selector.covers(case_id)
        and rule.selector.fits_graph(scope)
        and (wrong or rule.selector.has_op_in(scope))
    }


def selects(entry: Deviation, finding: Finding, case_id: str, graph: Graph) -> bool:
    """Whether the entry is for this check, case and graph, whatever its effect."""
    rules = _selecting(finding, case_id, [entry], graph)
    return any(rule.selector.has_op_in(Scope(graph)) for rule in rules)


def why_not_excused(
    finding: Finding, case_id: str, entries: Sequence[Deviation], graph: Graph
) -> Iterator[tuple[Deviation, str]]:
    """For each entry that selects the graph of a finding which is not excused: why it is not."""
    entry_of = _selecting(finding, case_id, entries, graph)
    fitting = [rule for rule in entry_of if rule.selector.fits_finding(finding)]
    wrong = finding.mismatches
    ledger = wrong and _Ledger(wrong, fitting)
    for rule, entry in entry_of.items():
        if wrong and not rule.selector.has_op_in(Scope.of(wrong)):
            continue
        if rule not in fitting:
            key = "message" if rule.selector.message else "notes"
            yield entry, f"It says, {rule}. The failure does not show its `{key}`."
        elif ledger and (reason := ledger.why_not(rule, entry.shared)):
            yield entry, f"It says, {rule}. {reason}"


class _Ledger:
    """Which wrong elements these rules leave unexplained, and which rules took the others.

    Limits on the result come first, since they cost little. A rule that takes any value comes
    last, so that it is named only for what nothing else explains.
    """

    def __init__(self, wrong: Mismatches, rules: Collection[Rule]) -> None:
        self._wrong, self._scope = wrong, Scope.of(wrong)
        self.left = np.ones(len(wrong.indices), bool)
        self.taken: Counter[Rule] = Counter()
        self._unchecked = 0  # how many were excused where any value would have been
        self._tried: set[Rule] = set()  # that allowed some other answer than the right one
        self._shares: dict[Rule, float] = {}  # that were needed, and were over `max_share`

        on_result = [rule for rule in rules if self._is_about_result(rule)]
        on_ops = [rule for rule in rules if rule.is_about_ops]
        self._hold([rule for rule in on_result if not rule.effect.takes_any_value])
        inherited = (rule for rule in on_ops if rule not in on_result)
        if self.left.any() and any(rule.selector.has_op_in(self._scope) for rule in inherited):
            self._hold_scenarios(judgements(wrong, self.left, on_ops, on_result))
        self._hold(on_result)

    @property
    def is_unchecked(self) -> bool:
        mostly = 2 * self._unchecked > self._wrong.compared
        return mostly or any(rule.excuses_anything() for rule in self.taken)

    def why_not(self, rule: Rule, is_bundled: bool) -> str:
        """Bundled entries select many graphs, so one that changes nothing gets no sentence."""
        left = f"{np.count_nonzero(self.left):,}"
        if rule in self._shares and rule not in self.taken:
            return f"It would have to excuse {self._shares[rule]:.2%} of the values."
        if rule in self.taken:
            return (
                f"It explains {self.taken[rule]:,} of the wrong values, and not the other {left}."
            )
        if rule in self._tried:
            return "It allows other answers here, but not the ones that the backend gave."
        if is_bundled:
            return ""
        if rule.effect.input_range and not self._wrong.operands:
            return "It changes nothing here. `input_range` holds only for elementwise ops."
        if rule.effect.behaviour.startswith("does-not"):
            return "It changes nothing here. It acts only on a value that another op reads."
        return "It changes nothing here: no op that it selects has values that it would affect."

    def _is_about_result(self, rule: Rule) -> bool:
        """If so, it can be held against the result without a new pass of the oracle."""
        node, effect = self._wrong.node, rule.effect
        if not rule.is_about_ops:
            return True
        if effect.predicts or (effect.input_range and not self._wrong.operands):
            return False
        is_selected = rule.selector.match(node, self._scope) is not None
        return is_selected and not any(map(computes, producers(node)))

    def _hold_scenarios(self, outcomes: Iterable[Judgement]) -> None:
        """A scenario that leaves most values unchecked is used only if no better one follows."""
        blind: list[Judgement] = []
        waited = 0
        for each in outcomes:
            is_blind = 2 * np.count_nonzero(each.right & each.unchecked) > self._wrong.compared
            self._take(each.rules, each.right & ~(each.unchecked & is_blind), each.unchecked)
            blind += [each] * bool(is_blind)
            explained = np.any([~self.left, *(other.right for other in blind)], axis=0)
            waited += explained.all()
            if not self.left.any() or waited > _PATIENCE:
                break
        for each in blind:
            self._take(*each)

    def _hold(self, rules: Sequence[Rule]) -> None:
        waiting = {rule: self._inside(rule.effect) for rule in rules if self.left.any()}
        # A rule over its share is tried again once others have taken theirs, so that the order of
        # the rules never decides the outcome.
        while waiting:
            dtype = self._wrong.node.dtype
            over_share = {
                rule: inside
                for rule, inside in waiting.items()
                if not self._take([rule], inside, inside & rule.effect.checks_no_digit(dtype))
            }
            waiting = over_share if len(over_share) < len(waiting) else {}

    @np.errstate(all="ignore")
    def _inside(self, effect: Effect) -> Array:
        """Which of the wrong elements are inside every limit but `max_share`."""
        wrong = self._wrong
        inside = np.array([name in effect.symptoms for name in SYMPTOMS])[wrong.symptom]
        inside &= limits.reach(effect, list(map(Expected.exactly, wrong.operands)), inside.shape)
        if not inside.any():
            return np.asarray(inside)
        indices = wrong.indices[inside]
        x, got = wrong.comparison.expected.moved(lambda a: a[indices]), wrong.comparison.output
        # Only the limit counts, and not the op's own bound, which an RMS finding stays within.
        has_bound = x.low < x.high
        x = replace(
            x, low=np.where(has_bound, x.value, x.low), high=np.where(has_bound, x.value, x.high)
        )
        others = limits.allowed(effect, wrong.node.dtype, x, np.ones(indices.shape, bool))
        right = [Comparison(other.expected, got[indices]).right for other in others]
        inside[inside] = np.any(right, axis=0)
        return np.asarray(inside)

    def _take(self, rules: Sequence[Rule], right: Array, unchecked: Array) -> bool:
        """Let the rules have the elements that they explain, unless that is over a share."""
        self._tried.update(rules)
        count = int(np.count_nonzero(right & self.left))
        shares = {rule: (self.taken[rule] + count) / self._wrong.compared for rule in rules}
        if over := {r: share for r, share in shares.items() if share > (r.effect.max_share or 1)}:
            self._shares |= over
            return False
        if count:
            self.taken.update(dict.fromkeys(rules, count))
            self._unchecked += int(np.count_nonzero(right & unchecked & self.left))
            self.left = self.left & ~right
        return True
