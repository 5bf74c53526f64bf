"""The vector-Jacobian product of every differentiable op, by each of its float operands."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import NamedTuple

from conformance import Case, Graph, Level, Node, Random, constant, op
from conformance.dtypes import FLOATS, FORMATS, Array, Shape
from conformance.generator import floats, roles
from conformance.generator.builder import Builder, Classes, per_operand, shape_name, words
from conformance.generator.classes import TYPICAL, class_of
from conformance.generator.covering import Row, covering
from conformance.generator.growth import Growth
from conformance.generator.values import (
    Values,
    distinct,
    exact,
    one_of,
    ordinary,
    sprinkled,
    within,
)
from conformance.ops import Elementwise, Op, Reduction

from . import inputs, lengths
from .applied import Applied, applied, first, form_of, usual_dtype, usual_options, usual_shape
from .chains import DATA
from .edges import edge_shapes
from .features import level_of
from .shorthand import standard_if

_LENGTH = 512
_ATTEMPTS = 12
# The classes of op for whose gradients libraries write kernels, and choose among them by size.
_WITH_OWN_KERNELS = ("row", "product", "window", "index")
# On a long row these overflow, or take some backends time that grows with its square.
_ONLY_SHORT = ("sort", "topk", "cumprod", "cummax")
_MANY_CHANNELS = {"wide": (1, 20, 7, 8)}  # more than one vector of them


class _Gradient(NamedTuple):
    builder: Builder
    forward: Node
    output: Node


def _gradient(record: Op, dtype: str, row: Row) -> _Gradient:
    shapes = {**record.shapes, "": (_LENGTH,)} if isinstance(record, Elementwise) else record.shapes
    forward = applied(record, dtype, {**shapes, **_MANY_CHANNELS}[row["x_shape"]], row)
    return _gradient_of(forward, row["by"], row.get("cotangent", "").removeprefix("cotangent-"))


def _gradient_of(forward: Applied, by: str, view: str = "") -> _Gradient:
    """By the float input that is so named. The cotangent may be a view. Raises ValueError."""
    _, builder, y, _ = forward
    if not all(node.size for node in (y, *y.args[:2])):
        raise ValueError("the empty ones are among the edges")
    operands = {f"by_{x}": x for x in Graph(y).inputs if x.dtype in FLOATS}
    if by not in operands or y.dtype not in FLOATS:
        raise ValueError("there is no such float operand")
    # No cotangent is zero, which would hide the derivative.
    cotangent = builder.view(view, y.shape, exact, y.dtype)
    return _Gradient(builder, y, op("gradient", y, operands[by], cotangent))


def _operands(record: Op) -> list[str]:
    return [f"by_{name}" for name in roles.operand_names(record)]


def _cases(
    record: Op, row: Row, each: _Gradient, level: Level, count: int | None
) -> Iterator[Case]:
    form = form_of(row if len(_operands(record)) > 1 else row | {"by": ""})
    classes = first(_classes(record, each.builder.dtype, each.forward), count)
    return each.builder.cases(
        f"gradient/{record.name}", form, each.output, classes, level, subject=each.forward
    )


def cases(record: Op) -> Iterator[Case]:
    """The usual options by every operand, then each other option once."""
    dtype, seen = usual_dtype(record), set[Node]()
    first_level: Level = "standard" if level_of(record) == "full" else "quick"
    for by in _operands(record):
        with suppress(ValueError):
            each = _gradient(record, dtype, row := _usual_row(record, by))
            level: Level = "smoke" if record.name == "tanh" else "standard" if seen else first_level
            seen.add(each.output)
            yield from _cases(record, row, each, level, None)
    if not seen:  # its result is not a float
        return

    options = {name: list(domain) for name, domain in record.options.items()}
    # An elementwise op's usual shape is a vector, which cannot broadcast.
    shapes = (
        list(record.shapes)[1:3] if isinstance(record, Elementwise) else list(record.shapes)[:2]
    )
    factors, build = (
        {"x_shape": shapes, **options, "by": _operands(record)},
        partial(_gradient, record, dtype),
    )
    for row, each in covering(factors, [(name,) for name in options], build, record.name):
        if each.output not in seen:
            seen.add(each.output)
            yield from _cases(record, row, each, standard_if(level_of(record) != "full"), 1)


def at_extreme_sizes(record: Op) -> Iterator[Case]:
    """These are slow to derive, so they are a group apart, which `quick` does not build."""
    dtype = usual_dtype(record)
    yield from _at_edges(record, dtype)
    if class_of(record.name) in _WITH_OWN_KERNELS and record.name not in _ONLY_SHORT:
        yield from _long(record, dtype)


def through_views(record: Op) -> Iterator[Case]:
    """A backward kernel is given views too: the gradient of a sum, for one, is a broadcast."""
    dtype, random = usual_dtype(record), Random(record.name)
    for view in (random.pick(("expanded", "permuted", "strided")), ""):
        with suppress(ValueError):
            forward = applied(record, dtype, usual_shape(record), {"a": "permuted"})
            row = {"by": "by_a", "a": "permuted", "cotangent": words(view and "cotangent", view)}
            yield from _cases(record, row, _gradient_of(forward, "by_a", view), "standard", 1)
            break
    if len(_operands(record)) > 1:
        yield from _grown(record, dtype, "same-operands", _square(usual_shape(record)), "same")


def in_pairs(record: Op) -> Iterator[Case]:
    """Each operand has its own backward kernels, which are chosen by rank, layout and options."""
    is_typical = record.name in TYPICAL[class_of(record.name)].split()
    has_kernels = is_typical and class_of(record.name) in _WITH_OWN_KERNELS
    if not (has_kernels or record.family == "conv" or record.name in ("attention", "slice", "pad")):
        return
    # Backends without the feature must meet every pair too.
    options = {name: list(each) for name, each in record.options.items() if name != "ceil_mode"}
    # A softmax or a norm has no gradient if the cotangent is constant along its axis.
    other_view = "strided" if class_of(record.name) == "row" else "expanded"
    factors = {
        "x_shape": [*record.shapes, *(_MANY_CHANNELS if record.name.startswith("conv") else ())],
        **options,
        **({"ceil_mode": [""]} if "ceil_mode" in record.options else {}),
        "a": ["", "channels_last" if record.family == "conv" else "permuted"],
        "cotangent": ["", "cotangent-permuted", f"cotangent-{other_view}"],
        "by": _operands(record)[: max(record.arity, 1)],
    }
    groups = [("x_shape", "by"), ("cotangent",), *product(options, ("a", "by"))]
    groups += [("x_shape", "stride", "by")] if "stride" in options else []
    groups += [tuple(options)] if record.name == "slice" else []
    build = partial(_gradient, record, usual_dtype(record))
    for row, each in covering(factors, groups, build, f"gradient {record.name}"):
        yield from _cases(record, {"": "pairs", **row}, each, "standard", 1)


def _square(shape: Shape) -> Shape:
    """So that a tensor can be multiplied by itself."""
    return (*shape[:-2], 5, 5) if len(shape) == 3 else shape


def other_dtypes(record: Op) -> Iterator[Case]:
    row = _usual_row(record, _operands(record)[0])
    for dtype in (each for each in record.dtypes if each in FLOATS and each != usual_dtype(record)):
        level = standard_if(dtype == "float16" and level_of(record) == "quick")
        with suppress(ValueError):
            each = _gradient(record, dtype, row)
            yield from _cases(
                record, row, each, "quick" if record.name == "multiply" else level, None
            )


def _usual_row(record: Op, by: str) -> Row:
    return {"x_shape": "", **usual_options(record), "by": by}


def _long(record: Op, dtype: str) -> Iterator[Case]:
    """Long rows, and a long batch, over which the gradient of a weight has to add up."""
    for axis, operands in ((-1, _operands(record)), (0, _operands(record)[::-1])):
        if not (forward := lengths.longest(record, dtype, axis, limit=5_000)):
            continue
        for by in operands:  # the first that is a float
            with suppress(ValueError):
                row = {"x_shape": lengths.form_of(forward), "by": by}
                yield from _cases(record, row, _gradient_of(forward, by), "standard", 1)
                break


def _at_edges(record: Op, dtype: str) -> Iterator[Case]:
    """Rank 0, each empty axis, and every other operand a constant, so that most of it folds."""
    shapes = [shape for shape in edge_shapes(record).values() if 0 in shape or not shape]
    is_elementwise = isinstance(record, Elementwise)
    for shape in shapes[: 2 if is_elementwise else None]:  # it treats its axes alike
        yield from _grown(record, dtype, words("edge", shape_name(shape)), shape, "")
    role = "scalar" if is_elementwise else "constant"
    yield from _grown(record, dtype, "constants", usual_shape(record), role)


def _grown(record: Op, dtype: str, form: str, shape: Shape, role: str) -> Iterator[Case]:
    """By the main operand, on data for which the gradient is not zero if there is any."""
    for attempt in range(_ATTEMPTS):
        random = Random(f"gradient {record.name} {attempt}")
        growth = Growth(DATA[attempt % len(DATA)], random)
        options = usual_options(record) if shape else {}
        with suppress(ValueError):
            x = growth.new(shape, dtype=dtype)
            supply = partial(roles.in_role, growth, role, record, random)
            y = roles.apply(growth, record, x, random, options, supply)
            threes = op("broadcast_to", constant(3, y.dtype), shape=y.shape)
            cotangent = threes if form == "constants" else growth.new(y.shape, exact, y.dtype)
            output = op("gradient", y, x, cotangent)
            # A gradient that is always zero, as that of x - x is, would check nothing.
            is_last_chance = attempt == _ATTEMPTS - 1 and role != "same"
            if growth.value(output).any() or not output.size or is_last_chance:
                yield growth.program([output]).case(f"gradient/{record.name}/{dtype}/{form}")
                return


def _classes(record: Op, dtype: str, forward: Node) -> Classes:
    zeros = sprinkled(exact, one_of(0), 4)
    if record.name == "attention":  # in these, no query has all its keys masked
        return first(inputs.classes(forward), 2)
    if record.name in ("sort", "topk", "max_pool"):  # a tie leaves a sort's answer open
        return {"distinct": distinct} | ({} if record.name == "sort" else {"exact": exact})
    if not isinstance(record, Elementwise):
        more = {"zeros": zeros, "distinct": distinct} if isinstance(record, Reduction) else {}
        return {"ordinary": ordinary, "exact": exact, **more}
    if record.name == "clip":  # random limits would often leave nothing between them
        return {"ordinary": per_operand(ordinary, within(-2, -1), within(1, 2)), "exact": exact}
    if record.arity > 1:
        usual = within(0.25, 4) if record.name == "power" else ordinary
        return {"ordinary": usual, "exact": exact, "zeros": zeros}
    usual, rare = within(*record.domain), {"thresholds": _thresholds(record, dtype)}
    if record.domain[0] < 0:
        rare |= {"zeros": one_of(0.0, -0.0), "tiny": floats.tiny}
    if record.domain[1] > 1:
        rare["large"] = partial(_large, record.domain[0] < -1)
    # A derivative that vanishes is known only to within a share of its ordinary size, which the
    # values around it show.
    return {"ordinary": usual} | {name: sprinkled(usual, rare[name], 3) for name in rare}


def _thresholds(record: Elementwise, dtype: str) -> Values:
    """Where an op changes its formula, at each point and on both sides."""
    landmarks = record.landmarks(FORMATS[dtype]) if record.landmarks else []
    points = [x for x in (*landmarks, -1, 1, 2) if abs(x) < 200] + [0.0]
    return partial(floats.near, points=points)


def _large(is_signed: bool, random: Random, dtype: str, count: int) -> Array:
    """Beyond where exp overflows, so that a branch that is not taken may hold an infinity."""
    values = floats.between(random, dtype, count, 8, 200 if dtype == "float16" else 2_000)
    return floats.signed(random, values) if is_signed else values
