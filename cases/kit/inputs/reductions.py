"""Input classes for reductions, scans, softmax and the norms along rows."""

import math
from functools import partial

import numpy as np

from conformance import Node, Random
from conformance.dtypes import FLOATS, FORMATS, ITEMSIZE, UNSIGNED, Array, integer_range
from conformance.generator import floats, integers
from conformance.generator.builder import Joint
from conformance.generator.values import one_of
from conformance.ops import OPS

from . import rows
from .rows import Rows


def classes(node: Node) -> dict[str, Joint]:
    x = node.args[0]
    length = math.prod(x.shape[axis] for axis in rows.axes_of(node))
    found = _classes(node.op, x.dtype, length)
    if node.op == "sum" and x.dtype in FLOATS and x.size > 1_000:
        found["full-width"] = rows.full_width
    return {name: Joint(partial(rows.laid_out, each)) for name, each in found.items()}


def _classes(name: str, dtype: str, length: int) -> dict[str, Rows]:
    if name in ("any", "all"):
        return _truth_classes(name, dtype)
    if name in ("min", "max", "argmin", "argmax"):
        return _order_classes(name.endswith("max"), dtype)
    if name == "cummax":
        return {"rising": _climbing, **_order_classes(True, dtype)}
    if dtype not in FLOATS:
        return _wrapping_classes(name, dtype)
    if name.endswith("prod"):
        return _product_classes()
    if OPS[name].family == "softmax":
        return _normalising_classes(name, dtype)
    if name in ("var", "std", "logsumexp"):
        return _formula_classes(name, dtype)
    return _sum_classes(dtype, length)


def _climbing(random: Random, dtype: str, count: int, length: int) -> Array:
    """The maximum keeps changing, to the end of a long row."""
    return (np.arange(length) * 100 // length + random.integers(0, 20, (count, length))).astype(
        dtype
    )


def _non_finite(background: Rows) -> dict[str, Rows]:
    return {
        "nan": rows.planted(background, one_of(math.nan)),
        "infinite": rows.planted(background, one_of(math.inf, -math.inf)),
    }


def _sum_classes(dtype: str, length: int) -> dict[str, Rows]:
    ordinary = rows.within(-8, 8)
    classes: dict[str, Rows] = {
        "exact": partial(rows.whole, signs=True),
        "ordinary": ordinary,
        "exact-positive": partial(rows.whole, signs=False),
        "subnormal": rows.of(floats.subnormal),
        "identity": rows.filled(lambda _: 0),
        **_non_finite(ordinary),
    }
    if 8 * length > FORMATS[dtype].largest:  # the answer is to be finite
        classes["ordinary"] = rows.within(-0.25, 0.5)
    elif length > 256:  # with no mean, the bound of a long sum would exceed the sum
        classes["ordinary"] = rows.within(-4, 8)
    if length > FORMATS[dtype].largest:
        del classes["exact-positive"]
    return classes


def _wrapping_classes(name: str, dtype: str) -> dict[str, Rows]:
    def odd(random: Random, dtype: str, count: int) -> Array:
        """A product of enough even numbers wraps to zero, whatever else is wrong."""
        return integers.anything(random, dtype, count) | 1

    if name.endswith("prod"):
        classes = {"ordinary": _few_factors, "wrapping": rows.of(odd)}
        return classes | _past_float64(_few_factors, dtype)
    return {
        "ordinary": rows.within(-3, 3),
        "positive": rows.within(1, 3),
        "wrapping": rows.of(integers.anything),
        "extremes": rows.of(integers.extremes),
        **_past_float64(rows.within(-3, 3), dtype),
    }


def _past_float64(background: Rows, dtype: str) -> dict[str, Rows]:
    """Nothing overflows, so a detour through float64 has no excuse."""
    planted = rows.planted(background, integers.past_float64)
    return {"past-float64": planted} if ITEMSIZE[dtype] == 8 else {}


def _few_factors(random: Random, dtype: str, count: int, length: int) -> Array:
    """Ones of either sign, with a 3 at each end and a 2 between: the product is exact."""
    data = random.choice(np.array([1] if dtype in UNSIGNED else [1, -1]), (count, length))
    data[:, [0, -1]] *= 3
    data[np.arange(count), random.integers(0, length - 1, count)] *= 2
    return data.astype(dtype)


def _near_one(random: Random, dtype: str, count: int, length: int) -> Array:
    """Factors that neither overflow nor underflow, in any order."""
    spread = min(0.5, 8 / length)
    values = floats.uniform(random, dtype, count * length, 1 - spread, 1 + spread)
    return floats.signed(random, values).reshape(count, length)


