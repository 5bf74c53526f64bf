"""The kernel's own tensors: making them in a chosen layout, and reading them back."""

import math
from collections.abc import Sequence
from typing import Any

import array_api_compat
import numpy as np

from ..generator.views import VIEWS
from ..graph.dtypes import FORMATS, Array, Shape, bits, dtype_of
from ..graph.graph import Graph
from ..graph.node import tensor
from ..ops import OPS, Movement

# The generator's views that a stride can express and that hold any data, each with its description.
LAYOUTS = {
    "gapped": "has gaps between its rows",
    "strided": "is strided along its last axis",
    "offset": "starts one element into its buffer",
    "transposed": "has its last two axes swapped in memory",
    "swapped": "has the two axes before its last swapped in memory",
    "channels_last": "has its second axis last in memory",
    "permuted": "has its last axis first in memory",
}
_MARGIN = 256  # elements on each side of a tensor, which keeps it aligned
_MOVES = {name: record.move for name, record in OPS.items() if isinstance(record, Movement)}


class Tensors:
    """Those of any library that follows the Array API standard, which has no strides."""

    has_strides = False

    def __init__(self, example: Any) -> None:
        self._xp = array_api_compat.array_namespace(example)
        self._device = array_api_compat.device(example)

    def upload(self, x: Array) -> Any:
        return self._xp.asarray(x, device=self._device, copy=True)

    @staticmethod
    def download(x: Any) -> Array:
        try:
            return np.array(x, order="C")
        except TypeError:  # a GPU's array may refuse an implicit copy
            return np.array(np.from_dlpack(x, device="cpu"), order="C")

    def strides(self, x: Any) -> Sequence[int]:
        return range(x.ndim, 0, -1)

    def view(self, buffer: Any, shape: Shape, strides: Sequence[int], offset: int) -> Any:
        raise NotImplementedError


class NumpyTensors(Tensors):
    has_strides = True

    def strides(self, x: Any) -> Sequence[int]:
        return tuple(x.strides)

    def view(self, buffer: Any, shape: Shape, strides: Sequence[int], offset: int) -> Any:
        size = buffer.itemsize
        return np.ndarray(shape, buffer.dtype, buffer, offset * size, [n * size for n in strides])


class TorchTensors(Tensors):
    """PyTorch takes only NumPy's own dtypes, so values go both ways as integers."""

    has_strides = True

    def __init__(self, example: Any) -> None:
        self._device = example.device

    @staticmethod
    def on_cpu(x: Array) -> Any:
        import torch

        return torch.tensor(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))

    def upload(self, x: Array) -> Any:
        return self.on_cpu(x).to(self._device)

    @staticmethod
    def download(x: Any) -> Array:
        import torch

        integers = x.detach().view(getattr(torch, f"int{8 * x.itemsize}")).numpy(force=True)
        return np.array(integers, order="C").view(str(x.dtype).removeprefix("torch."))

    def strides(self, x: Any) -> Sequence[int]:
        return tuple(x.stride())

    def view(self, buffer: Any, shape: Shape, strides: Sequence[int], offset: int) -> Any:
        return buffer.as_strided(shape, strides, offset)


def tensors_like(x: Any) -> Tensors | None:
    """None if x is not a tensor."""
    if array_api_compat.is_torch_array(x):
        return TorchTensors(x)
    if isinstance(x, np.ndarray):
        return NumpyTensors(x)
    is_tensor = array_api_compat.is_array_api_obj(x) and not isinstance(x, np.generic)
    return Tensors(x) if is_tensor else None


def positions_in(layout: str, shape: Shape, order: Sequence[int]) -> Array:
    """Where each element is in the buffer. "dense" has the axes in `order`, the slowest first.

    Raises ValueError if the layout needs more axes.
    """
    if layout == "dense":
        stored = np.arange(math.prod(shape)).reshape([shape[axis] for axis in order])
        return stored.transpose(np.argsort(order))
    if not shape:
        raise ValueError("a scalar has no layout")
    graph = Graph(VIEWS[layout](lambda stored: tensor(0, stored, "int64"), shape))
    (buffer,) = graph.inputs
    return np.asarray(graph.fold(_MOVES, [np.arange(buffer.size).reshape(buffer.shape)]))


class Argument:
    """A tensor for one call, in a buffer whose other elements show if they are read or written."""

    def __init__(self, tensors: Tensors, values: Array, positions: Array) -> None:
        self._tensors = tensors
        if not (tensors.has_strides and values.size):
            self._before = values
            self._inside: Array = np.ones(values.shape, bool)
            self.tensor = self._buffer = tensors.upload(values)
            return
        places, dtype = positions + _MARGIN, dtype_of(values)
        # A stray index must stay harmless, so integers are surrounded by zeros.
        filler = np.nan if dtype in FORMATS else 0
        self._before = np.full(places.max() + 1 + _MARGIN, filler, dtype)
        self._before[places] = values
        self._inside = np.zeros(self._before.size, bool)
        self._inside[places] = True
        self._buffer = tensors.upload(self._before)
        strides = [stride // positions.itemsize for stride in positions.strides]
        self.tensor = tensors.view(self._buffer, places.shape, strides, int(places.flat[0]))

    def changes(self) -> tuple[int, int]:
        """How many elements have changed: of the tensor, and of the memory around it."""
        changed = bits(self._tensors.download(self._buffer)) != bits(self._before)
        return int(np.sum(changed & self._inside)), int(np.sum(changed & ~self._inside))
