"""Matrix products."""

from typing import Any

from ..graph.dtypes import FLOAT8, FORMATS, NUMBERS, UNSIGNED, Shape
from ..graph.node import Node
from ..graph.random import Random
from ..numerics.expected import Expected
from . import signatures
from .crops import Box, Crop, InnerRanges, broadcast_box
from .derivatives import Pullback
from .gradients.tape import Tape
from .kinds.contraction import Contraction
from .nodes import op
from .options import Options
from .record import Operand, Sample
from .steps import as_dtype, reshaped, summed_to, swapped


def _terms(node: Node, x: Expected, y: Expected) -> tuple[Expected, Expected]:
    """A vector on the left is a row, and one on the right is a column."""
    rows = x.map(lambda a: a[None, :]) if x.value.ndim == 1 else x
    return rows, y.map(lambda a: a[:, None]) if y.value.ndim == 1 else y


_OPTIONS: Options = {
    # The other operand's axes before its terms. None: it is a vector.
    "batch": {
        "": (),
        "by-vector": None,
        "batched": lambda x, _: x.shape[:-2],
        "broadcast": lambda x, _: (2, *[1] * len(x.shape[:-2])),
    },
    "columns": {"": 4, "one-column": 1, "wide": 17, "empty": 0},
}


def _samples(x: Node, random: Random, batch: Shape | None, columns: int, **attrs: str) -> Sample:
    if not x.shape:
        raise ValueError("a scalar has no axis to sum")
    shape = x.shape[-1:] if batch is None else (*batch, x.shape[-1], columns)
    return Sample([x, Operand(shape, x.dtype)], attrs)


def _wider(x: Node, random: Random) -> str:
    kind = "float" if x.dtype in FORMATS else "uint" if x.dtype in UNSIGNED else "int"
    return f"{kind}{64 if x.dtype.endswith('32') else 32}"


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    x, y = node.args
    terms = inner.get(len(x.shape) - 1, range(x.shape[-1]))
    batch = list(box)
    columns = (batch.pop(),) if len(y.shape) > 1 else ()
    rows = (batch.pop(),) if len(x.shape) > 1 else ()
    x_batch, y_batch = (broadcast_box(arg.shape[:-2], tuple(batch)) for arg in (x, y))
    return [(*x_batch, *rows, terms), (*y_batch, terms, *columns)], {}


def _pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    x, y = node.args
    x = reshaped(x, (1, x.size)) if len(x.shape) == 1 else x
    y = reshaped(y, (y.size, 1)) if len(y.shape) == 1 else y
    cotangent = reshaped(as_dtype(cotangent, x.dtype), op("matmul", x, y).shape)
    if position == 0:
        result = summed_to(op("matmul", cotangent, swapped(y)), x.shape)
    else:
        result = summed_to(op("matmul", swapped(x), cotangent), y.shape)
    return reshaped(result, node.args[position].shape)


_SHARED: dict[str, Any] = {"terms": _terms, "derivative": Pullback(_pullback), "crop": _crop}

MATMULS = [
    Contraction(
        "matmul",
        "matmul",
        "with vectors and batches as in NumPy",
        NUMBERS,
        signatures.matmul,
        options=_OPTIONS,
        samples=_samples,
        parts="multiply sum",
        **_SHARED,
    ),
    Contraction(
        "matmul_wide",
        "matmul",
        "matmul, accumulated and returned in `dtype`",
        NUMBERS + FLOAT8,
        signatures.matmul_wide,
        options={**_OPTIONS, "dtype": {"": _wider}},
        samples=_samples,
        parts="matmul cast",
        **_SHARED,
    ),
]
