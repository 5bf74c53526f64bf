"""Integer ops on operands whose ranges a compiler can work out, tested at the ends of the result's.

If it takes a result's range for narrower than it is, it folds a comparison that should stay. If it
mistakes a sign, it picks the wrong division. The data holds every pair of values in the ranges.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations, product

import numpy as np

from conformance import Case, Node, Random, constant, op
from conformance.dtypes import Array, integer_range
from conformance.generator import integers
from conformance.generator.builder import Builder
from conformance.generator.values import distinct, exact

from ..kit.shorthand import add, fused, multiply, part, standard_if, with_constant

_Range = tuple[int, int]  # both ends included, and at most `_SIDE` values
_SIDE = 8
# Rules depend on signs, so these end at zero and on either side of it.
_ANY = [(-8, -3), (-4, 0), (-4, 1), (-1, 4), (0, 5), (2, 4)]
# A remainder's range is lost once it has been lowered to a division. That of a mask lasts.
_MASKED = [(-8, -1), (-7, 0), (-6, 1), (-1, 6), (0, 7), (-3, 0), (1, 4)]
_FACTORS = [(-4, -1), (-1, 2), (1, 4)]
_DIVISIONS = ("floor_divide", "remainder", "fmod")
_DIVISORS = [(-5, -2), (1, 4), (-4, -4), (4, 4)]
_MASKS = [(-4, -1), (-2, 1), (0, 5), (-1, -1), (6, 6)]
_SECOND_RANGES = {
    **dict.fromkeys(("add", "subtract", "multiply", "maximum", "minimum"), _FACTORS),
    **dict.fromkeys(_DIVISIONS, _DIVISORS),
    **dict.fromkeys(("bitwise_and", "bitwise_or", "bitwise_xor"), _MASKS),
    **dict.fromkeys(("left_shift", "right_shift"), ((0, 3), (2, 2))),
}
_UNARY = {name: getattr(np, name) for name in ("abs", "negative", "sign", "square", "bitwise_not")}
# Each reaches a limit of int8 or uint8, or goes one past it.
_NEAR_A_BYTE = [(-129, -122), (-128, -121), (120, 127), (121, 128), (-1, 6), (248, 255), (249, 256)]


def cases() -> Iterator[Case]:
    groups: dict[str, Callable[[Node, Node], Sequence[Node]]] = {
        **{name: partial(_results, name) for name in _SECOND_RANGES},
        **{f"bitwise_and-{name}": partial(_results, name, masked=True) for name in _DIVISIONS},
        "unary": _unary_results,
        "where": _selections,
        **{name: partial(_overlapping, name) for name in ("less", "equal", "maximum-minimum")},
        "cast": _through_a_byte,
        **{f"to_{byte}": partial(_in_a_byte, byte) for byte in ("int8", "uint8")},
        "max": _scaled_maxima,
    }
    for (name, expressions), dtype in product(groups.items(), ("int32", "int64")):
        builder = Builder(dtype)
        x = builder.new((_SIDE**2,))
        y = builder.new(x.shape, partial(_counting, _SIDE))
        output, level = op("stack", *expressions(x, y)), standard_if(dtype == "int32")
        classes = {"all-pairs": partial(_counting, 1)}
        yield from fused(builder, output, classes, "ranges", level, name)
    yield from _wrapping_casts()
    yield from _positions()


def _wrapping_casts() -> Iterator[Case]:
    """A cast that wraps takes a value out of the range that its own dtype gave it."""
    pairs = [(f"uint{n}", f"int{n}") for n in (32, 8, 16, 64)] + [("uint32", "int8")]
    for position, (source, target) in enumerate([*pairs, *(pair[::-1] for pair in pairs)]):
        builder = Builder(source)
        x = op("cast", builder.new((256,)), dtype=target)
        flags = [
            with_constant("less", x, 0),
            with_constant("greater", x, integer_range(target)[1] // 2),
        ]
        results = [
            with_constant("maximum", x, 0),
            with_constant("floor_divide", x, 3),
            with_constant("remainder", x, 3),
        ]
        output = op("stack", *(op("cast", flag, dtype=target) for flag in flags), *results)
        classes, level = {"wide": integers.anything}, standard_if(position % len(pairs) == 0)
        yield from fused(builder, output, classes, f"to-{target}", level, "cast-less")


def _positions() -> Iterator[Case]:
    """A compiler may compute a position in 32 bits, and go on in 32 when it is used as data."""
    for source in ("arange", "cast", "argmax"):
        builder = Builder("int64")
        rows = builder.new((8, 8), distinct)
        position = {
            "arange": op("arange", stop=8, dtype="int64"),
            "cast": op("cast", op("arange", stop=8, dtype="int32"), dtype="int64"),
            "argmax": op("cast", op("argmax", rows), dtype="int64"),
        }[source]
        scaled = multiply(position, 10**9)
        results = [scaled, add(position, 2**31 - 4), with_constant("left_shift", position, 40)]
        results += [multiply(scaled, position), with_constant("floor_divide", scaled, -7)]
        output = add(op("stack", *results), part(rows, (0, 5)))
        yield from fused(
            builder, output, {"exact": exact}, "past-int32", "quick", f"{source}-multiply"
        )


def _counting(step: int, random: Random, dtype: str, count: int) -> Array:
    """Up by one after each `step` elements, from a random start."""
    return ((np.arange(count) // step) % _SIDE + random.pick(range(-40, 40))).astype(dtype)


def _within(x: Node, ends: _Range, masked: bool = False) -> Node:
    low, high = ends
    if low == high:
        return constant(low, x.dtype)
    name, limit = ("bitwise_and", high - low) if masked else ("remainder", high - low + 1)
    return add(with_constant(name, x, limit), low)


def _results(name: str, x: Node, y: Node, masked: bool = False) -> list[Node]:
    results = []
    for first, second in product(_MASKED if masked else _ANY, _SECOND_RANGES[name]):
        values = (np.arange(low, high + 1) for low, high in (first, second))
        possible = getattr(np, name)(*np.meshgrid(*values))
        z = op(name, _within(x, first, masked), _within(y, second, masked))
        results.append(_flagged(z, possible))
    return results


def _unary_results(x: Node, y: Node) -> list[Node]:
    return [
        add(_flagged(op(name, _within(x, ends)), function(np.arange(ends[0], ends[1] + 1))), y)
        for (name, function), ends in product(_UNARY.items(), _ANY)
    ]


def _overlapping(names: str, x: Node, y: Node) -> list[Node]:
    """Two ranges that share no value, one or two. Only in the first is the answer known."""
    results = []
    for name, shared in product(names.split("-"), range(3)):
        operands = _within(x, (0, 3), masked=True), _within(y, (4 - shared, 7 - shared), True)
        results += [op("cast", op(name, *pair), dtype=x.dtype) for pair in permutations(operands)]
    return results


def _selections(x: Node, y: Node) -> list[Node]:
    """Each end of the result's range comes from either branch in turn."""
    is_odd = with_constant("equal", with_constant("bitwise_and", y, 1), 1)
    return [
        _flagged(op("where", is_odd, *(_within(x, ends) for ends in pair)), np.array(pair))
        for pair in permutations(_ANY[2:], 2)
    ]


