"""Tensors that move between devices, or are split over several. Neither may change a value."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from conformance import Call, Case, Graph, Level, Node, Result, Update, constant, op, tensor
from conformance.generator.values import Values, distinct, whole

from ..kit.shorthand import (
    add,
    below_zero,
    carrying_state,
    case,
    flipped,
    inputs,
    multiply,
    part,
    replayed,
    reshape,
    small,
    spread,
    standard_if,
    stored,
    subtract,
    total,
    transposed,
)
from .dynamic import FILLED, sweep

_SIDE = 12  # splits evenly over 2, 3 and 4 devices
_AXES = {"axis0": 0, "axis1": 1, "replicated": None}

# Each works along axis 0 if along any, so that the placements cover "across shards" and "within".
_OPS: dict[tuple[str, str], tuple[Callable[[Node], Node], Values]] = {
    ("shard", ""): (lambda x: x, distinct),
    ("sum", ""): (partial(total, axis=0), distinct),
    ("sum", "all-"): (total, distinct),
    ("sum", "with-its-use-"): (lambda x: subtract(x, total(x, 0, keepdims=True)), distinct),
    ("reshape", "flatten-"): (lambda x: reshape(x, _SIDE * _SIDE), distinct),
    ("reshape", "unit-axes-"): (lambda x: reshape(x, 1, _SIDE, 1, _SIDE), distinct),
}


def cases() -> Iterator[Case]:
    for group in (_transfers, _one_operand, _two_operands, _collectives, _with_other_features):
        yield from group()


def _shard(x: Node, axis: int | None, devices: int) -> Node:
    return op("shard", x, axis=axis, devices=devices)


def _to(x: Node, device: int) -> Node:
    return op("transfer", x, device=device)


def _transfers() -> Iterator[Case]:
    for dtype, length in (("int8", 1), ("int8", 4_099), ("float16", 257), ("float32", 65_537)):
        (a,) = inputs(dtype, (length,))
        level: Level = "smoke" if length == 4_099 else "standard"
        yield case(f"devices/transfer/{dtype}/{length}", Graph(_to(a, 1)), level=level)
    (a,) = inputs("float32", (_SIDE, _SIDE))
    moves = {
        "there-and-back": _to(add(_to(a, 1), 1), 0),
        "around-four": _to(add(_to(add(_to(add(_to(a, 1), 1), 2), 1), 3), 1), 0),
        "to-two-and-joined": add(_to(add(_to(a, 1), 1), 0), _to(multiply(_to(a, 2), 2), 0)),
        "of-rows": _to(part(a, (3, 8)), 1),
        "of-columns": _to(part(a, (0, _SIDE), (3, 8)), 1),
        "of-transpose": _to(transposed(a), 1),
        "of-flip": _to(flipped(a), 1),
        "of-broadcast": _to(spread(part(a, (1, 2)), _SIDE, _SIDE), 1),
        "then-sliced": part(_to(a, 1), (3, 8)),
        "of-shards": _to(_shard(a, 1, 3), 1),
    }
    for name, node in moves.items():
        yield case(f"devices/transfer/float32/{name}", Graph(node))


def _one_operand() -> Iterator[Case]:
    (a,) = inputs("float32", (_SIDE, _SIDE))
    for number, ((name, variant), (function, data)) in enumerate(_OPS.items()):
        for place, axis in _AXES.items():
            for devices in (2, 3, 4):
                usual = devices == 2 + number % 3 and (axis is not None or number % 4 == 0)
                level = standard_if(usual or name == "shard")
                if (name, variant, axis, devices) in (("shard", "", 1, 2), ("sum", "", 0, 4)):
                    level = "smoke"
                graph = Graph(function(_shard(a, axis, devices)))
                variety = f"square-{variant}{place}-of-{devices}"
                yield case(f"devices/{name}/float32/{variety}", graph, data, level=level)


def _two_operands() -> Iterator[Case]:
    a, b = inputs("float32", (_SIDE, _SIDE), (_SIDE, _SIDE))
    pairs = [(first, second) for first in _AXES for second in _AXES][:-1]
    for name, data in (("subtract", distinct), ("matmul", small)):
        for number, (first, second) in enumerate(pairs):
            for devices in (2, 3, 4):
                node = op(name, _shard(a, _AXES[first], devices), _shard(b, _AXES[second], devices))
                variant = f"{first}-by-{second}-of-{devices}"
                level = standard_if(devices == 2 + number % 3)
                yield case(f"devices/{name}/float32/{variant}", Graph(node), data, level=level)
    row = _shard(tensor(1, (_SIDE,), "float32"), None, 3)
    for axis in (0, 1):
        x = _shard(a, axis, 3)
        yield case(f"devices/add/float32/row-axis{axis}-of-3", Graph(add(x, row)))
        repeated = spread(row, *a.shape)
        yield case(f"devices/add/float32/repeated-row-axis{axis}-of-3", Graph(add(x, repeated)))
    # The vector's axis 0 meets the matrix's axis 1.
    vector = _shard(tensor(1, (_SIDE,), "float32"), 0, 2)
    for name, place in product(("subtract", "matmul"), _AXES):
        graph = Graph(op(name, _shard(a, _AXES[place], 2), vector))
        yield case(f"devices/{name}/float32/{place}-by-split-vector", graph, small)
    placements = [(None, 1), (1, None), (1, 1), (0, 1), (0, 0), (None, 0)]
    for name, axes in product(("stack", "concatenate"), placements):
        graph = Graph(op(name, _shard(a, axes[0], 2), _shard(b, axes[1], 2)))
        variant = "-".join("replicated" if axis is None else f"axis{axis}" for axis in axes)
        yield case(f"devices/{name}/float32/{variant}-of-2", graph)
    square, pair = inputs("float32", (2, 2), (2,))
    graph = Graph(add(_shard(square, 0, 2), _shard(pair, 0, 2)))
    yield case("devices/add/float32/one-row-each-by-split-vector", graph)


def _collectives() -> Iterator[Case]:
    (a,) = inputs("float32", (_SIDE, _SIDE))
    split = add(_shard(a, 0, 3), 1)
    for name, start in {"first": 0, "one": 4, "last": 8}.items():
        yield case(f"devices/slice/float32/{name}-shard", Graph(part(split, (start, start + 4))))
        shard = part(stored(_shard(a, 0, 3)), (start, start + 4))
        yield case(f"devices/slice/float32/{name}-stored-shard", Graph(shard))
    yield case("devices/shard/float32/gathered-to-all", Graph(_shard(split, None, 3)))
    yield case("devices/shard/float32/split-another-way", Graph(_shard(split, 1, 4)))
    yield case("devices/shard/float32/of-a-view", Graph(_shard(flipped(transposed(a)), 0, 2)))
    yield case(
        "devices/sum/float32/outputs", Graph([stored(split), total(split, 0), total(split, 1)])
    )
    for dtype in ("float16", "bfloat16", "int8"):
        (x,) = inputs(dtype, (_SIDE, _SIDE))
        yield case(
            f"devices/sum/{dtype}/square-axis0-of-2", Graph(total(_shard(x, 0, 2), 0)), small
        )
    # The partial sums outgrow the narrow dtype, or its precision, so they must not travel in it.
    for dtype, wider in (("int8", "int32"), ("uint8", "int64"), ("float16", "float32")):
        (x,) = inputs(dtype, (_SIDE, _SIDE))
        widened = op("cast", _shard(x, 0, 2), dtype=wider)
        data = whole(1_024, 2_048) if dtype == "float16" else distinct
        yield case(f"devices/sum/{dtype}/widened-axis0-of-2", Graph(total(widened, 0)), data)
    # Large tensors are reduced in chunks around a ring, and these lengths leave uneven chunks.
    for name, devices, length in (("sum", 3, 262_147), ("max", 4, 262_240)):
        (x,) = inputs("int32", (devices, length))
        graph = Graph(op(name, _shard(x, 0, devices), axis=0))
        level = standard_if(name == "sum")
        yield case(f"devices/{name}/int32/large-of-{devices}", graph, below_zero, level=level)


def _with_other_features() -> Iterator[Case]:
    a, b = inputs("float32", (_SIDE, _SIDE), (_SIDE, _SIDE))
    for place, axis in _AXES.items():
        x, y = _shard(a, axis, 2), _shard(b, axis, 2)
        graph = Graph(total(x), [Update(a, add(x, y))])
        calls = carrying_state(graph, [{}] * 5)
        yield case(f"devices/add/float32/update-{place}", graph, calls=calls)
        yield case(f"devices/add/float32/update-{place}-replayed", replayed(graph), calls=calls)
    x, y = _shard(a, 1, 2), _shard(b, 1, 2)
    rows = Graph([], [Update(part(a, (4, 9)), add(part(x, (2, 7)), part(y, (0, 5))))])
    yield case("devices/slice/float32/update", rows, calls=carrying_state(rows, [{}] * 3))
    ones = _shard(spread(constant(1, "float32"), _SIDE, _SIDE), None, 2)
    yield case("devices/add/float32/constant-replicated", Graph(add(x, ones)))
    copied = Graph([], [Update(part(a, (3, 8)), _to(part(_to(b, 1), (1, 6)), 0))])
    yield case("devices/transfer/float32/into-a-slice", copied)
    fed_back = [Call(), *(Call(reuse={0: Result(number)}) for number in range(4))]
    graph = Graph(add(op("flip", x, axis=0), total(y, 1, keepdims=True)), replay=True)
    yield case("devices/sum/float32/fed-back-replayed", graph, calls=fed_back)
    graph = Graph(_to(add(flipped(_to(a, 1)), 1), 0), replay=True)
    yield case("devices/transfer/float32/fed-back-replayed", graph, calls=fed_back)

    x = _shard(tensor(0, (4, FILLED, 2), "float32"), 0, 2)
    for name, node in {
        "add": add(x, 1),
        "reshape": reshape(x, 4, 2 * FILLED),
        "sum": total(x, 0),
        "max": op("max", _shard(tensor(0, (4, FILLED), "float32"), 0, 2), axis=0),
        "transfer": _to(add(tensor(0, (FILLED, 2), "float32"), 1), 1),
    }.items():
        calls = [Call(sizes) for sizes in sweep(Graph(node))[:6]]
        yield case(f"devices/{name}/float32/dynamic", Graph(node), calls=calls)
        yield case(f"devices/{name}/float32/dynamic-replayed", replayed(Graph(node)), calls=calls)
