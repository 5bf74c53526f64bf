"""Input classes for elementwise ops of several operands.

A class of pairs is a function from `(random, dtype, count)` to two flat arrays.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from conformance import Node, Random
from conformance.dtypes import FLOATS, FORMATS, ITEMSIZE, SIGNED, UNSIGNED, Array
from conformance.generator import floats, integers
from conformance.generator.builder import Joint
from conformance.generator.values import Values, few
from conformance.ops import OPS, Elementwise

Pair = tuple[Array, Array]
Pairs = Callable[[Random, str, int], Pair]


def classes(node: Node) -> dict[str, Joint]:
    record = OPS[node.op]
    assert isinstance(record, Elementwise)
    found = _pairs(record, node.args[-1].dtype)
    if node.dtype == "bool":  # ordinary values alone would seldom be equal, or zero
        found["ordinary"] = partial(_with_ties, found["ordinary"])
    return {name: Joint(partial(_operands, pairs)) for name, pairs in found.items()}


def _operands(pairs: Pairs, random: Random, node: Node) -> list[Array]:
    dtype, count = node.args[-1].dtype, max(arg.size for arg in node.args)
    arrays = list(pairs(random, dtype, count))
    x, y = node.args[:2]
    if dtype in SIGNED and (x.shape != y.shape or x.args or y.args):
        # Any y may meet any x, and the least integer over -1 traps.
        arrays[1] = np.where(arrays[1] == -1, np.ones_like(arrays[1]), arrays[1])
    if node.op == "where":
        arrays.insert(0, random.integers(0, 1, count, "bool"))
    while len(arrays) < len(node.args):
        arrays.append(pairs(random, dtype, count)[1])
    return [a[: arg.size].reshape(arg.shape) for arg, a in zip(node.args, arrays, strict=True)]


def _with_ties(pairs: Pairs, random: Random, dtype: str, count: int) -> Pair:
    x, y = (
        floats.mixed(random, each, few(random, dtype, count))
        for each in pairs(random, dtype, count)
    )
    return x, y


def _pairs(record: Elementwise, dtype: str) -> dict[str, Pairs]:
    """No pair is one that would trap, or is otherwise undefined."""
    if dtype in FLOATS:
        return _float_classes(record, dtype)
    if dtype == "bool":
        return {"ordinary": partial(_both, integers.ordinary)}
    result = {
        name: partial(_defined, record, each) for name, each in _integer_classes(dtype).items()
    }
    if ITEMSIZE[dtype] == 8 and record.wraps:
        return {**result, "past-float64": partial(_past_float64, record.name)}
    return {**result}


def _float_classes(record: Elementwise, dtype: str) -> dict[str, Pairs]:
    # C lets a signalling NaN undo pow(1, NaN) = 1 and hypot(inf, NaN) = inf.
    signalling = record.name not in ("power", "hypot")
    result: dict[str, Pairs] = {
        "ordinary": partial(_both, floats.uniform),
        "special": partial(_special, signalling=signalling),
        "tiny": partial(_beside_ordinary, floats.tiny),
        "huge": partial(_beside_ordinary, floats.huge),
        "subnormal": partial(_beside_ordinary, floats.subnormal),
        "close": _close_floats,
        "exact": _multiples,
    }
    if record.name in ("add", "subtract"):
        result["ties"] = _sum_ties
    if record.name == "multiply":
        result["ties"] = _product_ties
    if record.name == "power":
        result |= {"ordinary": _positive_base, "exact": _whole_powers, "near-one": _base_near_one}
    return result


def _integer_classes(dtype: str) -> dict[str, Pairs]:
    result: dict[str, Pairs] = {
        "ordinary": partial(_both, integers.ordinary),
        "extremes": _extremes,
    }
    if ITEMSIZE[dtype] == 1:
        result["all-pairs"] = _all_bytes
    else:
        result |= {"wide": partial(_both, integers.wide), "close": _close_integers}
    if dtype in UNSIGNED:
        result["upper-half"] = _upper_half
    return result


def _both(values: Values, random: Random, dtype: str, count: int) -> Pair:
    return values(random, dtype, count), values(random, dtype, count)


def _swapped(random: Random, x: Array, y: Array) -> Pair:
    swap = random.integers(0, 1, x.size, "bool")
    return np.where(swap, y, x), np.where(swap, x, y)


def _crossed(random: Random, xs: Array, ys: Array, count: int) -> Pair:
    """Every x with every y, as far as the count allows."""
    index = floats.shuffled(random, np.arange(xs.size * ys.size), count)
    return xs[index // ys.size], ys[index % ys.size]


def _beside_ordinary(values: Values, random: Random, dtype: str, count: int) -> Pair:
    """Both operands are of the class, or one is and the other is ordinary."""
    x, y = _both(values, random, dtype, count)
    return _swapped(random, x, floats.mixed(random, y, floats.uniform(random, dtype, count)))


def _special(random: Random, dtype: str, count: int, signalling: bool) -> Pair:
    """A few pairs are of plain values, which leave something to judge under any profile."""
    specials = floats.special_values(dtype, signalling)
    plain = floats.rounded([0.5, 1, 2, 2.5, 3, FORMATS[dtype].largest], dtype)
    others = np.concatenate([specials, plain, -plain])
    return _swapped(
        random, *_crossed(random, np.concatenate([specials, plain[1:4]]), others, count)
    )


def _close_floats(random: Random, dtype: str, count: int) -> Pair:
    """Equal, or a few steps apart, in either sign: sums cancel and comparisons are narrow."""
    x = floats.signed(random, floats.between(random, dtype, count, 2**-3, 8))
    return x, floats.signed(random, floats.nudged(random, x, 4))


def _multiples(random: Random, dtype: str, count: int) -> Pair:
    """x is a whole multiple of y."""
    most = 2 ** min(FORMATS[dtype].precision // 2, 8) - 1
    y = random.integers(1, most, count) / random.choice(np.array([1, 1, -1, 8]), count)
    x = y * random.integers(-most, most, count)
    return floats.rounded(x, dtype), floats.rounded(y, dtype)


def _sum_ties(random: Random, dtype: str, count: int) -> Pair:
    """y is an odd number of x's half steps, or just beside one."""
    x = floats.signed(random, floats.between(random, dtype, count, 1, 2))
    odd = 2 * random.integers(-8, 7, count) + 1
    y = floats.rounded(odd * FORMATS[dtype].epsilon / 2, dtype)
    return _swapped(random, x, floats.nudged(random, y, 1))


