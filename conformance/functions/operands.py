"""The examples that the user gave, and other values of the same kind."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..generator import floats, values
from ..graph.dtypes import FORMATS, RECORDS, Array, Shape, dtype_of
from ..graph.random import Random
from .tensors import Tensors
from .tracing import check_size

Draw = Callable[[Random, Shape], Array]


def _bell(random: Random, shape: Shape) -> Array:
    """About normal, with a variance of 1."""
    return np.asarray(random.uniform(-1, 1, (3, *shape)).sum(axis=0))


def _from_generator(flat: values.Values) -> Draw:
    return lambda random, shape: flat(random, "float64", math.prod(shape)).reshape(shape)


def _one_in(count: int, factor: float, of_rows: bool = False) -> Draw:
    def draw(random: Random, shape: Shape) -> Array:
        places = (*shape[:-1], 1) if of_rows and len(shape) > 1 else shape
        is_chosen = random.permutation(math.prod(places)).reshape(places) % count == 0
        return _bell(random, shape) * np.where(is_chosen, factor, 1)

    return draw


# The input classes of floats. These are multiplied by the size of the example's values.
SCALED: dict[str, Draw] = {
    "ordinary": _bell,
    "tiny": lambda random, shape: _bell(random, shape) / 512,  # an epsilon matters
    "large": lambda random, shape: _bell(random, shape) * 32,  # exp overflows without a shift
    "far above zero": lambda random, shape: _bell(random, shape) + 8,  # sums grow, and cancel
    "far below zero": lambda random, shape: _bell(random, shape) - 8,  # a stray 0 is the maximum
    "mixed with outliers": _one_in(61, 256),  # a running maximum jumps, float16 squares overflow
    "zero in some rows": _one_in(3, 0, of_rows=True),
}
# Sums and products of these do not round, so every term shows.
WHOLE: dict[str, Draw] = {
    "small positive integers": _from_generator(values.positive),
    "small integers": _from_generator(values.exact),
    "ones": lambda random, shape: np.ones(shape),
}
CLASSES = SCALED | WHOLE
AS_GIVEN = "as given"


@dataclass(frozen=True)
class Operand:
    """One of the examples that is a tensor."""

    name: str
    tensors: Tensors
    example: Array
    order: tuple[int, ...]  # of the example's axes in memory, the slowest first
    limits: tuple[float, float] | None = None  # of its values, if the user gave any

    @staticmethod
    def of(name: str, x: Any, tensors: Tensors, limits: tuple[float, float] | None) -> "Operand":
        if (dtype := str(x.dtype).rpartition(".")[2]) not in RECORDS:
            raise TypeError(f"{name} is {dtype}, and `check` takes {', '.join(RECORDS)}")
        check_size(math.prod(x.shape))
        strides = tensors.strides(x)
        order = sorted(range(x.ndim), key=lambda axis: -abs(strides[axis]))
        # An axis that is broadcast, or has one element, has a stride that says nothing of order.
        long_axes = [axis for axis in order if x.shape[axis] > 1]
        if 0 in strides or long_axes == sorted(long_axes):
            order = sorted(order)
        return Operand(name, tensors, tensors.download(x), tuple(order), limits)

    @property
    def dtype(self) -> str:
        return dtype_of(self.example)

    @property
    def is_float(self) -> bool:
        return self.dtype in FORMATS

    @property
    def is_integer(self) -> bool:
        return self.example.dtype.kind in "iu"

    @property
    def is_sorted(self) -> bool:
        """Whether it is a vector that rises, and is too long for that to be chance."""
        x = self.example
        is_long = x.ndim == 1 and (x.size > 4 or (x.size > 1 and x[0] == 0))
        return is_long and bool((x[1:] >= x[:-1]).all() and x[0] < x[-1])

    def floats(self, kind: str, random: Random, shape: Shape) -> Array:
        """Values of an input class that keep the example's sign, and any infinities of a mask."""
        finite = self._finite
        drawn = CLASSES[kind](random, shape)
        if kind in SCALED:
            drawn = drawn * (math.sqrt(np.mean(finite**2)) if finite.any() else 1)
        if finite.any() and (finite.min() >= 0 or finite.max() <= 0):
            drawn = np.copysign(drawn, finite.sum())
        low, high = self.limits or (-FORMATS[self.dtype].largest, FORMATS[self.dtype].largest)
        if self.limits and kind in SCALED:
            is_inside = (drawn >= low) & (drawn <= high)
            drawn = np.where(is_inside, drawn, random.uniform(low, high, shape))
        is_masked = self.booleans(random, shape, np.isneginf(self.example.astype(np.float64)))
        drawn = np.where(is_masked, -np.inf, np.clip(drawn, low, high))
        return np.asarray(floats.rounded(drawn, self.dtype))

    def booleans(self, random: Random, shape: Shape, like: Array | None = None) -> Array:
        share = np.mean(self.example if like is None else like) if self.example.size else 0
        return np.asarray(random.uniform(0, 1, shape) < share)

    def integers(self, random: Random, shape: Shape, low: int, high: int) -> Array:
        """They repeat only if they must, and never within a row if the example's do not."""
        count, span = math.prod(shape), high - low + 1
        if span > 2**20:
            drawn = random.integers(low, high, count, self.dtype)
        elif count > span and self._has_distinct_rows:
            if shape[-1] > span:
                raise ValueError(f"{self.name} has too few values for a row without repeats")
            drawn = np.argsort(random.words((*shape[:-1], span)))[..., : shape[-1]] + low
        else:
            drawn = values.indices(span)(random, "int64", count) + low
        return np.asarray(np.sort(drawn) if self.is_sorted else drawn, self.dtype).reshape(shape)

    def offsets(self, random: Random, count: int, total: int) -> Array:
        """Where each of some sequences starts, and then their total length. None is empty."""
        if not 2 <= count <= total + 1:
            raise ValueError(f"{self.name} cannot split {total} into {count - 1} parts")
        cuts = np.sort(random.permutation(total - 1)[: count - 2]) + 1
        return np.array([0, *cuts, total], self.dtype)

    @cached_property
    def _finite(self) -> Array:
        x = self.example.astype(np.float64)
        return x[np.isfinite(x)]

    @cached_property
    def _has_distinct_rows(self) -> bool:
        return self.example.ndim > 1 and bool(np.diff(np.sort(self.example)).all())
