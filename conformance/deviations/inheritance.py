"""Judging a graph again, with the recorded faults of its ops in force.

A limit widens the interval of the op that it selects, and the oracle carries that through the
graph. A behaviour gives another answer altogether, and a backend may show it at one op and not
at the next. So each place where it could show is a choice, and the graph is judged under one set
of choices after another. A value is accounted for if it is right under any of them.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..graph.dtypes import Array
from ..graph.node import Node, tensor
from ..numerics.expected import Expected
from ..ops import op
from ..oracle import Adjust, Usual
from ..oracle.findings import Mismatches
from .entry import Deviation
from .scenario import Choice, Scenario
from .selection import Selector, is_elementwise

# How many sets of choices are tried: as many as this much work allows, within these bounds.
_WORK = 20_000_000  # elements, summed over the nodes and the tries
_FEWEST_TRIES, _MOST_TRIES = 4, 64


@dataclass(frozen=True)
class Judgement:
    """The outcome under one set of choices. The arrays are over the wrong elements."""

    rules: list[Deviation]  # those that took effect
    nodes: list[Node]  # where they did
    right: Array
    unseen: Array  # where any value would have been right


def judgements(
    wrong: Mismatches, wanted: Array, rules: Sequence[Deviation], applied: Sequence[Deviation] = ()
) -> Iterator[Judgement]:
    """Judge the `wanted` elements under each set of choices, the likeliest first.

    `applied` are rules that the caller has held against the result itself. They are still in
    force at other nodes.
    """
    if not (wrong.graph and wrong.node and wrong.rejudge) or wrong.indices is None:
        return
    graph, result, indices = wrong.graph, wrong.node, wrong.indices[wanted]
    selector = Selector(graph)
    is_lone = not graph.returns_tuple and all(arg.is_leaf for arg in result.args)
    cropped = _cropped(result, len(indices)) if is_lone and is_elementwise(result) else None
    results = [cropped] if cropped else graph.roots
    spent = {(rule, cropped or result) for rule in applied}

    work = sum(node.size for node in selector.nodes) + 1
    queue: deque[frozenset[Choice]] = deque([frozenset()])
    seen = set(queue)
    for _ in range(min(max(_WORK // work, _FEWEST_TRIES), _MOST_TRIES)):
        if not queue:
            return
        flipped = queue.popleft()
        scenario = Scenario(selector, results, rules, spent, flipped)
        adjust = _only_at(indices, cropped, scenario.adjust) if cropped else scenario.adjust
        right, free = wrong.rejudge(adjust)
        if scenario.in_effect:
            used = list(dict.fromkeys(rule for rule, _ in scenario.in_effect))
            nodes = [node for _, node in scenario.in_effect]
            unseen = free | any(rule.chaotic for rule in used)
            yield Judgement(used, nodes, right & wanted, unseen)
        for change in _changes([choice for choice in scenario.choices if choice not in flipped]):
            if (following := flipped | change) not in seen:
                seen.add(following)
                queue.append(following)


def _changes(choices: Sequence[Choice]) -> Iterator[frozenset[Choice]]:
    """All the like choices of one rule together, then each choice alone."""
    for kind in dict.fromkeys((choice.rule, choice.what) for choice in choices):
        yield frozenset(each for each in choices if (each.rule, each.what) == kind)
    for choice in choices:
        yield frozenset([choice])


def _cropped(node: Node, length: int) -> Node:
    """An elementwise op of inputs and constants, on vectors of this length instead."""
    args = [
        tensor(arg.attrs["index"], (length,), arg.dtype) if arg.op == "input" else arg
        for arg in node.args
    ]
    return op(node.op, *args, **node.attrs)


def _only_at(indices: Array, cropped: Node, adjust: Adjust) -> Adjust:
    """Compute just these elements of a lone op, which are often a few among many thousands."""

    def adjust_some(node: Node, args: Sequence[Expected], usual: Usual) -> Expected:
        def pick(array: Array) -> Array:
            return np.broadcast_to(array, node.shape).ravel()[indices]

        def put_back(array: Array) -> Array:
            whole = np.zeros(node.size, array.dtype)
            whole[indices] = array
            return whole.reshape(node.shape)

        picked = [
            _mapped(x, pick) if arg.op == "input" else x
            for x, arg in zip(args, node.args, strict=True)
        ]
        return _mapped(adjust(cropped, picked, usual), put_back)

    return adjust_some


def _mapped(x: Expected, function: Callable[[Array], Array]) -> Expected:
    return replace(
        x.map(function), bit_exact=None if x.bit_exact is None else function(x.bit_exact)
    )
