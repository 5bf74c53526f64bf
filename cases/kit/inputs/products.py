"""Input classes for matrix products."""

import math
from functools import partial

import numpy as np

from conformance import Node, Random
from conformance.dtypes import FLOAT8, FLOATS, FORMATS, ITEMSIZE, Array
from conformance.generator import floats, integers, values
from conformance.generator.builder import InputClass, Joint, per_operand

_MANY_TERMS = 100_000  # above this many products, only the classes that find a misplaced one


def classes(node: Node) -> dict[str, InputClass]:
    dtype, terms = node.args[0].dtype, node.args[0].shape[-1]
    products = node.size * terms
    if dtype in FLOAT8:
        largest = FORMATS[dtype].largest
        limits = values.one_of(largest, -largest, 1)
        return {"exact": values.exact, "ordinary": _normal, "largest": limits}
    if dtype not in FLOATS:
        result: dict[str, InputClass] = {"ordinary": values.within(-9, 9)}
        result |= {"wrapping": integers.anything, "extremes": integers.extremes}
        if ITEMSIZE[dtype] == 8 and products:
            result["past-float64"] = Joint(partial(_one_wide, 0))
        return result

    narrow = ITEMSIZE[dtype] == 2
    positive = values.whole(1, 1 if terms > 256 and narrow else 2 if narrow else 7)
    result = {
        "exact": lambda random, *rest: floats.signed(random, positive(random, *rest)),
        "ordinary": values.ordinary,
        "exact-positive": positive,
    }
    if products >= _MANY_TERMS and dtype != "float64":
        result |= {f"full-width-{'ab'[n]}": Joint(partial(_one_wide, n)) for n in (0, 1)}
    elif 1 < products < _MANY_TERMS:
        # The products are normal, so a unit that flushes its inputs is far off.
        large = partial(floats.between, low=2**10, high=2**14)
        result["special"] = per_operand(_with_specials, _with_specials)
        result["subnormal"] = per_operand(floats.subnormal, large)
        result["selecting"] = Joint(_selecting)
    return result


def _normal(random: Random, dtype: str, count: int) -> Array:
    return floats.signed(random, floats.between(random, "float32", count, 0.125, 16)).astype(dtype)


def _with_specials(random: Random, dtype: str, count: int) -> Array:
    """A NaN, an infinity and zeros. Each should reach only its own row or column."""
    x, spots = values.whole(-2, 2)(random, dtype, count), random.permutation(count)[:2]
    x[spots] = floats.rounded([math.inf, math.nan], dtype)[: len(spots)]
    return x


def _selecting(random: Random, product: Node) -> list[Array]:
    """Each row of the first has a single one, so an input rounded to fewer bits stands out."""
    a, b = product.args
    terms = a.shape[-1]
    ones = random.integers(0, terms - 1, a.size // terms)[:, None] == np.arange(terms)
    picked = floats.uniform(random, b.dtype, b.size, 1, 2)
    return [floats.rounded(ones, a.dtype).reshape(a.shape), picked.reshape(b.shape)]


def _one_wide(wide: int, random: Random, product: Node) -> list[Array]:
    """One operand has odd integers that use every bit, and the other picks one term of each sum."""
    node, other = product.args[wide], product.args[1 - wide]
    if node.dtype in FLOATS:
        half = 2 ** (FORMATS[node.dtype].precision - 1)
        odd = floats.rounded(random.integers(half, 2 * half - 1, node.size) | 1, node.dtype)
    else:
        odd = integers.past_float64(random, node.dtype, node.size)
    axis = max(len(other.shape) - 2, 0) if wide == 0 else len(other.shape) - 1
    terms, rest = other.shape[axis], other.shape[:axis] + other.shape[axis + 1 :]
    ones = np.moveaxis(random.integers(0, terms - 1, (*rest, 1)) == np.arange(terms), -1, axis)
    arrays = [odd.reshape(node.shape), ones.astype(node.dtype)]
    return arrays[::-1] if wide else arrays
