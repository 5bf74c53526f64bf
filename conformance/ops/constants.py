"""Tensors that the backend sees when it compiles, so that it may fold or repack them."""

import math
from collections.abc import Sequence

import numpy as np

from ..graph.dtypes import DTYPES, ITEMSIZE, Array, Shape, dtype_of, known_dtype
from ..graph.node import Node
from ..graph.random import Random
from .building import op
from .kinds.movement import Movement
from .record import Sample
from .signatures import Signature
from .windows import Box, Crop, Windows, shape_of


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


def _crop(node: Node, box: Box, inner: Windows) -> Crop:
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
