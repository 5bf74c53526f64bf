"""Classes of data for ops that work along axes.

Each is `(random, dtype, count, length)` to an array of `count` rows, and `laid_out` puts the rows
along the axes that an op reduces.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from conformance import Graph, Node, Random
from conformance.dtypes import FLOATS, FORMATS, Array, Shape

from . import floats, integers, views
from .building import Inputs, Values

Rows = Callable[[Random, str, int, int], Array]


def laid_out(output: Node, classes: Mapping[str, Rows]) -> dict[str, Inputs]:
    """Input classes for a graph that ends in an op along axes, of one input or of a view of it."""
    (stored,) = Graph(output).inputs
    axis = output.attrs["axis"]
    axes = axis if isinstance(axis, tuple) else (axis,)
    if stored != output.args[0]:  # the view decides which elements meet, so any rows will do
        axes = (len(stored.shape) - 1,)
    return {
        name: partial(_lay_out, rows, stored.shape, axes, stored.dtype)
        for name, rows in classes.items()
    }


def through_view(output: Node, classes: Mapping[str, Rows]) -> dict[str, Inputs]:
    """As `laid_out`, but the rows are those that the op sees through its view."""
    return {name: partial(_store, output, rows) for name, rows in classes.items()}


def _store(output: Node, rows: Rows, random: Random) -> list[Array]:
    view, (stored,), axis = output.args[0], Graph(output).inputs, output.attrs["axis"]
    axes = axis if isinstance(axis, tuple) else (axis,)
    (seen,) = _lay_out(rows, view.shape, axes, view.dtype, random)
    array = floats.shuffled(random, seen.ravel(), stored.size)  # the gaps hold like values
    places, first = np.unique(views.places(view), return_index=True)
    array[places] = seen.ravel()[first]
    return [array.reshape(stored.shape)]


def _lay_out(rows: Rows, shape: Shape, axes: Shape, dtype: str, random: Random) -> list[Array]:
    if 0 in shape:
        return [np.zeros(shape, dtype)]
    along, others = [shape[i] for i in axes], [n for i, n in enumerate(shape) if i not in axes]
    data = rows(random, dtype, math.prod(others), math.prod(along)).reshape((*others, *along))
    return [np.moveaxis(data, range(len(others), len(shape)), axes)]


def of(values: Values) -> Rows:
    """Rows of any class of values."""
    return lambda random, dtype, count, length: values(random, dtype, count * length).reshape(
        count, length
    )


def within(low: int, high: int) -> Rows:
    def values(random: Random, dtype: str, count: int) -> Array:
        make = floats.uniform if dtype in FLOATS else integers.between
        return make(random, dtype, count, low, high)

    return of(values)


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


def one_of(*values: float) -> Values:
    return lambda random, dtype, count: floats.shuffled(random, np.array(values, dtype), count)


def whole(random: Random, dtype: str, count: int, length: int, signs: bool) -> Array:
    """Non-zero integers, so small that no sum of a row's rounds, in any order.

    Where a long row of 16-bit floats allows no such integers, they are ones, and only the result
    rounds: the accumulator is float32.
    """
    most = max(1, min(2 ** FORMATS[dtype].precision // length, 9))
    # A byte for each element keeps the longest rows small in memory.
    noise = random.words(-(-count * length // 8)).astype("<u8").view(np.uint8)[: count * length]
    magnitudes = ((noise >> 1) % most + 1).astype(np.int8)
    values = np.where(noise & 1, magnitudes, -magnitudes) if signs else magnitudes
    return values.astype(dtype).reshape(count, length)


def full_width(random: Random, dtype: str, count: int, length: int) -> Array:
    """One odd integer that fills the significand, and a few ones: the sum is still exact."""
    half = 2 ** (FORMATS[dtype].precision - 1)
    data = np.zeros((count, length), np.int64)
    row = np.arange(count)[:, None]
    data[row, random.integers(0, length - 1, (count, 8))] = 1
    wide = random.integers(half, 2 * half - 10, (count, 1)) | 1
    data[row, random.integers(0, length - 1, (count, 1))] = wide
    return floats.rounded(data, dtype)
