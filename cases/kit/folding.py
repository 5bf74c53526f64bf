"""Each op on constants, which a compiler folds with other arithmetic than its kernels have."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from conformance import Case, Graph, Level, Node, Random, constant, op, tensor
from conformance.dtypes import DTYPES, FLOAT8, FLOATS, INTEGERS, Array, integer_range
from conformance.generator import floats, roles, values
from conformance.generator.builder import Builder
from conformance.generator.growth import Data, Growth
from conformance.generator.values import Values
from conformance.ops import Elementwise, Op, Operand

from . import inputs
from .applied import prefix, usual_dtype, usual_options, usual_shape
from .numerics import dense

_STACKED = 12  # values in one graph of constant expressions
_OF_EACH_CLASS = 6
# The casts that round.
_NARROWING = {
    "float32": ("float16", "bfloat16", *FLOAT8, "int32"),
    "float64": ("float32", "float16", "bfloat16"),
    "int64": ("float32", "float64"),
}


def cases(record: Op, level: Level) -> Iterator[Case]:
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


def class_cases(record: Op) -> Iterator[Case]:
    """Constants from each input class of an elementwise op, such as its ties and thresholds."""
    if record.name == "cast":
        for source, targets in _NARROWING.items():
            for target in targets:
                node = op("cast", tensor(0, (64,), source), dtype=target)
                yield from _of_each_class(record, node)
    elif isinstance(record, Elementwise) and "float32" in record.dtypes:
        yield from _of_each_class(record, dense(record, "float32", (64,)).node)


def _of_each_class(record: Op, node: Node) -> Iterator[Case]:
    case_id = f"{prefix(node, record.family)}/{node.args[-1].dtype}/constants-mixed"
    random, results = Random(case_id), list[Node]()
    growth = Growth(Data(values.exact, wild=True), random)
    for name, each in inputs.classes(node).items():
        # `cases` has these two, but not for 8-bit floats.
        if name not in ("ordinary", "special") or node.dtype in FLOAT8:
            arrays = Builder().arrays(Graph(node), each, node, random)
            for row in zip(*(array[:_OF_EACH_CLASS] for array in arrays), strict=True):
                operands = (constant(x.item(), x.dtype.name) for x in row)
                with suppress(ValueError):
                    results.append(growth.checked(op(node.op, *operands, **node.attrs)))
    if node.dtype in FLOAT8:  # only a cast takes them
        results = [op("cast", each, dtype="float32") for each in results]
    if results:
        yield Case(case_id, Graph(op("stack", *results)), lambda random: [])
