"""A model's values by name: its weights in memory, and its activations in a temporary file."""

import os
import tempfile
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph.dtypes import Shape

_SMALL = 1024  # bytes: not worth a read from the file


@dataclass(frozen=True)
class _Stored:
    offset: int
    shape: Shape
    dtype: np.dtype[Any]


class Values:
    """A value is an array, or for ONNX's sequences and optionals a list or None.

    Nodes of one signature are checked together, wherever they are in the model, so every
    activation has to be kept. In a file, they take no memory until a case needs them.
    """

    def __init__(self, held: dict[str, Any]) -> None:
        self._values = dict(held)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts as long as this object)
        weakref.finalize(self, self._file.close)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, np.ndarray) and value.nbytes > _SMALL and not value.dtype.hasobject:
            stored = _Stored(self._file.seek(0, os.SEEK_END), value.shape, value.dtype)
            self._file.write(value.tobytes())
            value = stored
        self._values[name] = value

    def __getitem__(self, name: str) -> Any:
        value = self._values[name]
        if not isinstance(value, _Stored):
            return value
        array = np.empty(value.shape, value.dtype)
        self._file.seek(value.offset)
        self._file.readinto(array.reshape(-1).view(np.uint8).data)
        return array
