"""Graphs that a backend captures once and replays, as a JIT or a command buffer does.

A JIT usually runs its first call plainly and captures its second, so the cases about arguments and
state make five or more.
"""

from collections.abc import Iterator, Mapping
from functools import partial

from conformance import Call, Case, Graph, Node, Random, Result, op, tensor
from conformance.dtypes import FLOATS, Array
from conformance.ops import OPS, Operand

from . import steps
from .building import standard_if
from .programs import (
    add,
    carrying_state,
    case,
    flipped,
    inputs,
    multiply,
    part,
    replayed,
    small,
    stored,
    subtract,
    total,
    transposed,
)

_CALLS = 6
_NEW_DATA = [Call()] * 5


def cases() -> Iterator[Case]:
    yield from _arguments()
    yield from _state()
    yield from _every_op()


def _fed_back(sources: Mapping[int, int], first: int = 1, age: int = 1) -> list[Call]:
    """From call `first` on, each input in `sources` is that result of the call `age` before."""
    return [
        Call(reuse={i: Result(number - age, at) for i, at in sources.items() if number >= first})
        for number in range(_CALLS)
    ]


def _arguments() -> Iterator[Case]:
    a, b = inputs("int32", (17, 17), (17, 17))
    middle = stored(add(transposed(a), b))
    programs = {
        "add": [add(a, b)],
        "flip": [add(flipped(a), b)],
        "sum": [subtract(b, total(a, 0))],
        "contiguous": [add(stored(add(flipped(a), b)), a)],  # reads `a` again in its last kernel
        "transpose": [middle, subtract(flipped(middle), a)],
        "slice": [add(stored(part(a, (4, 5))), b)],  # a view into an argument
        "bitcast": [add(op("cast", stored(op("bitcast", a, dtype="uint32")), dtype="int32"), b)],
    }
    twice = Call(reuse={1: 0})
    patterns = {
        "new-data": _NEW_DATA,
        "fed-back": _fed_back({0: 0}),
        "fed-back-second": _fed_back({1: 0}),
        "fed-back-late": _fed_back({0: 0}, first=3),
        "fed-back-older": _fed_back({0: 0}, first=2, age=2),
        "one-buffer-twice": [twice] * 5,
        "one-buffer-twice-early": [twice, twice, *_NEW_DATA[:3]],
        "one-buffer-twice-late": [*_NEW_DATA[:3], twice, Call()],
    }
    for name, outputs in programs.items():
        graph = Graph(outputs, replay=True)
        for pattern, calls in patterns.items():
            level = standard_if(
                name == "flip" or pattern in ("new-data", "fed-back", "fed-back-second")
            )
            level = "smoke" if name == "flip" and pattern in ("new-data", "fed-back") else level
            yield case(f"replay/{name}/int32/{pattern}", graph, small, calls, level)
    graph = Graph(programs["transpose"], replay=True)
    yield case("replay/transpose/int32/fed-back-crossed", graph, small, _fed_back({0: 1, 1: 0}))

    many = inputs("float32", *[(9,)] * 6)
    weighted = many[0]
    for x in many[1:]:
        weighted = add(multiply(weighted, 4), x)
    yield case("replay/add/float32/six-arguments", Graph(weighted, replay=True), small, _NEW_DATA)
    graph = Graph([a, add(a, b)], replay=True)
    yield case("replay/add/int32/input-returned", graph, calls=_fed_back({1: 0}))
    for seed in range(8):
        graph = Graph(steps.tangle(seed), replay=True)
        level = standard_if(seed < 3)
        yield case(f"replay/add/int32/lifetimes{seed}", graph, calls=_NEW_DATA, level=level)
    long = a
    for _ in range(40):  # more kernels than a backend is likely to put in one batch
        long = stored(add(flipped(long), b))
    yield case("replay/add/int32/40-kernels", Graph(long, replay=True), small, _fed_back({0: 0}))


def _state() -> Iterator[Case]:
    for name, graph in steps.stateful():
        calls = carrying_state(graph, [{}] * _CALLS)
        level = "smoke" if name.endswith("optimiser") else standard_if(True)
        yield case(f"replay/{name}", replayed(graph), calls=calls, level=level)
        restarted = [*calls[:3], Call(), *calls[4:]]  # on a new buffer, after the capture
        yield case(f"replay/{name}-restarted", replayed(graph), calls=restarted)


def _every_op() -> Iterator[Case]:
    """A backend may take a short cut for plain graphs, so each op also goes the whole way once."""
    for name, record in OPS.items():
        if record.feature:
            continue
        if found := _sample(name):
            node, limits = found
            graph = Graph(node, replay=True)
            data = partial(_gentle, limits)
            yield case(f"replay/{name}/{graph.inputs[0].dtype}/op", graph, data, _NEW_DATA[:3])


def _sample(name: str) -> tuple[Node, dict[Node, tuple[float, float]]] | None:
    """The op on the first input that suits it, and the limits on its operands' values."""
    dtypes = [dtype for dtype in ("float32", "int32", "bool") if dtype in OPS[name].dtypes]
    for x in (tensor(0, shape, d) for d in dtypes for shape in ((6, 8), (2, 4, 6, 8))):
        try:
            sample = OPS[name].sample(x, Random(name))
            operands: list[Node] = []
            limits: dict[Node, tuple[float, float]] = {}
            for operand in sample.operands:
                if isinstance(operand, Operand):
                    node = tensor(1 + len(set(operands) - {x}), operand.shape, operand.dtype)
                    limits |= {node: operand.limits} if operand.limits else {}
                    operand = node
                operands.append(operand)
            if x in operands:
                return op(name, *operands, **sample.attrs), limits
        except ValueError:
            continue
    return None


def _gentle(limits: Mapping[Node, tuple[float, float]], random: Random, node: Node) -> Array:
    """Values on which no formula loses accuracy. Their accuracy is the other families' business."""
    if node.dtype == "bool":
        return random.integers(0, 1, node.shape, "bool")
    if node.dtype not in FLOATS:
        low, high = limits.get(node, (1, 9))
        return random.integers(int(low), int(high), node.shape, node.dtype)
    low, high = limits.get(node, (0.5, 0.875))
    return (low + (high - low) / 12 * random.integers(0, 12, node.shape)).astype(node.dtype)
