"""Messages between two processes: a pickle, then the bytes of its arrays, which are not copied."""

import copyreg
import io
import pickle
import struct
from typing import Any

import numpy as np

from ..graph.dtypes import Array, Shape

_HEADER = struct.Struct("<4sQQ")  # the mark, the pickle's length, the number of arrays
_MARK = b"conf"


class Channel:
    """Raises EOFError or OSError once the other side has gone."""

    def __init__(self, reader: io.FileIO, writer: io.FileIO) -> None:
        self.reader = reader
        self.writer = writer

    def send(self, message: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        stream = io.BytesIO()
        pickler = pickle.Pickler(stream, protocol=5, buffer_callback=buffers.append)
        pickler.dispatch_table = {**copyreg.dispatch_table, np.ndarray: _reduce_array}
        pickler.dump(message)
        views = [buffer.raw() for buffer in buffers]
        sizes = struct.pack(f"<{len(views)}Q", *(view.nbytes for view in views))
        head = _HEADER.pack(_MARK, stream.tell(), len(views)) + sizes + stream.getvalue()
        for view in (memoryview(head), *views):
            while view:
                view = view[self.writer.write(view) :]

    def receive(self) -> Any:
        mark, length, count = _HEADER.unpack(self._read(_HEADER.size))
        if mark != _MARK:
            raise EOFError("something else wrote to the channel")
        head = self._read(8 * count + length)
        buffers = [self._read(size) for size in struct.unpack_from(f"<{count}Q", head)]
        return pickle.loads(head[8 * count :], buffers=buffers)

    def close(self) -> None:
        self.reader.close()
        self.writer.close()

    def _read(self, size: int) -> memoryview:
        whole = rest = np.empty(size, np.uint8).data
        while rest:
            count = self.reader.readinto(rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        return whole


def raw_bytes(array: Array) -> Array:
    """An array's bytes in C order: a view, unless the array is in another order."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _reduce_array(array: Array) -> tuple[Any, ...]:
    # NumPy's own pickling copies bfloat16, and would make a read-only array arrive read-only.
    data = raw_bytes(array)
    # Of the array and not of a memoryview, which CPython's collector may free while it is in use.
    exported: Any = data if data.flags.writeable else data.copy()
    buffer = pickle.PickleBuffer(exported)
    return _rebuild_array, (buffer, array.dtype, array.shape)


def _rebuild_array(buffer: memoryview, dtype: np.dtype[Any], shape: Shape) -> Array:
    return np.ndarray(shape, dtype, buffer)
