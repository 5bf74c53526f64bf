"""Each op at rank 0, on empty operands, and along an axis that only repeats."""

from collections.abc import Iterator
from contextlib import suppress

from conformance import Case, Node, op
from conformance.dtypes import FLOATS, Shape
from conformance.generator import roles, values
from conformance.generator.builder import shape_name, words
from conformance.generator.covering import Row, covering
from conformance.generator.values import Values
from conformance.ops import Elementwise, Movement, Op

from .applied import Applied, applied, form_of, usual_dtype, usual_shape
from .chains import side_by_side
from .features import level_of
from .shorthand import quick_if_new


def edge_shapes(record: Op) -> dict[str, Shape]:
    """Rank 0, one element, and each axis empty in turn."""
    shape = min((each for each in record.shapes.values() if len(each) > 1), key=len, default=(3,))
    shape = (3, 4) if shape == record.shapes.get("matrix") else shape
    empty = [(*shape[:axis], 0, *shape[axis + 1 :]) for axis in range(len(shape))]
    return {shape_name(each): each for each in ((), (1,) * len(shape), *empty, shape)}


def size_cases(record: Op) -> Iterator[Case]:
    shapes = edge_shapes(record)
    options = {name: list(domain) for name, domain in record.options.items()}

    def build(row: Row) -> Applied:
        each = applied(record, usual_dtype(record), shapes[row["x_shape"]], row)
        sizes = [node.size for node in (each.node, *each.node.args)]
        if all(sizes) and min(sizes[:2]) > 1:
            raise ValueError("nothing is at an edge")
        return each

    groups = [("x_shape", "axis") if "axis" in options else ("x_shape",)]
    groups += [(name,) for name, labels in options.items() if "empty" in labels]
    seen, in_quick = set[Node](), set[object]([(False, False, False)])
    for row, each in covering({"x_shape": [*shapes], **options}, groups, build, record.name):
        if each.node not in seen:
            seen.add(each.node)
            level = quick_if_new([_what_is_empty(each.node)], in_quick)
            usual = _nonzero(each) if each.node.size == 1 else None
            yield from each.cases(words("edge", form_of(row)), level, usual, count=1)


def read_when_empty(record: Op) -> Iterator[Case]:
    """A backend may skip a graph whose output is empty, so here the empty result is only a part."""
    for shape in (each for each in edge_shapes(record).values() if 0 in each):
        with suppress(ValueError):
            each = applied(record, usual_dtype(record), shape)
            if each.node.args and not each.node.size:
                rest = each.builder.new((5,), values.exact, each.node.dtype)
                output, classes = side_by_side(each.node, rest), {"exact": values.exact}
                name = f"fused/{record.name}"
                yield from each.builder.cases(name, "empty-then-padding", output, classes)
                return


def _what_is_empty(node: Node) -> tuple[bool, bool, bool]:
    """The result, an operand, and the axis that the op works along."""
    axis, shape = node.attrs.get("axis"), node.args[0].shape if node.args else ()
    is_along = isinstance(axis, int) and shape[axis : axis + 1] == (0,)
    return not node.size, not all(arg.size for arg in node.args), is_along


def _nonzero(each: Applied) -> dict[str, Values] | None:
    """One random value may be the one for which any answer is right."""
    if not isinstance(each.record, Elementwise) or each.builder.dtype not in FLOATS:
        return None
    low, high = each.record.domain
    return {"ordinary": values.within(max(low, 0.25), min(high, max(low, 0.25) + 3))}


def unit_axis_cases(record: Op) -> Iterator[Case]:
    """Each axis of a layer has length 1 in turn, as in decoding, where kernels take short cuts."""
    if record.family in ("conv", "attention", "quantized", "index"):
        usual = usual_shape(record)
        for shape in ((*usual[:axis], 1, *usual[axis + 1 :]) for axis in range(len(usual))):
            with suppress(ValueError):
                each = applied(record, usual_dtype(record), shape)
                yield from each.cases(words("unit", shape_name(shape)), "standard", count=1)


def lone_element_cases(record: Op) -> Iterator[Case]:
    """A tensor of one element is often handled as a scalar, which may forget where it starts."""
    if isinstance(record, Elementwise) and level_of(record) != "full":
        row = dict.fromkeys(roles.operand_names(record), "offset")
        each = applied(record, usual_dtype(record), (1,), row)
        yield from each.cases("edge-1-offset", "standard", _nonzero(each), count=1)


def repeated_cases(record: Op) -> Iterator[Case]:
    """Its loop reads one element again and again, so a compiler may replace it with a formula."""
    if "axis" in record.options and not isinstance(record, Movement):
        row = {"axis": "last", "a": "expanded"}
        for dtype in (each for each in ("float32", "int32", "bool") if each in record.dtypes):
            each = applied(record, dtype, usual_shape(record), row)
            yield from each.cases("along-a-broadcast", "standard", count=2)
            if each.node.dtype == "bool":  # the formula must give a bool too
                choices = (each.builder.new(each.node.shape, values.exact, "int32") for _ in "ab")
                read = each._replace(output=op("where", each.node, *choices))
                yield from read.cases("along-a-broadcast-then-selection", "standard", count=1)
