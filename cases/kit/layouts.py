"""Each op in each common dtype, laid out in the ways that `numerics` does not try.

A library has several kernels for an op in each dtype: for whole vectors and for the tail, for
strides, for a broadcast, and for an outer axis. `chains` and `options` reach them in one dtype.
"""

from collections.abc import Iterator
from contextlib import suppress

from conformance import Case, Random, op
from conformance.dtypes import FLOATS, ITEMSIZE
from conformance.generator.builder import shape_name, words
from conformance.generator.roles import operand_names
from conformance.ops import Elementwise, Op, Reduction

from . import inputs
from .applied import applied, form_of, usual_dtype, usual_shape
from .features import level_of
from .numerics import dense
from .shorthand import part, transposed

_DTYPES = ("float32", "float16", "bfloat16", "float64", "int32", "int64", "int8", "uint8", "bool")
_SIDE = 9  # its square is one more than a multiple of any vector's length up to 16
_LARGE = (3, 131, 97)
_CHEAP_FAMILIES = ("unary", "binary", "reduce", "softmax", "cast", "layout")


def cases(record: Op) -> Iterator[Case]:
    for dtype in (each for each in _DTYPES if each in record.dtypes):
        with suppress(ValueError):
            if isinstance(record, Reduction):
                yield from _along_rows(record, dtype)
            elif dtype != usual_dtype(record) and operand_names(record):
                derive = _elementwise if isinstance(record, Elementwise) else _of_any_op
                yield from derive(record, dtype)
    if level_of(record) != "full" and record.family in _CHEAP_FAMILIES and operand_names(record):
        # Work of this size is shared among threads, each of which has to find its own start.
        row = {"a": Random(record.name).pick(("permuted", "gapped", "strided"))}
        with suppress(ValueError):
            each = applied(record, usual_dtype(record), _LARGE, row)
            yield from each.cases(words(shape_name(_LARGE), form_of(row)), "standard", count=1)


def _elementwise(record: Op, dtype: str) -> Iterator[Case]:
    """One graph has it dense, then transposed beside a row, and then beside a single element."""
    each = dense(record, dtype, (_SIDE, _SIDE))
    first, *others = each.node.args
    layouts = [(transposed(first), *(part(x, (1, 2)) for x in others))]
    layouts += [(first, *(part(x, (2, 3), (2, 3)) for x in others))] if others else []
    results = [op(record.name, *args, **each.node.attrs) for args in layouts]
    stacked = each._replace(output=op("stack", each.node, *results))
    classes = inputs.classes(each.node)
    # On ordinary values, a test for special ones always gives the same answer.
    names = [] if record.name in ("isnan", "isinf", "isfinite") else [next(iter(classes))]
    names += ["special"] if dtype in FLOATS and "special" in classes else []
    return stacked.cases("layouts", "standard", {name: classes[name] for name in names})


def _along_rows(record: Op, dtype: str) -> Iterator[Case]:
    """Both lengths are past what a byte can count, and the second is past what float16 can."""
    count = 1 if record.name.endswith("prod") else 2  # only an exact long product can be judged
    outer = applied(record, dtype, (259, 5), {"axis": "axis0"})
    yield from outer.cases("259x5-axis0", "standard", count=count)
    if ITEMSIZE[dtype] <= 2:
        yield from applied(record, dtype, (2, 4_099)).cases("2x4099", "standard", count=count)


def _of_any_op(record: Op, dtype: str) -> Iterator[Case]:
    """On a view, and along the last axis if it has a choice."""
    row = {"axis": "last"} if "axis" in record.options else {}
    row |= dict.fromkeys(operand_names(record)[:1], "permuted")
    each = applied(record, dtype, usual_shape(record), row)
    return each.cases(words("layouts", form_of(row)), "standard", count=1)