def _product_ties(random: Random, dtype: str, count: int) -> Pair:
    """Odd factors whose product often has just one bit too many."""
    width = FORMATS[dtype].precision + 1

    def odd(length: int) -> Array:
        whole = random.integers(2 ** (length - 1), 2**length - 1, count) | 1
        return floats.signed(random, floats.rounded(whole / 2**length, dtype))

    return odd(width // 2), odd(width - width // 2)


def _positive_base(random: Random, dtype: str, count: int) -> Pair:
    base = floats.uniform(random, dtype, count, 2**-3, 8)
    return base, floats.uniform(random, dtype, count, -4, 4)


def _whole_powers(random: Random, dtype: str, count: int) -> Pair:
    base, exponent = random.integers(-9, 9, count), random.integers(-3, 5, count)
    return floats.rounded(base, dtype), floats.rounded(exponent, dtype)


def _base_near_one(random: Random, dtype: str, count: int) -> Pair:
    """A large exponent magnifies any error in the logarithm."""
    return floats.near(random, dtype, count, [1.0]), floats.large(random, dtype, count)


def _all_bytes(random: Random, dtype: str, count: int) -> Pair:
    every = np.arange(256).astype(dtype)
    return _crossed(random, every, every, count)


def _close_integers(random: Random, dtype: str, count: int) -> Pair:
    """Equal, or different in one bit: a detour through a float or half the width loses it."""
    x = integers.anything(random, dtype, count)
    bit = random.integers(0, 3, count, "bool").astype(dtype)
    return x, x ^ (bit << random.integers(0, 8 * x.itemsize - 1, count, dtype))


def _past_float64(name: str, random: Random, dtype: str, count: int) -> Pair:
    """The answer does not overflow, and has more bits than float64 can hold."""
    if name != "power":
        return integers.past_float64(random, dtype, count), random.integers(1, 100, count, dtype)
    powers = [(x, y) for x in range(3, 64, 2) for y in range(40) if 2**53 < x**y < 2**63]
    x, y = floats.shuffled(random, np.array(powers, dtype), count).T
    return x, y


def _extremes(random: Random, dtype: str, count: int) -> Pair:
    values = integers.extreme_values(dtype)
    return _crossed(random, values, values, count)


def _upper_half(random: Random, dtype: str, count: int) -> Pair:
    x, y = _both(integers.upper_half, random, dtype, count)
    return _swapped(random, x, floats.mixed(random, y, integers.wide(random, dtype, count)))


def _defined(record: Elementwise, pairs: Pairs, random: Random, dtype: str, count: int) -> Pair:
    x, y = pairs(random, dtype, count)
    if record.name in ("left_shift", "right_shift"):
        y = y & (8 * y.itemsize - 1)
    elif record.name == "power":  # half of the exponents are small enough not to wrap every base
        y = floats.mixed(random, y & 127, y & 7)
    elif record.undefined:
        y = np.where(record.undefined(x, y), np.ones_like(y), y)
    return x, y
