"""What a graph's nodes may give if its recorded faults show at some places and not at others."""

import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..graph.dtypes import FORMATS, INTEGERS
from ..graph.node import Node, evaluate, walk
from ..numerics.expected import Expected
from ..oracle import Usual
from . import behaviours, expressions, limits
from .entry import Deviation
from .selection import Selector, is_elementwise, only_moves_data


class Choice(NamedTuple):
    """A place where a rule may take effect, or not."""

    rule: Deviation
    node: Node
    what: str  # tells apart the choices of one rule at one node


class Scenario:
    """One pass of the oracle. Each choice goes the likelier way, unless it is among `flipped`.

    A rule is left out at the nodes with which `spent` pairs it.
    """

    def __init__(
        self,
        selector: Selector,
        results: Collection[Node],
        rules: Sequence[Deviation],
        spent: Collection[tuple[Deviation, Node]],
        flipped: frozenset[Choice],
    ) -> None:
        self._selector, self._results, self._rules = selector, results, rules
        self._spent, self._flipped = spent, flipped
        # A formula may read the operands of its operands. One pass can compute a node many times
        # over, so these are found by the identity of the result, for as long as that lives.
        self._operands: dict[tuple[Node, int], dict[Node, Expected]] = {}
        self._patterns = " ".join(text for rule in rules if rule.becomes for text in rule.pattern)
        self._replacing: list[tuple[str, ...]] = []  # the kinds of op whose formulas are under way
        self.choices: dict[Choice, None] = {}  # that were met, in order
        self.in_effect: dict[tuple[Deviation, Node], None] = {}

    def adjust(self, node: Node, args: Sequence[Expected], usual: Usual) -> Expected:
        """The oracle's hook."""
        result = self._expect(node, list(args), usual)
        # Whatever happened inside the graph, a result has been stored in its dtype.
        return behaviours.wrapped(result, node.dtype) if node in self._results else result

    def _chosen(self, rule: Deviation, node: Node, what: str, likely: bool = True) -> bool:
        choice = Choice(rule, node, what)
        self.choices[choice] = None
        chosen = likely != (choice in self._flipped)
        if chosen:
            self.in_effect[rule, node] = None
        return chosen

    def _expect(self, node: Node, args: list[Expected], usual: Usual) -> Expected:
        given = dict(zip(node.args, args, strict=True))
        selected = {
            rule: named
            for rule in self._rules
            if (named := self._selector.operands(rule, node)) is not None
            and (rule, node) not in self._spent
        }
        for rule in selected:
            args = self._read(rule, node, args)
        result = self._compute(node, args, usual, selected)
        for rule in selected:
            if rule.behaviour == behaviours.FLUSHES:
                changed = behaviours.flushed(result, node.dtype)
                result = changed if changed and self._chosen(rule, node, "result") else result
            elif rule.behaviour == behaviours.NO_OVERFLOW:
                # It checks less than any other choice, so it waits until it is needed. A formula's
                # step cannot wait: the formula is dropped if it changes nothing.
                changed = behaviours.without_overflow(node, args, result)
                if changed and self._chosen(rule, node, "open", likely=bool(self._replacing)):
                    result = changed
            elif not rule.behaves:
                result = self._limited(rule, node, args, result)
        if is_elementwise(node) or f"{node.op}(" in self._patterns:
            result = replace(result)  # an object of its own, even if it is one of the operands
            self._operands[node, id(result)] = given
            weakref.finalize(result, self._operands.pop, (node, id(result)))
        return result

    def _read(self, rule: Deviation, node: Node, args: list[Expected]) -> list[Expected]:
        """The operands as the op sees them."""
        read = []
        for position, (x, arg) in enumerate(zip(args, node.args, strict=True)):
            changed = None
            if rule.behaviour == behaviours.FLUSHES:
                changed = behaviours.flushed(x, arg.dtype)
            elif rule.behaviour == behaviours.SKIPS_NAN:
                changed = behaviours.without_nan(x, node)
            read.append(changed if changed and self._chosen(rule, node, str(position)) else x)
        return read

    def _compute(
        self,
        node: Node,
        args: list[Expected],
        usual: Usual,
        selected: Mapping[Deviation, Mapping[str, Node]],
    ) -> Expected:
        """By the first rule that has another answer, or else as usual."""
        plain = self._plain(node, args, usual, selected)
        for rule, named in selected.items():
            if Choice(rule, node, "whole") in self._flipped:
                continue
            before = dict(self.choices), dict(self.in_effect)
            other = None
            if rule.behaviour == behaviours.DOES_NOT_ROUND and node not in self._results:
                other = behaviours.unrounded(node, args, usual)
            elif (
                _kind(node) not in self._replacing
                and limits.reach_of(rule, node, args).any()
                and (formula := _formula(rule, node, named))
                and _kind(formula) not in self._replacing  # or one formula would undo another
                and (computed := self._by_formula(formula, node, args, usual))
            ):
                # Where the op leaves the sign of a zero open, so does its formula.
                computed = replace(computed, signed_zero=computed.signed_zero and plain.signed_zero)
                other = limits.around(rule, node, args, computed, plain)
            if other and not _is_within(other, plain) and self._chosen(rule, node, "whole"):
                return other
            self.choices, self.in_effect = before
        return plain

    def _plain(
        self, node: Node, args: list[Expected], usual: Usual, selected: Iterable[Deviation]
    ) -> Expected:
        """The op's own expectation, but for integers that are not wrapped."""
        lax = [rule for rule in selected if rule.behaviour == behaviours.DOES_NOT_WRAP]
        if not behaviours.can_stay_unwrapped(node.dtype) or node in self._results:
            lax = []
        if not lax and not any(map(behaviours.is_unwrapped, args, (a.dtype for a in node.args))):
            return usual(args, node)
        wide = behaviours.unwrapped(node, args, usual)
        narrow = behaviours.wrapped(wide, node.dtype)
        if narrow is wide or np.array_equal(wide.value, narrow.value):
            return narrow
        if only_moves_data(node):
            return wide
        if lax and self._chosen(lax[0], node, "wide"):
            return behaviours.defined_in_c(wide, node.dtype)
        return narrow

    def _by_formula(
        self, formula: Node, node: Node, args: list[Expected], usual: Usual
    ) -> Expected | None:
        """The formula's ops have their own bounds and faults, but its own op has no formula."""

        def step(each: Node, operands: list[Expected]) -> Expected:
            if each.op == "constant":
                return Expected.exactly(np.array(each.attrs["value"], each.dtype))
            if each.op == "bitcast" and each.args[0].dtype in FORMATS and each.dtype in INTEGERS:
                return behaviours.bit_patterns(operands[0], each.args[0].dtype, each.dtype)
            return self._expect(each, operands, usual)

        given = self._reached_by(formula, dict(zip(node.args, args, strict=True)))
        if given is None:
            return None
        self._replacing.append(_kind(node))
        (result,) = evaluate([formula], step, given)
        self._replacing.pop()
        return result

    def _reached_by(
        self, formula: Node, given: dict[Node, Expected]
    ) -> dict[Node, Expected] | None:
        """`given`, and the earlier nodes that the formula reads.

        None if those are gone, as they are in the trials of the statistical bound.
        """
        layer = given
        while any(each.op == "input" and each not in given for each in walk([formula], given)):
            layer = {
                arg: operand
                for each, x in layer.items()
                for arg, operand in self._operands.get((each, id(x)), {}).items()
            }
            if not layer:
                return None
            given = layer | given
        return given

    def _limited(self, rule: Deviation, node: Node, args: list[Expected], x: Expected) -> Expected:
        wider = limits.widened(rule, node, args, x)
        # A share can be exceeded on another rule's account, so its rule waits until it is needed.
        if wider and (rule.max_share is None or self._chosen(rule, node, "wider", likely=False)):
            self.in_effect[rule, node] = None
            x = wider
        for what, other, likely in limits.substitutes(rule, node, args, x):
            x = other if self._chosen(rule, node, what, likely and not rule.max_share) else x
        return x


