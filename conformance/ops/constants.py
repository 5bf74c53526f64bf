"""Ops with no operand. The backend sees their values when it compiles, and may fold them."""

import math
from collections.abc import Sequence

import numpy as np

from ..graph.dtypes import (
    DTYPES,
    FORMATS,
    ITEMSIZE,
    NUMBERS,
    Array,
    Shape,
    dtype_of,
    integer_range,
    known_dtype,
)
from ..graph.node import Node
from ..graph.random import Random
from .crops import Box, Crop, InnerRanges, shape_of
from .kinds.movement import Movement
from .nodes import op
from .record import Sample
from .signatures import Signature


def tensor_constant(array: Array) -> Node:
    """A node that holds the array."""
    return op("tensor_constant", data=array.tobytes(), shape=array.shape, dtype=dtype_of(array))


def _signature(*, data: bytes, shape: Sequence[int], dtype: str) -> Signature:
    shape, size = tuple(map(int, shape)), math.prod(shape) * ITEMSIZE[known_dtype(dtype)]
    if not isinstance(data, bytes) or len(data) != size or min(shape, default=0) < 0:
        raise ValueError(f"the data of {dtype}{list(shape)} must be {size} bytes")
    return shape, dtype, {"data": data, "shape": shape, "dtype": dtype}


def _array(data: bytes, shape: Shape, dtype: str) -> Array:
    return np.frombuffer(data, dtype).reshape(shape)


def _samples(x: Node, random: Random) -> Sample:
    data = random.integers(0, 7, x.shape).astype(x.dtype).tobytes()
    return Sample([], {"data": data, "shape": x.shape, "dtype": x.dtype})


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    kept = _array(**node.attrs)[tuple(slice(window.start, window.stop) for window in box)]
    return [], {"data": kept.tobytes(), "shape": shape_of(box)}


TENSOR_CONSTANT = Movement(
    "tensor_constant",
    "layout",
    "a tensor known at compile time; `data` holds its elements in C order",
    DTYPES,
    _signature,
    move=_array,
    samples=_samples,
    crop=_crop,
)


def _arange_signature(*, start: int = 0, stop: int, step: int = 1, dtype: str) -> Signature:
    values = range(start, stop, step)
    if known_dtype(dtype) in FORMATS:
        least, greatest = -(2 ** FORMATS[dtype].precision), 2 ** FORMATS[dtype].precision
    else:
        least, greatest = integer_range(dtype)
    if values and not (
        least <= min(values[0], values[-1]) <= max(values[0], values[-1]) <= greatest
    ):
        raise ValueError(f"{values} leaves the integers that {dtype} holds exactly")
    attrs = {"start": values.start, "stop": values.stop, "step": values.step, "dtype": dtype}
    return (len(values),), dtype, attrs


def _arange_samples(x: Node, random: Random, start: int, step: int) -> Sample:
    if step < 0:
        start -= step * x.size  # counting down to it, so that an unsigned dtype will do
    # The stop is not a whole number of steps away, unless the step is 1.
    stop = start + step * x.size - int(math.copysign(abs(step) // 2, step))
    return Sample([], {"start": start, "stop": stop, "step": step, "dtype": x.dtype})


def _crop_range(node: Node, box: Box, inner: InnerRanges) -> Crop:
    kept = range(node.attrs["start"], node.attrs["stop"], node.attrs["step"])[
        box[0].start : box[0].stop
    ]
    return [], {"start": kept.start, "stop": kept.stop}


ARANGE = Movement(
    "arange",
    "layout",
    "the integers of Python's range, all of which `dtype` holds exactly",
    NUMBERS,
    _arange_signature,
    move=lambda start, stop, step, dtype: np.array(range(start, stop, step), dtype),
    options={
        "start": {"": 0, "from5": 5, "negative": -7, "past-int32": 2**31 - 4},
        "step": {"": 1, "by3": 3, "down": -2, "billions": 10**9},
    },
    shapes={"": (17,), "short": (8,)},
    samples=_arange_samples,
    crop=_crop_range,
)
