"""Tensors of more than 2^31 elements, in which an offset that is held in an int32 wraps.

Each is computed from a column and a row, and only three windows of it are returned: the first
elements, those on both sides of 2^31, and the last.
"""

from collections.abc import Callable, Iterator
from functools import partial

from conformance import Case, Graph, Node, Random, op, tensor
from conformance.dtypes import Array

_ROWS, _COLUMNS = 65_539, 32_771  # primes, so that a wrapped offset is in another row and column
_WINDOW = (3, 8)


def cases() -> Iterator[Case]:
    builders: dict[str, Callable[[], Node]] = {
        "binary/add/int8": _sums,
        "cast/cast/int16": lambda: op("cast", _stored(_sums()), dtype="int16"),
        "layout/flip/int8": lambda: op("flip", _stored(_sums())),
        "layout/pad/int8": lambda: op("pad", _stored(_sums()), pad_width=[(1, 0), (2, 3)], value=7),
        "matmul/matmul/float16": partial(_product, "float16"),
        "matmul/matmul/float32": partial(_product, "float32"),
        "reduce/sum/int8": lambda: op("sum", _stored(_sums()), axis=1, keepdims=True),
    }
    for name, build in builders.items():
        graph = Graph(_windows(_stored(build())))
        yield Case(f"{name}/past-int32-offsets", graph, partial(_small_integers, graph), "full")


def _sums() -> Node:
    return op("add", tensor(0, (_ROWS, 1), "int8"), tensor(1, (_COLUMNS,), "int8"))


def _product(dtype: str) -> Node:
    return op("matmul", tensor(0, (_ROWS, 2), dtype), tensor(1, (2, _COLUMNS), dtype))


def _stored(x: Node) -> Node:
    """Otherwise a backend that fuses would compute only the windows."""
    return op("contiguous", x)


def _windows(x: Node) -> Node:
    (rows, columns), (height, width) = x.shape, _WINDOW
    width = min(width, columns)
    row, column = divmod(2**31, max(columns, _COLUMNS))
    corners = [(0, 0), (row - 1, column - width // 2), (rows, columns)]
    starts = [(min(i, rows - height), max(0, min(j, columns - width))) for i, j in corners]
    parts = (op("slice", x, start=(i, j), stop=(i + height, j + width)) for i, j in starts)
    return op("concatenate", *parts)


def _small_integers(graph: Graph, random: Random) -> list[Array]:
    return [random.integers(-30, 30, x.shape).astype(x.dtype) for x in graph.inputs]
