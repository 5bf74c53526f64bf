"""Judging a result again, with the recorded faults of its ops in force.

The oracle lets a hook stand in for each op's own rule. A scenario is such a hook: it changes what
is expected of the ops that are selected, and the oracle carries that on through the graph. The
package's docstring has the terms and an example.
"""

import contextlib
import itertools
import weakref
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..graph.dtypes import FORMATS, INTEGERS, Array
from ..graph.node import Node, evaluate, tensor, walk
from ..numerics.expected import Expected
from ..numerics.rounding import nearest
from ..ops.nodes import with_operands
from ..ops.queries import is_derivative, is_elementwise, operand_dtype
from ..oracle import Adjust, Usual
from ..oracle.findings import Mismatches
from . import behaviours, limits
from .behaviours import Step, behaviour_of
from .entry import Rule
from .selector import Scope

# How many scenarios are tried: as many as this much work allows, within these bounds.
_WORK = 20_000_000  # elements, summed over the nodes and the scenarios
_FEWEST_TRIES, MOST_TRIES = 4, 64
_TRIALS = 25  # about as many as a statistical bound takes


class Choice(NamedTuple):
    rule: Rule
    node: Node
    name: str  # tells apart the choices of one rule at one node


class Scenario:
    """One pass of the oracle. Each choice goes the likelier way, unless it is among `flipped`.

    `already_held` are rules that the caller has held against the result itself. They are in force
    only at the other nodes.
    """

    def __init__(
        self,
        scope: Scope,
        rules: Sequence[Rule],
        already_held: Collection[Rule] = (),
        flipped: frozenset[Choice] = frozenset(),
    ) -> None:
        self._scope, self._rules = scope, rules
        self._already_held, self.flipped = already_held, flipped
        self.choices: dict[Choice, bool] = {}  # that were met, in order, and whether taken
        self.preferences: dict[Choice, None] = {}  # choices that hold for the whole graph
        self.in_effect: dict[Rule, None] = {}
        self._operands = _Operands(rules)
        self._being_replaced: list[tuple[str, ...]] = []  # the ops whose formulas are under way

    def adjust(self, node: Node, args: Sequence[Expected], usual: Usual) -> Expected:
        """The oracle's hook."""
        x = self._expect(node, list(args), usual)
        if node not in self._scope.roots:
            return x
        # Whatever happened inside the graph, a result has been stored in its dtype.
        if node.dtype in FORMATS and any(choice.name == "unrounded" for choice in self.taken):
            low, high = (nearest(end, FORMATS[node.dtype]) for end in (x.low, x.high))
            return x.widened_to(low).widened_to(high)
        return behaviours.wrapped(x, node.dtype)

    @property
    def taken(self) -> list[Choice]:
        return [choice for choice, is_taken in self.choices.items() if is_taken]

    def _takes(self, step: Step, name: str, is_likely: bool = True) -> bool:
        choice = Choice(step.rule, step.node, name)
        self.choices[choice] = is_likely != (choice in self.flipped)
        if self.choices[choice]:
            self.in_effect[step.rule] = None
        return self.choices[choice]

    def _prefers(self, rule: Rule, name: str) -> bool:
        choice = Choice(rule, self._scope.roots[0], name)
        self.preferences[choice] = None
        return choice in self.flipped

    def _expect(self, node: Node, args: list[Expected], usual: Usual) -> Expected:
        given, is_result = dict(zip(node.args, args, strict=True)), node in self._scope.roots
        formula = partial(self._evaluate, node, args, usual)
        apply = partial(self._apply, node, usual)
        steps = [
            Step(rule, node, named, args, usual, is_result, formula, self._prefers, apply)
            for rule in self._rules
            if (named := rule.selector.match(node, self._scope)) is not None
            and not (is_result and rule in self._already_held)
        ]
        for step, (position, arg) in itertools.product(steps, enumerate(node.args)):
            read = behaviour_of(step.rule.effect).operand
            changed = read and read(args[position], arg.dtype, node)
            if changed and self._takes(step, f"operand {position}"):
                args[position] = changed  # the steps share this list
        plain = usual(args) if is_derivative(node) else behaviours.plain(node, args, usual)
        x = self._computed(steps, plain)
        for step in steps:
            x = self._written(step, x) if step.rule.effect.predicts else self._limited(step, x)
        return self._operands.remember(node, x, given)

    def _computed(self, steps: Sequence[Step], plain: Expected) -> Expected:
        """The first other answer that a rule has for the op, or else the plain one."""
        # A formula's own ops may go unwrapped, so formulas come first.
        for step in sorted(steps, key=lambda step: not step.rule.effect.becomes):
            instead = behaviour_of(step.rule.effect).instead
            if not instead or Choice(step.rule, step.node, "formula") in self.flipped:
                continue
            before = dict(self.choices), dict(self.in_effect)
            answers: list[limits.Allowed] = []
            with contextlib.suppress(ValueError):  # it has no meaning for these dtypes or shapes
                answers += instead(step)
            for name, other, _ in answers:
                # Where the op leaves the sign of a zero open, so does what replaces it.
                other = replace(other, signed_zero=other.signed_zero and plain.signed_zero)
                if not _is_within(other, plain):
                    if self._takes(step, name):
                        return other
                    before[0][Choice(step.rule, step.node, name)] = False
            self.choices, self.in_effect = before  # forget what was met inside an unused formula
        return plain

    @contextlib.contextmanager
    def _replacing(self, node: Node, other: Node) -> Iterator[None]:
        """Raises ValueError where one formula would be applied to itself, or undo another."""
        if _kind(node) in self._being_replaced or _kind(other) in self._being_replaced:
            raise ValueError(f"{node.op} is being replaced already")
        self._being_replaced.append(_kind(node))
        try:
            yield
        finally:
            self._being_replaced.pop()

    def _apply(self, node: Node, usual: Usual, other: Node, args: list[Expected]) -> Expected:
        with self._replacing(node, other):
            return self._expect(other, args, usual)

    def _evaluate(
        self, node: Node, args: Sequence[Expected], usual: Usual, formula: Node
    ) -> Expected:
        """The formula's ops have their own bounds, and their own recorded faults."""

        def step(each: Node, operands: list[Expected]) -> Expected:
            if each.op == "constant":
                return Expected.exactly(np.array(each.attrs["value"], each.dtype))
            if each.op == "bitcast" and each.args[0].dtype in FORMATS and each.dtype in INTEGERS:
                return behaviours.bit_patterns(operands[0], each.args[0].dtype, each.dtype)
            return self._expect(each, operands, usual)

        given = self._operands.needed_by(formula, dict(zip(node.args, args, strict=True)))
        with self._replacing(node, formula):
            return evaluate([formula], step, given)[0]

    def _written(self, step: Step, x: Expected) -> Expected:
        behaviour = behaviour_of(step.rule.effect)
        changed = behaviour.result and behaviour.result(step, x)
        # Inside a formula it cannot wait: a formula that changes nothing is dropped.
        is_likely = not behaviour.is_last_resort or bool(self._being_replaced)
        return changed if changed and self._takes(step, "result", is_likely) else x

    def _limited(self, step: Step, x: Expected) -> Expected:
        effect, node, aligned = step.rule.effect, step.node, is_elementwise(step.node)
        where = limits.reach(effect, step.args if aligned else (), node.shape)
        unsure = np.zeros((), bool)
        for mask in (mask for arg in step.args if (mask := arg.uncertain()) is not None):
            unsure = unsure | (mask if aligned else mask.any())
        for name, other, is_likely in limits.allowed(effect, node.dtype, x, where, unsure):
            # Other rules' mismatches count against a `max_share`, so such a rule is tried last.
            if name == "wider" and effect.max_share is None:
                self.in_effect[step.rule], x = None, other  # it rules nothing out: no choice
            elif self._takes(step, name, is_likely and effect.max_share is None):
                x = other
        return x


