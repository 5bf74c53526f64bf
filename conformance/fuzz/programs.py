"""From grown nodes to a trial: its outputs, and some of the features that the backend claims."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..graph.case import Call
from ..graph.graph import Graph, Update
from ..graph.node import Node, evaluate, tensor, walk
from ..graph.random import Random
from ..graph.size import Size
from ..ops import OPS, Composite, Movement, op
from ..run.reference import Reference
from .growing import MOST_OPS, Growth, can_be_checked
from .trial import Trial

_FEATURE_ODDS = 8
_MOST_OUTPUTS = 3
_REPLAYS = 4  # a JIT captures on its second call
_LENGTH_ATTRIBUTES = ("shape", "stop")
_DYNAMIC_FAMILIES = ("unary", "binary", "cast", "reduce", "matmul", "softmax", "layout")


def program(growth: Growth, claimed: Collection[str], name: str, random: Random) -> Trial:
    """Raises ValueError if the nodes make no graph of the right size."""
    features = {each for each in sorted(claimed) if not random.pick(range(_FEATURE_ODDS))}
    if "outputs" not in features:
        growth.stack_ends()
    outputs = growth.ends()[: _MOST_OUTPUTS if "outputs" in claimed else 1]
    if "outputs" in features:  # one that another op reads as well
        outputs = list(dict.fromkeys([*outputs, random.pick(growth.nodes[1:])]))
    written = _update(growth, random) if "updates" in features else []
    if not 2 <= growth.count(*outputs, *written) <= MOST_OPS:
        raise ValueError("it has too few ops, or too many")

    nodes = walk([*outputs, *written])
    numbers = [node.attrs["index"] for node in nodes if node.op == "input"]
    datasets = [growth.arrays]
    if "replay" in features:
        datasets += filter(None, (growth.other_arrays(nodes) for _ in range(3)))
    roots = _with_inputs(
        [*outputs, *written], lambda x: tensor(numbers.index(x.attrs["index"]), x.shape, x.dtype)
    )
    is_roomy = growth.count(*outputs) + len(numbers) <= MOST_OPS
    if "devices" in features and is_roomy and not written:
        roots = _with_inputs(roots, _placement(random))
    updates = [Update(*roots[len(outputs) :])] if written else []
    seed = random.pick(range(1_000)) if "schedules" in features else None
    graph = Graph(roots[: len(outputs)], updates, "replay" in features, seed)
    datasets = [[arrays[number] for number in numbers] for arrays in datasets]
    trial = Trial(name, graph, datasets, [Call()] * _REPLAYS * graph.replay)
    if "dynamic" in features and not graph.features & {"devices", "gradients"}:
        with suppress(ValueError):
            return _dynamic(trial, growth, random)
    return trial


def _update(growth: Growth, random: Random) -> list[Node]:
    """The target and the value of an update, if some value fits over an input or a view of one."""

    def is_target(node: Node) -> bool:
        while node.writable and isinstance(record := OPS[node.op], Movement) and record.is_view:
            node = node.args[0]
        return node.op == "input"

    pairs = [
        [target, value]
        for target in filter(is_target, growth.nodes)
        for value in growth.nodes
        if value != target and (value.shape, value.dtype) == (target.shape, target.dtype)
    ]
    return random.pick(pairs) if pairs else []


def _with_inputs(roots: Sequence[Node], replacement: Callable[[Node], Node]) -> list[Node]:
    def rebuilt(node: Node, args: list[Node]) -> Node:
        if node.op == "input":
            return replacement(node)
        return node if node.is_leaf else op(node.op, *args, **node.attrs)

    return evaluate(roots, rebuilt)


def _placement(random: Random) -> Callable[[Node], Node]:
    """Every input goes to a second device, or else is split or copied among several."""
    if not (devices := random.pick([0, 0, 2, 2, 3, 4])):
        return lambda x: op("transfer", x, device=1)

    def sharded(x: Node) -> Node:
        even = [axis for axis, length in enumerate(x.shape) if length % devices == 0]
        return op("shard", x, axis=random.pick([*even, *even, None]), devices=devices)

    return sharded


def _dynamic(trial: Trial, growth: Growth, random: Random) -> Trial:
    """Every axis of one length gets a size that each call gives. Raises ValueError if it cannot."""
    graph = trial.graph
    lengths = sorted({n for x in graph.inputs for n in x.shape if n > 2})
    if not lengths:
        raise ValueError("no axis is long enough")
    size = Size("n", 1, random.pick(lengths))

    def sized(lengths: Sequence[int]) -> tuple[Any, ...]:
        return tuple(size if n == size.greatest else n for n in lengths)

    def rebuilt(node: Node, args: list[Node]) -> Node:
        if node.op == "input":
            return tensor(node.attrs["index"], sized(node.shape), node.dtype)
        if node.is_leaf:
            return node
        record = OPS[node.op]
        if record.family not in _DYNAMIC_FAMILIES or isinstance(record, Composite):
            raise ValueError("its attributes may depend on a length")
        attrs = {k: sized(v) if k in _LENGTH_ATTRIBUTES else v for k, v in node.attrs.items()}
        return op(node.op, *args, **attrs)

    values = [size.greatest - 1, 1, size.greatest, random.pick(range(2, size.greatest))]
    trial = replace(
        trial,
        graph=graph.with_roots(evaluate(graph.roots, rebuilt)),
        calls=[Call({size.name: n}) for n in values],
    )
    reference = Reference(trial.case())
    for call in range(len(values)):  # a shorter sum may be zero, and then a divisor
        bound = reference.oracle(call).graph
        if not can_be_checked(bound.nodes, reference.inputs(call), growth.data):
            raise ValueError("its values are open at some size")
    return trial
