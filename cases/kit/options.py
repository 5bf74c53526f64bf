"""An op's options and shapes in pairs, and for the heavy ops with views and sizes in threes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from conformance import Case, Graph, Level
from conformance.dtypes import Shape
from conformance.generator.covering import Group, Row, covering, in_groups_of
from conformance.generator.roles import operand_names
from conformance.generator.views import KINDS, VIEWS
from conformance.ops import OPS, Composite, Elementwise, Op

from .applied import EPILOGUES, Applied, applied, form_of, usual_dtype, usual_options, usual_shape
from .shorthand import quick_if_new


class _Surroundings(NamedTuple):
    """What an op's options meet besides each other, because libraries choose a kernel by it."""

    factors: Mapping[str, Sequence[str]] = {}
    shapes: Mapping[str, Shape] = {}  # in place of the record's own
    threes: Sequence[Group] = ()


_UNITS = ("", "unit0", "unit1", "unit2")  # the axis that has length 1
_VIEWED = ("", *KINDS)
_MATRICES = tuple("transposed" if view == "permuted" else view for view in _VIEWED)
_IMAGES = ("", "channels_last", "padded", "gapped")
_WEIGHTS = ("", "constant")
_READERS = tuple(EPILOGUES)
_ALONG_AXES = _Surroundings({"a": _VIEWED})
_SURROUNDINGS = {
    "matmul": _Surroundings(
        {"unit": _UNITS, "a": _MATRICES, "b": _MATRICES} | {"reader": _READERS},
        {
            "": (3, 5, 37),
            "matrix": (7, 12),
            "vector": (17,),
            "tile": (2, 16, 32),
            "ragged": (33, 65),
        },
        [("x_shape", "batch", "a"), ("x_shape", "batch", "b"), ("batch", "unit", "a")],
    ),
    "sum": _Surroundings(
        {"unit": _UNITS, "a": _VIEWED},
        {"": (2, 3, 37), "rank5": (2, 3, 2, 4, 5), "long": (3, 257, 33)},
        [("x_shape", "axis", "a"), ("x_shape", "unit", "a")],
    ),
    "conv": _Surroundings(
        {"unit": _UNITS, "a": _IMAGES, "b": _WEIGHTS, "reader": _READERS},
        {**OPS["conv"].shapes, "wide": (2, 16, 8, 12)},
        [("window", "channels", "reader"), ("x_shape", "unit", "a")],
    ),
    "attention": _Surroundings(
        {"unit": _UNITS, **dict.fromkeys("ab", ("", "swapped", "gapped")), "c": ("", "swapped")},
        {"": (2, 4, 5, 8), "blocks": (2, 2, 35, 32)},
        [("x_shape", "unit", "b")],
    ),
    **dict.fromkeys(("max", "argmax", "cumsum", "softmax"), _ALONG_AXES),
    "conv_transpose": _Surroundings({"b": _WEIGHTS, "reader": _READERS}),
    "max_pool": _Surroundings({"a": _IMAGES}),
    "avg_pool": _Surroundings({"a": _IMAGES}),
}
# Kernels for these dtypes are written apart from the usual one's, so each meets every option.
_APART = ("float16", "bfloat16", "int8", "int64")


def _built(record: Op, shapes: Mapping[str, Shape], row: Row) -> Applied:
    shape = list(shapes[row["x_shape"]])
    if row.get("unit"):
        if (axis := _UNITS.index(row["unit"]) - 1) >= len(shape) or shape[axis] == 1:
            raise ValueError("there is no such axis to shorten")
        shape[axis] = 1
    each = applied(record, row["dtype"], tuple(shape), row)
    others = each.node.args[1:] if record.name != "concatenate" else ()
    if not all(node.size for node in (each.output, *others)):
        raise ValueError("`edges` has the empty ones")
    return each