def _product_classes() -> dict[str, Rows]:
    return {
        "exact": _few_factors,
        "ordinary": _near_one,
        "zero": rows.planted(_few_factors, one_of(0.0)),
        "identity": rows.filled(lambda _: 1),
        **_non_finite(_few_factors),
    }


def _formula_classes(name: str, dtype: str) -> dict[str, Rows]:
    ordinary = rows.within(-8, 8)
    far = 1_000 if ITEMSIZE[dtype] > 2 else 40
    classes = {
        "ordinary": ordinary,
        "outlier": rows.planted(rows.within(-1, 1), one_of(100)),
        # A one-pass variance cancels here, and an unshifted exponential overflows.
        "far-above": rows.within(far - 2, far + 2),
        "far-below": rows.within(-far - 2, -far + 2),
        "equal": rows.equal,
        **_non_finite(ordinary),
    }
    return classes | ({"identity": rows.filled(lambda _: -math.inf)} if name == "logsumexp" else {})


def _normalising_classes(name: str, dtype: str) -> dict[str, Rows]:
    classes = _formula_classes(name, dtype) | {"ordinary": rows.within(-4, 4)}
    classes["outlier"] = rows.planted(rows.within(-1, 1), one_of(20))
    if name.endswith("softmax"):
        return classes | {"spread": rows.within(-100, 100), "masked": _masked}
    return classes | {"below-eps": rows.within(-(2**-8), 2**-8), "zeros": rows.filled(lambda _: 0)}


def _masked(random: Random, dtype: str, count: int, length: int) -> Array:
    """As in attention: about half of each row is minus infinity, but never all of it."""
    data = rows.within(-4, 4)(random, dtype, count, length)
    hidden = random.integers(0, 1, (count, length), "bool")
    hidden[np.arange(count), random.integers(0, length - 1, count)] = False
    data[hidden] = -np.inf
    return data


def _order_classes(greatest: bool, dtype: str) -> dict[str, Rows]:
    if dtype == "bool":
        return _truth_classes("any" if greatest else "all", dtype)
    least, most = (-math.inf, math.inf) if dtype in FLOATS else integer_range(dtype)
    background, winner = rows.within(10, 100), one_of(120 if greatest else 5)
    classes = {
        "ordinary": rows.within(-100, 100),
        "last": rows.planted(background, winner),
        "first": rows.planted(background, winner, first=True),
        # An unused lane that holds zero wins only against one-signed data.
        "positive": rows.within(1, 100),
        "ties": rows.of(one_of(1, 2, 3)),
        "identity": rows.filled(lambda _: least if greatest else most),
    }
    if dtype not in UNSIGNED:
        classes["negative"] = rows.within(-100, -1)
    if dtype in FLOATS:
        extra = {"subnormal": rows.of(floats.subnormal), "huge": rows.of(floats.huge)}
        extra |= {"all-nan": rows.filled(lambda _: math.nan)}
        # Read as an integer, -0 is the least of all values.
        losers = rows.within(-100, -1) if greatest else rows.within(1, 100)
        zeros = {
            "minus-zero": rows.planted(losers, one_of(-0.0)),
            "both-zeros": rows.of(one_of(0.0, -0.0, -1 if greatest else 1)),
        }
        return classes | extra | _non_finite(background) | zeros
    if ITEMSIZE[dtype] == 8:
        classes["past-float64"] = rows.of(integers.past_float64)
    return classes | {"wide": rows.of(integers.anything), "extremes": rows.of(integers.extremes)}


def _non_zero(random: Random, dtype: str, count: int) -> Array:
    """Values that a narrower or a careless test for zero would miss."""
    if dtype in FLOATS:
        return floats.signed(random, floats.between(random, dtype, count, 2**-12, 2**12))
    if dtype == "bool":
        return np.ones(count, bool)
    return np.asarray(1 << random.integers(0, 8 * ITEMSIZE[dtype] - 1, count, dtype))


def _truth_classes(name: str, dtype: str) -> dict[str, Rows]:
    zero = one_of(0.0, -0.0) if dtype in FLOATS else one_of(0)
    usual, decisive = (zero, _non_zero) if name == "any" else (_non_zero, zero)
    decided = rows.planted(rows.of(usual), decisive)

    def either(random: Random, dtype: str, count: int, length: int) -> Array:
        """The answer differs from row to row."""
        both = (each(random, dtype, count, length) for each in (rows.of(usual), decided))
        return np.where(random.permutation(count)[:, None] % 2, *both)

    classes = {
        "ordinary": either,
        "last": decided,
        "identity": rows.of(usual),
        "first": rows.planted(rows.of(usual), decisive, first=True),
    }
    if dtype in FLOATS:
        classes["nan"] = rows.planted(rows.of(usual), one_of(math.nan))
        classes["subnormal"] = rows.planted(rows.of(usual), floats.subnormal)
    return classes
