"""Elementwise ops of two or three tensors: plain, broadcast, viewed and repeated."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from conformance import Case, Graph, Level, Node, Random, op, tensor
from conformance.dtypes import ITEMSIZE, Array, Shape
from conformance.ops import ELEMENTWISE, Elementwise

from . import constants, forms, middle_sizes, of_views, pairs
from .building import on_graph, shape_name, standard_if
from .pairs import Pairs

_SCALAR_PATH_DTYPES = ("bool", "int32", "uint8", "float16", "float32")
_VARIED = ("add", "subtract", "multiply", "divide", "maximum", "less", "bitwise_xor", "where")
_STANDARD_VIEWS = {("subtract", "float32"), ("where", "float32"), ("add", "int8")}
_STANDARD_BROADCASTS = {("subtract", "float32"), ("where", "float32"), ("less", "int32")}
_STANDARD_TAILS = {(dtype, (n,)) for dtype in ("int8", "float16") for n in (1, 3, 33)}
_BROADCASTS: dict[str, tuple[Shape, Shape]] = {
    "row": ((24, 36), (36,)),
    "column": ((24, 1), (24, 36)),
    "outer": ((23, 1), (1, 37)),
    "scalar": ((24, 36), ()),
    "interleaved": ((3, 1, 5, 1), (4, 1, 8)),
}
_MANY_GROUPS = 65_536 * 64 + 3  # more work groups of 64 than one axis of a dispatch may have


def cases() -> Iterator[Case]:
    for record in ELEMENTWISE.values():
        if record.family == "binary":
            for dtype in record.dtypes:
                classes = pairs.classes(record, dtype)
                yield from _plain_cases(record, dtype, classes)
                yield from constants.cases(record, dtype)
                if record.name not in ("where", "clip"):
                    yield from _repeated_cases(record, dtype, classes)
                if record.name in _VARIED:
                    yield from _varied_cases(record, dtype, {"ordinary": classes["ordinary"]})
    for output, form, level in (*of_views.binary(), *middle_sizes.binary()):
        record = ELEMENTWISE[output.op]
        classes = {"ordinary": pairs.classes(record, output.args[-1].dtype)["ordinary"]}
        classes = {"few": pairs.few} if output.dtype == "bool" else classes
        yield from _cases(record, form, output.args, classes, level)


def _dtypes(record: Elementwise, dtype: str) -> list[str]:
    """Of the op's operands."""
    return {"where": ["bool", dtype, dtype], "clip": [dtype] * 3}.get(record.name, [dtype] * 2)


def _tensors(record: Elementwise, dtype: str, *shapes: Shape) -> list[Node]:
    """The op's operands, which take the shapes in turn."""
    dtypes = _dtypes(record, dtype)
    return [tensor(i, shapes[i % len(shapes)], each) for i, each in enumerate(dtypes)]


def _inputs(name: str, nodes: Sequence[Node], made: Pairs, random: Random) -> list[Array]:
    dtype, count = nodes[-1].dtype, max(node.size for node in nodes)
    arrays = list(made(random, dtype, count))
    if name == "where":
        arrays.insert(0, random.integers(0, 1, count, "bool"))
    elif name == "clip":
        arrays.append(made(random, dtype, count)[1])
    # A repeated operand takes the second of the pair, which is a valid divisor or shift.
    chosen = zip(nodes, arrays[-len(nodes) :], strict=True)
    return [array[: node.size].reshape(node.shape) for node, array in chosen]


def _cases(
    record: Elementwise,
    form: str,
    operands: Sequence[Node],
    classes: Mapping[str, Pairs],
    level: Level,
) -> Iterator[Case]:
    output = op(record.name, *operands)
    nodes = Graph(output).inputs
    inputs = {name: partial(_inputs, record.name, nodes, made) for name, made in classes.items()}
    return on_graph(f"binary/{record.name}/{operands[-1].dtype}", form, output, inputs, level)


def _lengths(record: Elementwise, dtype: str) -> tuple[int, int]:
    if record.needs_mpmath(dtype):
        return 4 * forms.PRECISE_VECTOR_LENGTH, forms.PRECISE_PRIME_LENGTH
    long = ITEMSIZE[dtype] == 1 or dtype == "float32"
    return forms.VECTOR_LENGTH if long else forms.SHORT_VECTOR_LENGTH, forms.PRIME_LENGTH


def _edges(classes: Mapping[str, Pairs]) -> dict[str, Pairs]:
    """The few classes for a graph that is not the op's main one."""
    return {name: classes[name] for name in ("ordinary", "special", "extremes") if name in classes}


def _plain_cases(record: Elementwise, dtype: str, classes: Mapping[str, Pairs]) -> Iterator[Case]:
    long, prime = _lengths(record, dtype)
    usual = "float32" if "float32" in record.dtypes else "int32"
    level: Level = "smoke" if dtype == usual or record.name == "add" else "standard"
    yield from _cases(record, "", _tensors(record, dtype, (long,)), classes, level)
    level = standard_if(dtype in _SCALAR_PATH_DTYPES)
    operands = _tensors(record, dtype, (prime,))
    yield from _cases(record, str(prime), operands, _edges(classes), level)


def _repeated_cases(
    record: Elementwise, dtype: str, classes: Mapping[str, Pairs]
) -> Iterator[Case]:
    """The same tensor twice invites folding x - x to 0, which is wrong for an infinity."""
    x = tensor(0, (256,), dtype)
    level = standard_if(dtype in ("float32", "int32"))
    return _cases(record, "same", [x, x], _edges(classes), level)


def _varied_cases(record: Elementwise, dtype: str, classes: Mapping[str, Pairs]) -> Iterator[Case]:
    key, shape = (record.name, dtype), (12, 20)
    level = standard_if(key in _STANDARD_VIEWS)
    for name, view in forms.VIEWS.items():
        for position, operand_dtype in enumerate(_dtypes(record, dtype)):
            operands = _tensors(record, dtype, shape)
            operands[position] = view(position, shape, operand_dtype)
            yield from _cases(record, f"{name}-{'abc'[position]}", operands, classes, level)
    level = standard_if(key in _STANDARD_BROADCASTS)
    for name, shapes in _BROADCASTS.items():
        operands = _tensors(record, dtype, *shapes)
        yield from _cases(record, f"broadcast-{name}", operands, classes, level)
    if record.name == "add":
        for size in [(), (0,), *((n,) for n in forms.LENGTHS)]:
            level = standard_if(dtype == "float32" or (dtype, size) in _STANDARD_TAILS)
            operands = _tensors(record, dtype, size)
            yield from _cases(record, shape_name(size), operands, classes, level)
    if key == ("add", "int8"):
        operands = _tensors(record, dtype, (_MANY_GROUPS,))
        yield from _cases(record, str(_MANY_GROUPS), operands, classes, "standard")