def _kind(node: Node) -> tuple[str, ...]:
    return node.op, expressions.operand_dtype(node), node.dtype


def _formula(rule: Deviation, node: Node, named: Mapping[str, Node]) -> Node | None:
    """What the rule says is computed in the node's place, if it says so."""
    try:
        if rule.behaviour == behaviours.REGROUPS:
            return behaviours.regrouped(node)
        if rule.becomes:
            return expressions.build(expressions.parse(rule.becomes), named, node)
    except ValueError:  # it has no meaning for these dtypes or shapes
        pass
    return None


def _is_within(x: Expected, usual: Expected) -> bool:
    """Whether `x` allows nothing that `usual` does not."""
    within = (x.low >= usual.low) & (x.high <= usual.high)
    if x.is_float:
        within = within | (np.isnan(x.low) & np.isnan(usual.low))
        if usual.signed_zero:
            same_sign = x.signed_zero & (np.signbit(x.value) == np.signbit(usual.value))
            within = within & ((usual.value != 0) | same_sign)
    if x.nan_allowed is not None:
        within = within & (~x.nan_allowed | (usual.nan_allowed is not None and usual.nan_allowed))
    if x.unchecked is not None:
        within = within & ~x.unchecked
    return bool(np.all(within if usual.unchecked is None else within | usual.unchecked))