def _at_the_ends(z: Node, possible: Array) -> tuple[Node, Node]:
    least, greatest = int(possible.min()), int(possible.max())
    return with_constant("less", z, least + 1), with_constant("greater", z, greatest - 1)


def _flagged(z: Node, possible: Array) -> Node:
    """Four times `z`, plus two bits that say whether it is at an end of its range."""
    for at_end in _at_the_ends(z, possible):
        z = op("add", with_constant("multiply", z, 2), op("cast", at_end, dtype=z.dtype))
    return z


def _through_a_byte(x: Node, y: Node) -> list[Node]:
    return [
        op("add", op("cast", op("cast", _within(x, ends), dtype=byte), dtype=x.dtype), y)
        for ends, byte in product(_NEAR_A_BYTE, ("int8", "uint8"))
    ]


def _in_a_byte(byte: str, x: Node, y: Node) -> list[Node]:
    """Each compared with the least and the greatest value that it has once it is wrapped."""
    results = []
    for low, high in _NEAR_A_BYTE:
        z = op("cast", _within(x, (low, high)), dtype=byte)
        flags = _at_the_ends(z, np.arange(low, high + 1).astype(byte))
        results += [add(op("cast", flag, dtype=y.dtype), y) for flag in flags]
    return results


def _scaled_maxima(x: Node, y: Node) -> list[Node]:
    """A factor can be taken out of a maximum only if it is never negative."""
    rows, others = (op("reshape", each, shape=(_SIDE, _SIDE)) for each in (x, y))
    column = op("slice", others, start=(0, 0), stop=(_SIDE, 1))
    return [op("max", op("multiply", rows, _within(column, ends)), axis=1) for ends in _ANY]
