"""Each op at rank 0, on empty operands, and on operands that are all constants."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from conformance import Case, Graph, Level, Node, Random, constant, op
from conformance.dtypes import FLOATS, Shape
from conformance.generator import roles, values
from conformance.generator.builder import shape_name, words
from conformance.generator.covering import Row, covering
from conformance.generator.growth import Data, Growth
from conformance.generator.values import Values
from conformance.ops import Elementwise, Op, Operand

from .applied import Applied, applied, form_of, prefix, usual_dtype, usual_options, usual_shape

_STACKED = 12  # constant expressions in one graph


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
    seen: set[Node] = set()
    for row, each in covering({"x_shape": [*shapes], **options}, groups, build, record.name):
        if each.node not in seen:
            # The smallest graphs are so cheap that `quick` can have one of each op.
            is_first_empty = not each.node.size and all(node.size for node in seen)
            seen.add(each.node)
            level: Level = "quick" if is_first_empty else "standard"
            usual = _nonzero(each) if each.node.size == 1 else None
            yield from each.cases(words("edge", form_of(row)), level, usual, count=1)


def _nonzero(each: Applied) -> dict[str, Values] | None:
    """One random value may be the one for which any answer is right."""
    if not isinstance(each.record, Elementwise) or each.builder.dtype not in FLOATS:
        return None
    low, high = each.record.domain
    return {"ordinary": values.within(max(low, 0.25), min(high, max(low, 0.25) + 3))}


def constant_cases(record: Op, level: Level) -> Iterator[Case]:
    """Graphs that a compiler folds, with arithmetic of its own that may differ from a kernel's."""
    common = [name for name in record.dtypes if name in ("float32", "int32")]
    standard = [*common, *_narrow_integer(record)] or [usual_dtype(record)]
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
    yield from _scalars(record, dtype, f"constants-{name}", edges)
    if dtype == usual_dtype(record):
        usual = values.sprinkled(values.exact, values.within(*record.domain), 2)
        yield from _scalars(record, dtype, "constants-ordinary", usual)


def _narrow_integer(record: Op) -> list[str]:
    """Folding in a wider type forgets to wrap, which a byte shows most often."""
    wraps = getattr(record, "wraps", False) or record.name in ("left_shift", "bitwise_not", "cast")
    return ["uint8"] if wraps else []


def _scalars(record: Op, dtype: str, form: str, each: Values) -> Iterator[tuple[str, Node, Node]]:
    """The op on many scalars, stacked. A cast has a stack for each of a few targets."""
    random = Random(f"{record.name} {dtype} {form}")
    growth, stacks = Growth(Data(each, wild=True), random), dict[str, dict[Node, None]]()

    def scalar(wanted: Operand, before: Sequence[Node]) -> Node:
        source = each if wanted.dtype == dtype and random.pick([False, True]) else values.exact
        return constant(source(random, wanted.dtype, 1).item(), wanted.dtype)

    for value in each(random, dtype, _STACKED * (8 if record.family == "cast" else 2)):
        with suppress(ValueError):
            node = roles.apply(growth, record, constant(value.item(), dtype), random, {}, scalar)
            stacks.setdefault(growth.checked(node).dtype, {})[node] = None
    for stack in itertools.islice(stacks.values(), 5 if record.family == "cast" else 1):
        nodes = list(stack)[: _STACKED * min(record.arity, 2)]
        yield form, nodes[0], op("stack", *nodes)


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
