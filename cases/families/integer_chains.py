"""Two integer ops with constants, where a compiler merges them or reasons about a value's range.

A wrong rewrite often needs both ops and the signs of both constants. So one graph stacks the two
ops with each choice of constants, among them the ends of the first op's range and their neighbours.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from conformance import Case, Node, Random, constant, op
from conformance.dtypes import UNSIGNED, Array, integer_range
from conformance.generator import floats, integers
from conformance.generator.builder import Builder
from conformance.generator.values import Values, whole

from ..kit.shorthand import fused, standard_if

_DIVISIONS = ("floor_divide", "remainder", "fmod")
_OVERFLOWING = ("add", "multiply")
_FIRST = (*_DIVISIONS, "maximum", "minimum", "cast", *_OVERFLOWING, "bitwise_and")
_SECOND = (*_DIVISIONS[:2], "less", "maximum", "cast", "minimum", "greater", "fmod", "equal")


def cases() -> Iterator[Case]:
    for dtype, first, second in product(("int32", "int8", "uint32", "int64"), _FIRST, _SECOND):
        if dtype != "int32" and first not in _DIVISIONS[:2]:
            continue
        is_usual = (
            second in _SECOND[: 7 if first in _DIVISIONS[:2] else 4] and first != "bitwise_and"
        )
        level = standard_if(dtype == "int32" and is_usual)
        level = (
            "quick"
            if dtype == "int32" and first in _DIVISIONS[:2] and second in _SECOND[:3]
            else level
        )
        builder = Builder(dtype)
        x = builder.new((256,))
        chains = [
            chain
            for middle, ends in _first_steps(first, x)
            for chain in _second_steps(second, middle, ends)
        ]
        # Overflow has cases of its own, in `fused`.
        classes: dict[str, Values] = {"small": _small}
        classes |= {} if first in _OVERFLOWING else {"extremes": integers.extremes}
        output = op("stack", *chains, axis=0)
        yield from fused(builder, output, classes, "edges", level, f"{first}-{second}")
    yield from _far_offsets()
    yield from _far_constants()
    yield from _padded_quotients()


def _far_offsets() -> Iterator[Case]:
    """No step overflows, but the two constants do if a compiler merges them."""
    for dtype in ("int32", "int8", "int64"):
        least, greatest = integer_range(dtype)
        for second in ("less", "greater", "maximum"):
            builder = Builder(dtype)
            # The range of an input would decide the comparison, and that of a sum does not.
            near_zero = whole(-4, 4)
            x = op("add", *(builder.new((64,), near_zero) for _ in range(2)))
            chains = [
                op(second, op("add", x, constant(offset, dtype)), constant(other, dtype))
                for offset, other in ((least + 8, 16), (greatest - 8, -16))
            ]
            output, level = op("stack", *chains, axis=0), standard_if(dtype == "int64")
            classes = {"ordinary": integers.ordinary}
            yield from fused(builder, output, classes, "far-offset", level, f"add-{second}")


def _far_constants() -> Iterator[Case]:
    """No step overflows, but a merged divisor does, or a limit cannot be written as a literal."""
    for dtype in ("int8", "int32", "int64"):
        least, greatest = integer_range(dtype)
        steps = {
            "floor_divide-floor_divide": [(greatest // 4, 9), (least + 1, 8), (greatest, 3)],
            "multiply-minimum": [(3, greatest), (-3, greatest - 1)],
            "multiply-maximum": [(3, least), (-3, least + 1)],
            "multiply-greater": [(3, least), (3, greatest)],
            **{f"multiply-{name}": [(3, least), (3, greatest)] for name in _DIVISIONS},
        }
        for name, constants in steps.items():
            builder, (first, second) = Builder(dtype), name.split("-")
            x = builder.new((256,))
            chains = [
                op(second, op(first, x, constant(one, dtype)), constant(other, dtype))
                for one, other in constants
            ]
            output = op("stack", *chains, axis=0)
            level = standard_if(dtype == "int64" or (dtype == "int8" and first == second))
            yield from fused(builder, output, {"small": _small}, "far", level, name)


def _padded_quotients() -> Iterator[Case]:
    """A kernel that masks only its loads divides by zero in the padding."""
    for name in _DIVISIONS:
        builder = Builder("int32")
        x, y = (builder.new((5, 31)) for _ in range(2))
        output = op("pad", op(name, x, y), pad_width=((2, 1), (1, 1)), value=1)
        classes = {"positive": partial(integers.between, low=1, high=99)}
        level = standard_if(name == "remainder")
        yield from fused(builder, output, classes, "divisor", level, f"{name}-pad")


def _small(random: Random, dtype: str, count: int) -> Array:
    """Every value around zero that neither a sum nor a product here takes out of the dtype."""
    least, greatest = integer_range(dtype)
    values = np.arange(max(least // 8 + 1, -127) if least else 0, min(greatest // 8, 127) + 1)
    return floats.shuffled(random, values.astype(dtype), count)


def _narrow_trips(x: Node) -> list[tuple[Node, tuple[int, int]]]:
    """To a byte of each sign and to bool, and back."""
    others = [other for other in ("int8", "uint8", "bool") if other != x.dtype]
    return [(op("cast", op("cast", x, dtype=o), dtype=x.dtype), integer_range(o)) for o in others]


def _first_steps(name: str, x: Node) -> list[tuple[Node, tuple[int, int]]]:
    """Each with the least and the greatest value that it can give."""
    if name == "cast":
        return _narrow_trips(x)
    steps = []
    for value in (3, 8) if x.dtype in UNSIGNED else (3, -7, 8):
        probes = np.concatenate(
            [integers.extreme_values(x.dtype), np.arange(-16, 17).astype(x.dtype)]
        )
        results = getattr(np, name)(probes, np.array(value, x.dtype))
        ends = int(results.min()), int(results.max())
        steps.append((op(name, x, constant(value, x.dtype)), ends))
    return steps


def _second_steps(name: str, x: Node, ends: tuple[int, int]) -> list[Node]:
    if name == "cast":
        return [trip for trip, _ in _narrow_trips(x)]
    (low, high), (least, greatest) = ends, integer_range(x.dtype)
    if name in _DIVISIONS:
        values = [value for value in (-5, 4, 6, low, high) if value not in (0, -1, least, greatest)]
    else:
        values = [-5, 4, low, low + 1, high - 1, high]
    fitting = dict.fromkeys(value for value in values if least <= value <= greatest)
    return [op(name, x, constant(value, x.dtype)) for value in fitting]
