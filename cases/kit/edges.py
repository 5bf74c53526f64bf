"""Each op at rank 0, on empty operands, on constants, and along an axis that only repeats."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from conformance import Case, Graph, Level, Node, Random, constant, op
from conformance.dtypes import DTYPES, FLOATS, INTEGERS, Array, Shape, integer_range
from conformance.generator import floats, roles, values
from conformance.generator.builder import shape_name, words
from conformance.generator.covering import Row, covering
from conformance.generator.growth import Data, Growth
from conformance.generator.values import Values
from conformance.ops import Elementwise, Movement, Op, Operand

from .applied import Applied, applied, form_of, prefix, usual_dtype, usual_options, usual_shape
from .chains import side_by_side
from .features import level_of
from .shorthand import quick_if_new

_STACKED = 12  # values in one graph of constant expressions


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


def constant_cases(record: Op, level: Level) -> Iterator[Case]:
    """Graphs that a compiler folds, with arithmetic of its own that may differ from a kernel's."""
    standard = [each for each in _folded_dtypes(record) if each in record.dtypes]
    standard = standard or [usual_dtype(record)]
    for dtype in standard if level != "full" else (d for d in record.dtypes if d not in standard):
        for form, node, output in _folded(record, dtype):
            case_id = f"{prefix(node, record.family)}/{dtype}/{form}"
            yield Case(case_id, Graph(output), lambda random: [], level)


def _folded(record: Op, dtype: str) -> Iterator[tuple[str, Node, Node]]:
    """Each form's name, one node of the op, and the output."""
    name = "special" if dtype in FLOATS else "wrapping"
    edges = values.exact if dtype == "bool" else values.extremes
    if not isinstance(record, Elementwise):
        rare = values.sprinkled(values.exact, edges, 5)
        yield from _tensors(record, dtype, f"constants-{name}", "constant", rare)
        yield from _tensors(record, dtype, "filled", "scalar", values.exact)
        return
    # An exception on one special value would hide what is done with the ordinary ones.
    yield from _scalars(record, dtype, f"constants-{name}", _limits if dtype in INTEGERS else edges)
    if dtype == usual_dtype(record):
        usual = values.sprinkled(values.exact, values.within(*record.domain), 2)
        yield from _scalars(record, dtype, "constants-ordinary", usual)


def _folded_dtypes(record: Op) -> list[str]:
    """Folding in a wider type forgets to wrap or to round, which a narrow type shows most often."""
    wraps = getattr(record, "wraps", False) or record.name in ("left_shift", "bitwise_not", "cast")
    rounds = record.family == "cast" or record.name in ("add", "multiply", "divide")
    # A compiler that folds exactly needs minutes and gigabytes for an exponent of 32 bits.
    signed = "int8" if record.name == "power" else "int32"
    # A compiler's own integers are often signed, and no wider than these.
    widest = ["int64", "uint64"] * (record.name in ("add", "multiply", "floor_divide", "less"))
    return ["float32", signed, *["uint8"] * wraps, *["bfloat16"] * rounds, *widest]


def _limits(random: Random, dtype: str, count: int) -> Array:
    """Integers at which a sum, a product, a negation or a narrower dtype overflows."""
    least, greatest = integer_range(dtype)
    large = [least, least + 1, greatest, greatest - 1, greatest // 2 + 1, math.isqrt(greatest) + 1]
    values = [x for x in (*large, -200, -1, 0, 1, 200, 2**24 + 1) if least <= x <= greatest]
    return floats.shuffled(random, np.array(values, dtype), count)


def _scalars(record: Op, dtype: str, form: str, each: Values) -> Iterator[tuple[str, Node, Node]]:
    """The op on many scalars, stacked. A cast has a stack for each target."""
    random = Random(f"{record.name} {dtype} {form}")
    growth = Growth(Data(each, wild=True), random)

    def scalar(value: float, place: int | None, wanted: Operand, before: Sequence[Node]) -> Node:
        """`value` in its place, among plain operands. With no place, all are of its class."""
        if wanted.dtype == dtype and len(before) == (place or 0):
            return constant(value, dtype)
        source = each if wanted.dtype == dtype and place is None else values.exact
        return constant(source(random, wanted.dtype, 1).item(), wanted.dtype)

    def applied_to(value: float, place: int | None, target: str) -> Node:
        if target:
            return op(record.name, constant(value, dtype), dtype=target)
        supply = partial(scalar, value, place)
        return roles.apply(growth, record, Operand((), dtype), random, {}, supply)

    places = [None, *range(record.arity)] if record.arity > 1 and "ordinary" not in form else [None]
    for target in (
        (other for other in DTYPES if other != dtype) if record.family == "cast" else [""]
    ):
        nodes: dict[Node, None] = {}
        for value, place in itertools.product(each(random, dtype, _STACKED).tolist(), places):
            with suppress(ValueError):
                nodes[growth.checked(applied_to(value, place, target))] = None
        if nodes:
            yield form, next(iter(nodes)), op("stack", *nodes)


def _tensors(
    record: Op, dtype: str, form: str, role: str, each: Values
) -> Iterator[tuple[str, Node, Node]]:
    """Every operand in one role. Where special values leave the answer open, it has plain ones."""
    for attempt in range(8):
        random = Random(f"{record.name} {dtype} {form} {attempt}")
        data = Data(each if attempt < 4 else values.exact, wild=True)
        growth = Growth(data, random, lambda node: node.size > 0)
        x, options = (
            Operand(usual_shape(record), dtype),
            {} if attempt % 2 else usual_options(record),
        )
        with suppress(ValueError):
            supply = partial(roles.in_role, growth, role, record, random)
            node = roles.apply(growth, record, x, random, options, supply)
            if node.args and growth.value(node).any():
                yield form, node, node
                return
