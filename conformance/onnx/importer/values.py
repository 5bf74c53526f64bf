"""A model's values by name: its weights in memory, and its activations in a temporary file."""

import os
import tempfile
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph.dtypes import Shape

_SMALL = 1024  # bytes: not worth a read from the file
LONGEST_SHAPE = 64  # an integer constant with more elements is a weight


@dataclass(frozen=True)
class _InFile:
    offset: int
    shape: Shape
    dtype: np.dtype[Any]


class Values:
    """A value is an array, or for ONNX's sequences and optionals a list or None.

    Every activation is kept until the last case has run. In a file they take no memory.
    """

    def __init__(self) -> None:
        self.weights: set[str] = set()
        self.folded: set[str] = set()  # small constants, and what follows from them and shapes
        self._values: dict[str, Any] = {}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts as long as this object)
        weakref.finalize(self, self._file.close)

    def add_constant(self, name: str, value: Any) -> None:
        self._values[name] = value
        most = LONGEST_SHAPE if np.asarray(value).dtype in (np.int64, np.int32, np.bool_) else 1
        (self.weights if np.size(value) > most else self.folded).add(name)

    def is_constant(self, name: str) -> bool:
        return name in self.weights or name in self.folded

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, np.ndarray) and value.nbytes > _SMALL and not value.dtype.hasobject:
            place = _InFile(self._file.seek(0, os.SEEK_END), value.shape, value.dtype)
            self._file.write(value.tobytes())
            value = place
        self._values[name] = value

    def __getitem__(self, name: str) -> Any:
        value = self._values[name]
        if not isinstance(value, _InFile):
            return value
        array = np.empty(value.shape, value.dtype)
        self._file.seek(value.offset)
        self._file.readinto(array.reshape(-1).view(np.uint8).data)
        return array
