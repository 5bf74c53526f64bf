"""Indexing by several tensors at once, as in `x[rows, :, columns]`."""

from collections.abc import Sequence

import numpy as np

from ..graph.dtypes import DTYPES, Array, Shape
from ..graph.node import Node
from ..graph.random import Random
from .crops import Box, Crop, InnerRanges, broadcast_box
from .indexing import INDEX_DTYPES, check_indices
from .kinds.movement import Movement
from .record import Operand, Sample
from .signatures import Signature, axis_of


def _picks_at(axes: Shape) -> int:
    """Where the indices' axes go in the result: in place, or first if `axes` are apart."""
    return axes[0] if axes[-1] - axes[0] < len(axes) else 0


def _signature(x: Node, *indices: Node, axes: Sequence[int] | None = None) -> Signature:
    axes = tuple(axis_of(x, axis) for axis in (range(len(indices)) if axes is None else axes))
    if not indices or len(axes) != len(indices) or list(axes) != sorted(set(axes)):
        raise ValueError("it needs an axis for each index tensor, in increasing order")
    for each, axis in zip(indices, axes, strict=True):
        check_indices(each, x.shape[axis])
    picks = np.broadcast_shapes(*(each.shape for each in indices))
    others, at = [n for axis, n in enumerate(x.shape) if axis not in axes], _picks_at(axes)
    return (*others[:at], *picks, *others[at:]), x.dtype, {"axes": axes}


def _move(x: Array, *indices: Array, axes: Shape) -> Array:
    picked = np.asarray(np.moveaxis(x, axes, range(len(axes)))[indices])
    rank, at = max(each.ndim for each in indices), _picks_at(axes)
    return np.moveaxis(picked, range(rank), range(at, at + rank))


def _samples(x: Node, random: Random, axes: Shape, picks: Sequence[Shape], index: str) -> Sample:
    lengths = [x.shape[axis_of(x, axis)] for axis in axes]
    indices = [Operand(shape, index, (0, n - 1)) for shape, n in zip(picks, lengths, strict=False)]
    return Sample([x, *indices], {"axes": axes})


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    (x, *indices), axes = node.args, node.attrs["axes"]
    start = _picks_at(axes)
    end = start + max(len(each.shape) for each in indices)
    others = iter((*box[:start], *box[end:]))
    kept = [inner.get(a, range(n)) if a in axes else next(others) for a, n in enumerate(x.shape)]
    return [tuple(kept), *(broadcast_box(each.shape, box[start:end]) for each in indices)], {}


INDEX = Movement(
    "index",
    "index",
    "NumPy's indexing, with an index tensor on each of `axes`; the indices broadcast together",
    DTYPES,
    _signature,
    move=_move,
    options={
        "axes": {"": (0, 1), "trailing": (-2, -1), "apart": (0, -1), "three": (0, 1, 2)},
        "picks": {"": [(4,)] * 3, "outer": [(2, 1), (3,), (1, 3)], "one-fixed": [(), (4,), (4,)]},
        "index": INDEX_DTYPES,
    },
    samples=_samples,
    crop=_crop,
    inner_axes=lambda node: node.attrs["axes"],
    index_limits=lambda node: {
        position: node.args[0].shape[axis] for position, axis in enumerate(node.attrs["axes"], 1)
    },
    bound_text="bit for bit",
    parts="take gather",
    writable=True,
)
