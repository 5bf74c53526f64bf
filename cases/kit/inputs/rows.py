"""Classes of data for ops that work along axes.

Each is a function from `(random, dtype, count, length)` to an array of `count` rows.
"""

import math
from collections.abc import Callable

import numpy as np

from conformance import Node, Random
from conformance.dtypes import FORMATS, Array
from conformance.generator import floats, values
from conformance.generator.values import Values

Rows = Callable[[Random, str, int, int], Array]


def axes_of(node: Node) -> tuple[int, ...]:
    axis = node.attrs.get("axis", len(node.args[0].shape) - 1)
    return axis if isinstance(axis, tuple) else (axis,)


def laid_out(rows: Rows, random: Random, node: Node) -> list[Array]:
    """The op's operand, with the rows along the axes that the op works on."""
    x, axes = node.args[0], axes_of(node)
    if not x.size:
        return [np.zeros(x.shape, x.dtype)]
    along, others = [x.shape[i] for i in axes], [n for i, n in enumerate(x.shape) if i not in axes]
    data = rows(random, x.dtype, math.prod(others), math.prod(along)).reshape((*others, *along))
    return [np.moveaxis(data, range(len(others), len(x.shape)), axes)]


def of(each: Values) -> Rows:
    """Rows of any class of values."""
    return lambda random, dtype, count, n: each(random, dtype, count * n).reshape(count, n)


def within(low: float, high: float) -> Rows:
    return of(values.within(low, high))


def filled(value: Callable[[str], float]) -> Rows:
    """Every element is `value(dtype)`."""
    return lambda _, dtype, count, length: np.full((count, length), value(dtype), dtype)


def equal(random: Random, dtype: str, count: int, length: int) -> Array:
    """Each row repeats one value."""
    return np.repeat(within(-8, 8)(random, dtype, count, 1), length, axis=1)


def planted(background: Rows, needles: Values, first: bool = False) -> Rows:
    """One element of each row decides its answer: the last, or the first, then every other."""

    def rows(random: Random, dtype: str, count: int, length: int) -> Array:
        data = background(random, dtype, count, length)
        ends = [0, length - 1] if first else [length - 1, 0]
        positions = np.resize([*ends, *random.permutation(length)[:count]], count)
        data[np.arange(count), positions] = needles(random, dtype, count)
        return data

    return rows


def whole(random: Random, dtype: str, count: int, length: int, signs: bool) -> Array:
    """Non-zero integers, so small that no sum of a row's rounds, in any order.

    Where a long row of 16-bit floats allows no such integers, they are ones, and only the result
    rounds: the accumulator is float32.
    """
    most = max(1, min(2 ** FORMATS[dtype].precision // length, 9))
    # A byte for each element keeps the longest rows small in memory.
    noise = random.words(-(-count * length // 8)).astype("<u8").view(np.uint8)[: count * length]
    magnitudes = ((noise >> 1) % most + 1).astype(np.int8)
    data = np.where(noise & 1, magnitudes, -magnitudes) if signs else magnitudes
    return data.astype(dtype).reshape(count, length)


def full_width(random: Random, dtype: str, count: int, length: int) -> Array:
    """One odd integer that fills the significand, and a few ones: the sum is still exact."""
    half = 2 ** (FORMATS[dtype].precision - 1)
    data = np.zeros((count, length), np.int64)
    row = np.arange(count)[:, None]
    data[row, random.integers(0, length - 1, (count, 8))] = 1
    wide = random.integers(half, 2 * half - 10, (count, 1)) | 1
    data[row, random.integers(0, length - 1, (count, 1))] = wide
    return floats.rounded(data, dtype)
