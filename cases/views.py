"""Views that suit an operand of any rank. Each is `(input number, shape, dtype)` to a node.

The simpler ones in `forms` belong to released cases, and stay as they are.
"""

import numpy as np

from conformance import Graph, Node, op, tensor
from conformance.dtypes import Array, Shape
from conformance.ops import OPS, Movement

from . import forms
from .forms import Form


def permuted(index: int, shape: Shape, dtype: str) -> Node:
    """Dense, but the last axis is stored first. From rank 3, this is not its own inverse."""
    return _first_axis_last(tensor(index, (shape[-1], *shape[:-1]), dtype))


def _first_axis_last(x: Node) -> Node:
    return op("transpose", x, axes=(*range(1, len(x.shape)), 0))


def swapped(index: int, shape: Shape, dtype: str) -> Node:
    """Rows are dense, and the two axes before them are swapped, as attention's heads are."""
    *outer, heads, rows, columns = shape
    at = len(outer)
    stored = tensor(index, (*outer, rows, heads, columns), dtype)
    return op("transpose", stored, axes=(*range(at), at + 1, at, at + 2))


def gapped(index: int, shape: Shape, dtype: str) -> Node:
    """A corner of a larger tensor, so that its rows have gaps. A vector is a matrix's column."""
    if len(shape) == 1:
        return _corner(tensor(index, (*shape, 3), dtype), shape, far=False)
    stored = tensor(index, (*(n + 1 for n in shape[:-1]), shape[-1] + 3), dtype)
    return _corner(stored, shape, far=False)


def _corner(stored: Node, shape: Shape, far: bool) -> Node:
    """The block at the start of every axis, or at the end. Axes that `shape` lacks are dropped."""
    block = (*shape, *(1,) * (len(stored.shape) - len(shape)))
    start = [whole - n if far else 0 for whole, n in zip(stored.shape, block, strict=True)]
    view = op("slice", stored, start=start, stop=np.add(start, block).tolist())
    return view if block == shape else op("reshape", view, shape=shape)


def two_of_one(left: Shape, right: Shape, dtype: str) -> tuple[Node, Node]:
    """Opposite corners of input 0, which overlap."""
    rank = max(len(left), len(right), 2)
    lengths = [max((*left, *[1] * rank)[axis], (*right, *[1] * rank)[axis]) for axis in range(rank)]
    stored = tensor(0, [n + 1 for n in lengths], dtype)
    return _corner(stored, left, far=False), _corner(stored, right, far=True)


def _steps(shape: Shape) -> list[int]:
    return [2] if len(shape) == 1 else [3, *[1] * (len(shape) - 2), 2]


def strided(index: int, shape: Shape, dtype: str) -> Node:
    """Every third along the first axis, and every second along the last."""
    stored = np.multiply(shape, _steps(shape)).tolist()
    start = [0] * len(shape)
    return op("slice", tensor(index, stored, dtype), start=start, stop=stored, step=_steps(shape))


def flipped(index: int, shape: Shape, dtype: str) -> Node:
    """Along the first and the last axis."""
    return op("flip", tensor(index, shape, dtype), axis=sorted({0, len(shape) - 1}))


def repeated(index: int, shape: Shape, dtype: str) -> Node:
    """The first axis that is longer than 1 has a stride of zero."""
    axis = next((axis for axis, n in enumerate(shape) if n > 1), 0)
    stored = tensor(index, (*shape[:axis], 1, *shape[axis + 1 :]), dtype)
    return op("broadcast_to", stored, shape=shape)


def nested(index: int, shape: Shape, dtype: str) -> Node:
    """A view of a view of a view: flipped, permuted, then strided from an offset."""
    stop = np.add(np.multiply(shape, _steps(shape)), 1).tolist()
    view = op("flip", tensor(index, (stop[-1], *stop[:-1]), dtype), axis=-1)
    view = _first_axis_last(view) if len(shape) > 1 else view
    return op("slice", view, start=[1] * len(shape), stop=stop, step=_steps(shape))


VIEWS: dict[str, Form] = {
    "nested": nested,
    "permuted": permuted,
    "gapped": gapped,
    "strided": strided,
    "flipped": flipped,
    "offset": forms.offset,
    "repeated": repeated,
    "expanded": forms.expanded,
    "transposed": forms.transposed,
    "swapped": swapped,
    "dense": tensor,
}
# The least rank at which a view differs from all those before it.
_LEAST_RANK = {"permuted": 2, "expanded": 2, "transposed": 3, "swapped": 3}


def suits(view: str, shape: Shape) -> bool:
    return len(shape) >= _LEAST_RANK.get(view, 1) or view == "dense"


def places(view: Node) -> Array:
    """For each element of a view, its position in the input."""
    graph = Graph(view)
    (stored,) = graph.inputs
    moves = {name: record.move for name in graph.ops if isinstance(record := OPS[name], Movement)}
    return np.asarray(graph.fold(moves, [np.arange(stored.size).reshape(stored.shape)]))
