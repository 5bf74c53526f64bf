"""Input classes for casts and bitcasts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from conformance import Node, Random
from conformance.dtypes import (
    FLOAT8,
    FLOATS,
    FORMATS,
    ITEMSIZE,
    SIGNED,
    UNSIGNED,
    Array,
    bits,
    integer_range,
)
from conformance.generator import floats, values
from conformance.generator.builder import Classes
from conformance.generator.values import Values

from . import unary


def _cast(node: Node) -> Classes:
    source, target = node.args[0].dtype, node.dtype
    if source in FLOAT8:
        return {"exhaustive": floats.exhaustive}
    classes = _to_float8(target) if target in FLOAT8 else _classes(source, target)
    if target == "bool":  # or hardly any value would be zero
        classes["ordinary"] = values.sprinkled(classes["ordinary"], values.one_of(0), 3)
    return classes


def _bitcast(node: Node) -> Classes:
    source, target = node.args[0].dtype, node.dtype
    if ITEMSIZE[source] == 1:
        return {"exhaustive": floats.exhaustive}
    classes = _any_float(source) if source in FLOATS else unary.of_integers(source)
    if target in FLOATS:
        classes["special"] = lambda r, _, count: floats.special(r, target, count).view(source)
    return {name: classes[name] for name in classes if name not in ("tiny", "huge")}


BY_NAME: dict[str, Callable[[Node], Classes]] = {"cast": _cast, "bitcast": _bitcast}


def _any_float(source: str) -> dict[str, Values]:
    edges = {"special": floats.special, "subnormal": floats.subnormal}
    return {"ordinary": floats.uniform, **edges, "tiny": floats.tiny, "huge": floats.huge}


def _classes(source: str, target: str) -> dict[str, Values]:
    if source not in FLOATS:
        classes = unary.of_integers(source)
        if target in FLOATS and 8 * ITEMSIZE[source] - 2 > FORMATS[target].precision:
            classes["ties"] = partial(_integer_ties, target, nudge=0)
            classes["near-ties"] = partial(_integer_ties, target, nudge=1)
        return classes
    if target == "bool":
        return _any_float(source)
    if target in FLOATS:
        return _any_float(source) | _narrowing(source, target)
    return _to_integer(source, target)


def _narrowing(source: str, target: str) -> dict[str, Values]:
    wide, narrow = FORMATS[source], FORMATS[target]
    if wide.precision <= narrow.precision or ITEMSIZE[source] == 2:
        return {}
    halfway_to_infinity = narrow.largest + 2.0 ** (narrow.max_exponent - narrow.precision)
    return {
        "ties": partial(_float_ties, target),
        "near-ties": partial(_near_float_ties, target),
        "underflow": partial(_underflowing, target),
        "overflow": partial(floats.near, points=[halfway_to_infinity, -halfway_to_infinity]),
    }


def _midpoints(below: Array, source: str) -> Array:
    """Halfway from each value to the next one further from zero."""
    above = (below.view(f"u{below.itemsize}") + 1).view(below.dtype)
    return floats.rounded((below.astype(np.float64) + above.astype(np.float64)) / 2, source)


def _float_ties(target: str, random: Random, source: str, count: int) -> Array:
    below = floats.between(random, target, count, 2**-13, 2**15)
    return _midpoints(floats.signed(random, below), source)


def _near_float_ties(target: str, random: Random, source: str, count: int) -> Array:
    """Rounding these twice, by way of a third format, lands on the tie and then on its far side."""
    spare = FORMATS[source].precision - FORMATS[target].precision
    return floats.nudged(random, _float_ties(target, random, source, count), spare - 1)


def _underflowing(target: str, random: Random, source: str, count: int) -> Array:
    """Values that are subnormal in the target, ties among them, and some that vanish."""
    format = FORMATS[target]
    low, high = format.smallest_subnormal / 4, format.smallest_normal
    spread = floats.signed(random, floats.between(random, source, count, low, high))
    ties = _midpoints(floats.subnormal(random, target, count), source)
    return floats.mixed(random, spread, floats.nudged(random, ties, 1))


def _integer_ties(target: str, random: Random, source: str, count: int, nudge: int) -> Array:
    """Integers halfway between two of the target's values, or one away from there."""
    precision = FORMATS[target].precision
    width = min(8 * ITEMSIZE[source] - (source in SIGNED), FORMATS[target].max_exponent + 1)
    odd = random.integers(2**precision, 2 ** (precision + 1) - 1, count, source) | 1
    ties = odd << random.integers(nudge, width - precision - 1, count, source)
    ties = floats.mixed(random, ties + nudge, ties - nudge)
    return floats.mixed(random, ties, -ties) if source in SIGNED else ties