def _factors(record: Op, around: _Surroundings) -> dict[str, Sequence[str]]:
    options = {name: list(domain) for name, domain in record.options.items()}
    return {"x_shape": list(around.shapes or record.shapes), **options, **around.factors}


def standard_cases(record: Op) -> Iterator[Case]:
    """Elementwise ops meet their views and broadcasts in `chains`."""
    if isinstance(record, Elementwise):
        return
    around, usual = _SURROUNDINGS.get(record.name, _Surroundings()), usual_dtype(record)
    factors, seen = _factors(record, around), {_plain_graph(record, usual)}
    # Only the heavy ops have kernels for particular sizes, so the others meet each size once.
    crossed = [name for name in factors if name != "x_shape" or around.threes]
    groups = [("x_shape",), *in_groups_of(2, crossed), *around.threes]
    if "ceil_mode" in factors:  # a feature, so backends without it must meet every other pair
        ceiling = {"dtype": [usual], **factors, "ceil_mode": ["ceil"]}
        yield from _cases(record, around, ceiling, [("window", "stride"), ("padding",)], seen)
        factors["ceil_mode"] = [""]
    yield from _cases(record, around, {"dtype": [usual], **factors}, groups, seen, "quick")
    if (
        record.family in ("conv", "attention", "quantized", "matmul")
        or around.threes
        or not operand_names(record)
    ):
        for dtype in (dtype for dtype in _APART if dtype in record.dtypes and dtype != usual):
            seen.add(_plain_graph(record, dtype))
            singles = in_groups_of(1, factors)
            yield from _cases(record, around, {"dtype": [dtype], **factors}, singles, seen)
    if isinstance(record, Composite) and "float64" in record.dtypes and record.options:
        # What it computes from its options, such as a scale or a weight, is often a float32.
        unusual = {name: factors[name][:2][-1:] for name in record.options}
        doubles = {"dtype": ["float64"], "x_shape": [""], **unusual}
        yield from _cases(record, around, doubles, [("dtype",)], seen)


def full_cases(record: Op) -> Iterator[Case]:
    """Every two of dtype, shape, option and each operand's view."""
    around = _SURROUNDINGS.get(record.name, _Surroundings())
    views = dict.fromkeys(operand_names(record)[:2], ("", *VIEWS))
    factors = {"dtype": record.dtypes, **_factors(record, around), **views}
    seen = {_plain_graph(record, dtype) for dtype in record.dtypes}
    seen |= {case.graph for case in standard_cases(record)}
    if views and record.family != "cast":
        yield from _cases(record, around, factors, in_groups_of(2, factors), seen, "full")


def _plain_graph(record: Op, dtype: str) -> Graph | None:
    """The one that `numerics` has already."""
    try:
        return Graph(applied(record, dtype, usual_shape(record), usual_options(record)).output)
    except ValueError:
        return None


def _cases(
    record: Op,
    around: _Surroundings,
    factors: Mapping[str, Sequence[str]],
    groups: Sequence[Group],
    seen: set[Graph | None],
    lowest: Level = "standard",
) -> Iterator[Case]:
    in_quick: set[object] = {*usual_options(record).items(), ("dtype", usual_dtype(record))}
    build = partial(_built, record, around.shapes or record.shapes)
    for row, each in covering(factors, groups, build, f"{record.name} {factors['dtype']}"):
        if (graph := Graph(each.output)) not in seen:
            seen.add(graph)
            # Of most ops, `quick` has each option. Of the heavy ones it has each factor.
            shown = (item for item in row.items() if around.threes or item[0] in record.options)
            level = quick_if_new(shown, in_quick) if lowest == "quick" else lowest
            # An option changes where values go, which the first classes show. In another dtype
            # it may also change how they are rounded, or where they overflow.
            is_apart = lowest == "standard" and row["dtype"] != usual_dtype(record)
            count = 1 if around.threes else None if is_apart else 2
            yield from each.cases(form_of(row) or "plain", level, count=count)
