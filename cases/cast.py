"""Casts between every pair of dtypes, and bitcasts. The dtype in an id is the source's."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from conformance import Case, Level, Node, Random, op, tensor
from conformance.dtypes import (
    DTYPES,
    FLOATS,
    FORMATS,
    ITEMSIZE,
    NUMBERS,
    SIGNED,
    UNSIGNED,
    Array,
    integer_range,
)

from . import floats, forms, integers, of_views
from .building import Values, independent, on_graph, standard_if

_SMOKE = {
    ("float32", "int32"),
    ("int32", "float32"),
    ("float32", "float16"),
    ("float16", "float32"),
}


def cases() -> Iterator[Case]:
    for source in DTYPES:
        for target in DTYPES:
            yield from _casts(source, target)
    for source in NUMBERS:
        for target in NUMBERS:
            if source != target and ITEMSIZE[source] == ITEMSIZE[target]:
                yield from _bitcasts(source, target)
    for output, form, level in of_views.casts():
        values = floats.uniform if output.args[0].dtype in FLOATS else integers.ordinary
        yield from _cases(output, form, {"ordinary": values}, level)


def _cases(output: Node, form: str, classes: dict[str, Values], level: Level) -> Iterator[Case]:
    name = f"to_{output.dtype}" if output.op == "cast" else f"bitcast_to_{output.dtype}"
    prefix = f"cast/{name}/{output.args[0].dtype}"
    return on_graph(prefix, form, output, independent(output, classes), level)


def _length(source: str) -> int:
    long = ITEMSIZE[source] == 2 or source == "float32"
    return forms.VECTOR_LENGTH if long else forms.SHORT_VECTOR_LENGTH


def _casts(source: str, target: str) -> Iterator[Case]:
    def cast(operand: Node) -> Node:
        return op("cast", operand, dtype=target)

    classes = _classes(source, target)
    level: Level = "smoke" if (source, target) in _SMOKE else standard_if(source != target)
    yield from _cases(cast(tensor(0, (_length(source),), source)), "", classes, level)

    prime, pair = forms.PRIME_LENGTH, {source, target}
    classes.pop("exhaustive", None)
    level = standard_if(source != target and ("float32" in pair or pair <= set(FLOATS)))
    yield from _cases(cast(tensor(0, (prime,), source)), str(prime), classes, level)
    if (source, target) in _SMOKE:
        for name, view in forms.VIEWS.items():
            level = standard_if(target == "float16")
            operand = view(0, (12, 20), source)
            yield from _cases(cast(operand), name, {"ordinary": classes["ordinary"]}, level)


def _bitcasts(source: str, target: str) -> Iterator[Case]:
    classes = _any_float(source) if source in FLOATS else integers.classes(source)
    classes = {name: classes[name] for name in classes if name not in ("tiny", "huge")}
    if target in FLOATS:
        classes["special"] = lambda r, _, count: floats.special(r, target, count).view(source)
    output = op("bitcast", tensor(0, (_length(source),), source), dtype=target)
    level: Level = "smoke" if (source, target) == ("float32", "int32") else "standard"
    return _cases(output, "", classes, level)


def _any_float(source: str) -> dict[str, Values]:
    classes: dict[str, Values] = {
        "ordinary": floats.uniform,
        "subnormal": floats.subnormal,
        "special": floats.special,
    }
    if ITEMSIZE[source] == 2:
        return classes | {"exhaustive": floats.exhaustive}
    return classes | {"tiny": floats.tiny, "huge": floats.huge}


def _classes(source: str, target: str) -> dict[str, Values]:
    if source not in FLOATS:
        classes = integers.classes(source)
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
    classes = {name: partial(_in_range, target, values) for name, values in classes.items()}
    # What is out of range among all the patterns is not compared, and a conversion cannot trap.
    return classes | ({"exhaustive": floats.exhaustive} if ITEMSIZE[source] == 2 else {})


def _fractions(random: Random, dtype: str, count: int) -> Array:
    """Between -1 and 1, so that even a negative one is 0 in an unsigned type."""
    below_one = 1 - FORMATS[dtype].epsilon / 2
    edges = floats.rounded([0.0, -0.0, below_one, -below_one], dtype)
    parts = (floats.tiny(random, dtype, count), floats.subnormal(random, dtype, count))
    return floats.mixed(random, *parts, random.choice(edges, count))


def _in_range(target: str, values: Values, random: Random, dtype: str, count: int) -> Array:
    """Each value that the target cannot hold is replaced by one that it can."""
    x = values(random, dtype, count)
    least, greatest = integer_range(target)
    whole = np.trunc(x.astype(np.float64))
    fits = (whole >= float(least)) & (whole < float(greatest + 1))
    return np.where(fits, x, random.choice(x[fits], count))
