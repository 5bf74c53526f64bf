"""Each op that works along an axis, among many other axes, and on views that leave that one dense.

A library merges the other axes, or takes a fast path, if the strides pass a test that may be wrong.
"""

from collections.abc import Iterator
from contextlib import suppress

from conformance import Case, op
from conformance.dtypes import Shape
from conformance.generator.builder import shape_name, words
from conformance.generator.values import exact, extremes, ordinary
from conformance.ops import Op, Reduction

from .applied import applied, usual_dtype, usual_shape
from .shorthand import part, spread

_SIX_AXES = (3, 2, 2, 3, 2, 2)
_TRAILING_ONES = (3, 5, 1, 1, 1)
_LONG_COLUMNS = (2, 1_031, 16)
_SCATTERED_AXES = {"alternate": (0, 2, 4), "all-but-one": (0, 1, 3, 4, 5)}


def cases(record: Op) -> Iterator[Case]:
    if "axis" not in record.options:
        return
    dtype = usual_dtype(record)
    for shape, axis in ((_SIX_AXES, "axis0"), (_TRAILING_ONES, "")):
        with suppress(ValueError):
            each = applied(record, dtype, shape, {"axis": axis})
            yield from each.cases(words(shape_name(shape), axis), "standard", count=1)
    if isinstance(record, Reduction) and "ends" in record.options["axis"]:
        each = applied(record, dtype, _SIX_AXES)
        for form, axes in _SCATTERED_AXES.items():
            node = op(record.name, *each.node.args, **{**each.node.attrs, "axis": axes})
            yield from each._replace(node=node, output=node).cases(form, "standard", count=1)
    if record.family in ("reduce", "softmax") and dtype == "float32":
        # The answer for one element is a formula, such as 0 or 1, that must not lose a NaN.
        each = applied(record, dtype, (12, 1), {"axis": "last"})
        yield from each.cases("rows-of-one", "standard", {"special": extremes})
    yield from _on_views(record, usual_shape(record), "last")
    if record.name in ("sum", "max", "argmax", "cumsum", "softmax"):
        yield from _on_views(record, _LONG_COLUMNS, "")


def _on_views(record: Op, shape: Shape, axis: str) -> Iterator[Case]:
    """One graph has the first axis reversed, then repeated, and then gaps between the rows."""
    each = applied(record, usual_dtype(record), shape, {"axis": axis})
    x, *others = each.node.args
    repeated, gapped = spread(part(x, (1, 2)), *shape), each.builder.view("gapped", shape)
    views = (op("flip", x, axis=0), repeated, gapped)
    results = [op(record.name, view, *others, **each.node.attrs) for view in views]
    # Long sums have to be exact, and positions are open where values tie.
    is_exact = shape == _LONG_COLUMNS and "sum" in record.name
    classes = {"exact": exact} if is_exact else {"ordinary": ordinary}
    form = words(shape_name(shape), "dense-rows")
    return each._replace(output=op("stack", *results)).cases(form, "standard", classes)