class _Operands:
    """What each value was computed from, since a formula may read its operands' operands.

    The oracle may compute one node many times in a pass, so a value is found by its identity, for
    as long as it lives.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        patterns = [text for rule in rules if rule.effect.becomes for text in rule.selector.pattern]
        self._patterns = " ".join(patterns)
        self._of: dict[tuple[Node, int], dict[Node, Expected]] = {}

    def remember(self, node: Node, x: Expected, operands: dict[Node, Expected]) -> Expected:
        if is_elementwise(node) or f"{node.op}(" in self._patterns:
            x = replace(x)  # an object of its own, even if it is one of the operands
            self._of[node, id(x)] = operands
            weakref.finalize(x, self._of.pop, (node, id(x)))
        return x

    def needed_by(self, formula: Node, given: dict[Node, Expected]) -> dict[Node, Expected]:
        """`given`, and the earlier values that the formula reads.

        Raises ValueError if those are gone, as they are in the trials of the statistical bound.
        """
        layer = given
        while any(each.op == "input" and each not in given for each in walk([formula], given)):
            earlier = (self._of.get((node, id(x)), {}) for node, x in layer.items())
            if not (layer := {node: x for operands in earlier for node, x in operands.items()}):
                raise ValueError("the formula's operands are gone")
            given = layer | given
        return given


def _kind(node: Node) -> tuple[str, ...]:
    return node.op, operand_dtype(node), node.dtype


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
    return bool(np.all((within & ~x.unchecked_mask) | usual.unchecked_mask))


def scenarios(
    scope: Scope, rules: Sequence[Rule], already_held: Collection[Rule] = ()
) -> Iterator[Scenario]:
    """The likeliest first. Run each before asking for the next, which flips choices that it met."""
    queue: deque[frozenset[Choice]] = deque([frozenset()])
    seen = set(queue)
    while queue:
        yield (scenario := Scenario(scope, rules, already_held, queue.popleft()))
        met = [*scenario.preferences, *scenario.choices]
        choices = [choice for choice in met if choice not in scenario.flipped]
        # All the like choices of one rule together, and then each choice alone.
        kinds = dict.fromkeys((choice.rule, choice.name) for choice in choices)
        changes = [[each for each in choices if (each.rule, each.name) == kind] for kind in kinds]
        for change in [*changes, *([choice] for choice in choices)]:
            if (following := scenario.flipped.union(change)) not in seen:
                seen.add(following)
                queue.append(following)


class Judgement(NamedTuple):
    """The outcome of one scenario. The arrays are over the wrong elements."""

    rules: list[Rule]  # those that took effect
    right: Array
    unchecked: Array  # where any value would have been right


def judgements(
    wrong: Mismatches,
    wanted: Array,
    rules: Sequence[Rule],
    already_held: Collection[Rule] = (),
    most: int = MOST_TRIES,
) -> Iterator[Judgement]:
    """Judge the `wanted` elements in each scenario in which a rule takes effect."""
    scope, result = Scope.of(wrong), wrong.node
    tries = max(_WORK // work_of_a_pass(wrong), _FEWEST_TRIES)
    # Of a lone elementwise op, only the wanted elements are computed: often a few of thousands.
    indices, cropped = wrong.indices[wanted], None
    is_lone = all(
        x.op == "constant" or (x.is_leaf and x.shape == result.shape) for x in result.args
    )
    if is_elementwise(result) and is_lone:
        cropped = _on_vectors(result, len(indices))
        scope = Scope(wrong.graph, cropped)

    for scenario in itertools.islice(scenarios(scope, rules, already_held), min(tries, most)):
        adjust = _only_at(indices, result, cropped, scenario) if cropped else scenario.adjust
        right, unchecked = wrong.rejudge(adjust)
        if used := list(scenario.in_effect):
            is_chaotic = any(rule.effect.chaotic for rule in used)
            yield Judgement(used, right & wanted, unchecked | is_chaotic)


def work_of_a_pass(wrong: Mismatches) -> int:
    """About how many elements the oracle computes to judge this result once."""
    elements = sum(node.size for node in Scope.of(wrong).nodes)
    has_trials = wrong.comparison.expected.statistical or wrong.comparison.jointly_wrong
    return (1 + elements) * (_TRIALS if has_trials else 1)


def _on_vectors(node: Node, length: int) -> Node:
    args = [
        tensor(arg.attrs["index"], (length,), arg.dtype) if arg.op == "input" else arg
        for arg in node.args
    ]
    return with_operands(node, args)


def _only_at(indices: Array, result: Node, cropped: Node, scenario: Scenario) -> Adjust:
    """A hook that computes just these elements of the result, as `cropped`."""

    def pick(array: Array) -> Array:
        return array.ravel()[indices]

    def put_back(array: Array) -> Array:
        whole = np.zeros(result.size, array.dtype)
        whole[indices] = array
        return whole.reshape(result.shape)

    def adjust(node: Node, args: Sequence[Expected], usual: Usual) -> Expected:
        if node != result:
            return usual(args)
        pairs = zip(args, node.args, strict=True)
        picked = [x.moved(pick) if arg.op == "input" else x for x, arg in pairs]
        return scenario.adjust(cropped, picked, usual).moved(put_back)

    return adjust
