"""Matrix products."""

from typing import Any

from ..graph.dtypes import FLOAT8, FORMATS, NUMBERS, UNSIGNED
from ..graph.node import Node
from ..graph.random import Random
from ..numerics.expected import Expected
from . import signatures
from .building import op
from .gradients.rules import Pullback
from .gradients.tape import Tape
from .kinds.contraction import Contraction
from .record import Operand, Sample
from .steps import (
    as_dtype,
    reshaped,
    summed_to,
    swapped,
)
from .windows import Box, Crop, Windows, broadcast_window


def _terms(node: Node, x: Expected, y: Expected) -> tuple[Expected, Expected]:
    """A vector on the left is a row, and one on the right is a column."""
    rows = x.map(lambda a: a[None, :]) if x.value.ndim == 1 else x
    return rows, y.map(lambda a: a[:, None]) if y.value.ndim == 1 else y


def _samples(x: Node, random: Random) -> Sample:
    if not x.shape:
        raise ValueError("a scalar has no axis to sum")
    terms, columns = x.shape[-1], random.pick([1, 4, 7, 16])
    shape = random.pick([(terms,), (terms, columns), (*x.shape[:-2], terms, columns)])
    return Sample([x, Operand(shape, x.dtype)])


def _wide_samples(x: Node, random: Random) -> Sample:
    kind = "float" if x.dtype in FORMATS else "uint" if x.dtype in UNSIGNED else "int"
    width = 64 if x.dtype.endswith("32") else 32
    return Sample(_samples(x, random).operands, {"dtype": f"{kind}{width}"})


def _crop(node: Node, box: Box, inner: Windows) -> Crop:
    x, y = node.args
    terms = inner.get(len(x.shape) - 1, range(x.shape[-1]))
    batch = list(box)
    columns = (batch.pop(),) if len(y.shape) > 1 else ()
    rows = (batch.pop(),) if len(x.shape) > 1 else ()
    x_batch, y_batch = (broadcast_window(arg.shape[:-2], tuple(batch)) for arg in (x, y))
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
        samples=_wide_samples,
        parts="matmul cast",
        **_SHARED,
    ),
]