def _to_integer(source: str, target: str) -> dict[str, Values]:
    least, greatest = integer_range(target)
    top = min(float(greatest), FORMATS[source].largest)
    classes: dict[str, Values] = {
        "ordinary": partial(floats.uniform, low=max(least, -100), high=100),
        "ties": floats.halves,
        "fractions": _fractions,
    }
    if ITEMSIZE[source] > 2:
        classes["wide"] = lambda r, dtype, n: floats.signed(r, floats.between(r, dtype, n, 1, top))
        classes["extremes"] = partial(floats.near, points=[top, top / 2, float(least or 1)])
    if target in UNSIGNED and top > greatest / 2:
        classes["upper-half"] = partial(floats.between, low=greatest / 2, high=top)
    return {name: partial(_in_range, target, each) for name, each in classes.items()}


def _fractions(random: Random, dtype: str, count: int) -> Array:
    """Between -1 and 1, so that even a negative one is 0 in an unsigned type."""
    below_one = 1 - FORMATS[dtype].epsilon / 2
    edges = floats.rounded([0.0, -0.0, below_one, -below_one], dtype)
    parts = (floats.tiny(random, dtype, count), floats.subnormal(random, dtype, count))
    return floats.mixed(random, *parts, random.choice(edges, count))


def _in_range(target: str, each: Values, random: Random, dtype: str, count: int) -> Array:
    """Each value that the target cannot hold is replaced by one that it can."""
    x = each(random, dtype, count)
    least, greatest = integer_range(target)
    whole = np.trunc(x.astype(np.float64))
    fits = (whole >= float(least)) & (whole < float(greatest + 1))
    return np.where(fits, x, random.choice(x[fits], count))


def _magnitudes(narrow: str) -> Array:
    """Every finite value from zero up."""
    sizes = np.arange(128, dtype=np.uint8).view(narrow).astype(np.float64)
    return sizes[np.isfinite(sizes)]


def _around(points: Array, steps: list[int], random: Random, dtype: str, count: int) -> Array:
    """Each point in both signs, moved by each number of the dtype's steps."""
    patterns = bits(floats.rounded(np.concatenate([points, -points]), dtype))
    moved = [patterns + np.array(step).astype(patterns.dtype) for step in steps]
    return floats.shuffled(random, np.concatenate(moved), count).view(dtype)


def _to_float8(narrow: str) -> dict[str, Values]:
    sizes, format = _magnitudes(narrow), FORMATS[narrow]
    ties = (sizes[1:] + sizes[:-1]) / 2
    beyond = format.largest + (sizes[-1] - sizes[-2]) * np.array([0.25, 0.5, 0.75])
    beyond = np.append(beyond, [65_000, 2 * format.largest if format.largest < 1e4 else 64_000])
    is_normal = sizes >= format.smallest_normal
    # At a tie either neighbour is half a step away, so only these show a cast that truncates.
    quarters = np.append((sizes[:-1] + ties) / 2, (ties + sizes[1:]) / 2)
    return {
        "exact": partial(_around, np.append(sizes[is_normal], 0), [0]),
        "ordinary": partial(_around, quarters[quarters > format.smallest_normal], [0]),
        "ties": partial(_around, ties[is_normal[:-1]], [-1, 0, 1]),
        "subnormal": partial(_around, np.append(ties[~is_normal[:-1]], sizes[1:4]), [-1, 0, 1]),
        "overflow": partial(_around, beyond, [-1, 0, 1]),
        "special": values.one_of(0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan),
    }
