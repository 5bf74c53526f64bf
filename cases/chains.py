"""Seeded random chains of 2 to 6 ops, for the mistakes that nobody thought to write down."""

from collections.abc import Callable, Iterator
from typing import Any

from conformance import Case, Graph, Node, Random, constant, op, tensor
from conformance.dtypes import FLOATS, INTEGERS, Array, Shape

from . import floats, integers
from .building import independent, on_graph, standard_if

_STANDARD, _FULL = 110, 600  # how many chains
# A chain picks from each list here by position, so changing a list would change released cases.
_FLOATS = ("float16", "bfloat16", "float32", "float64")
_NUMBERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", *_FLOATS)
_STARTS = ("float32", "float32", "int32", "int8", "uint8", "int16", "uint16", "float16", *_NUMBERS)
_SHAPES = ((16, 32), (13, 19), (8, 33), (64, 4))


def cases() -> Iterator[Case]:
    for number in range(_FULL):
        output = _Chain(Random(f"chain {number}")).build()
        start = Graph(output).inputs[0].dtype
        classes = {"ordinary": _ordinary} | ({"wrapping": _wrapping} if start in INTEGERS else {})
        prefix, inputs = f"fused/{name_of(output)}/{start}", independent(output, classes)
        level = standard_if(number < _STANDARD)
        yield from on_graph(prefix, f"random{number}", output, inputs, level)


def name_of(output: Node) -> str:
    return "-".join(node.op for node in Graph(output).nodes if node.args)


def _ordinary(random: Random, dtype: str, count: int) -> Array:
    if dtype in FLOATS:
        return floats.uniform(random, dtype, count, -2, 2)
    return integers.between(random, dtype, count, -9, 9)


def _wrapping(random: Random, dtype: str, count: int) -> Array:
    return (_ordinary if dtype in FLOATS else integers.anything)(random, dtype, count)


class _Chain:
    """Grows a graph one op at a time, using no op on an operand for which it is undefined."""

    def __init__(self, random: Random) -> None:
        self._pick = random.pick
        self._inputs = 0

    def build(self) -> Node:
        x = self._tensor(self._pick(_SHAPES), self._pick(_STARTS))
        length = self._pick(range(2, 7))
        while sum(bool(node.args) for node in Graph(x).nodes) < length:
            x = self._pick(self._steps(x))(x)
        return x

    def _tensor(self, shape: Shape, dtype: str) -> Node:
        self._inputs += 1
        return tensor(self._inputs - 1, shape, dtype)

    def _steps(self, x: Node) -> list[Callable[[Node], Node]]:
        steps: list[Callable[[Node], Node]] = [self._cast, self._view]
        if x.dtype == "bool":
            return [*steps, self._where, self._where]
        steps += [self._unary, self._binary, self._binary, self._with_constant, self._compare]
        # One reduction is enough: a second would leave few values, with loose bounds.
        return steps if Graph(x).ops & {"sum", "max", "min", "matmul"} else [*steps, self._reduce]

    def _cast(self, x: Node) -> Node:
        if x.dtype in FLOATS:  # no cast from a float to an integer, which might not hold it
            targets = [dtype for dtype in _FLOATS if dtype != "float16" or not Graph(x).ops]
        else:
            targets = [dtype for dtype in _NUMBERS if dtype != "float16"]
        return op("cast", x, dtype=self._pick([dtype for dtype in targets if dtype != x.dtype]))

    def _view(self, x: Node) -> Node:
        rows, columns = x.shape
        views: list[tuple[str, dict[str, Any]]] = [
            ("transpose", {}),
            ("flip", {"axis": self._pick((0, 1))}),
            ("reshape", {"shape": (columns, rows)}),
            ("slice", {"start": (0, int(columns > 1)), "stop": x.shape, "step": (2, 1)}),
            ("pad", {"pad_width": ((0, 1), (2, 1)), "value": self._pick((0, 1))}),
            ("roll", {"shift": 3}),
        ]
        name, attrs = self._pick(views)
        return op(name, x, **attrs)

    def _where(self, condition: Node) -> Node:
        dtype = self._pick(_STARTS)
        return op("where", condition, self._tensor(condition.shape, dtype), constant(3, dtype))

    def _unary(self, x: Node) -> Node:
        own = ("floor", "trunc") if x.dtype in FLOATS else ("bitwise_not", "sign")
        return op(self._pick(("negative", "abs", "square", "relu", *own)), x)

    def _other(self, x: Node) -> Node:
        rows, columns = x.shape
        return self._tensor(self._pick((x.shape, x.shape, (columns,), (rows, 1))), x.dtype)

    def _binary(self, x: Node) -> Node:
        own = () if x.dtype in FLOATS else ("bitwise_xor", "bitwise_and")
        name = self._pick(("add", "subtract", "multiply", "maximum", "minimum", *own))
        return op(name, x, self._other(x))

    def _with_constant(self, x: Node) -> Node:
        choices: list[tuple[str, float]] = [("add", 0.75), ("multiply", 1.5), ("divide", 4)]
        if x.dtype not in FLOATS:
            choices = [("add", 100), ("multiply", 5), ("floor_divide", 3), ("remainder", 7)]
            choices += [("left_shift", 2), ("right_shift", 1)]
        name, value = self._pick(choices)
        return op(name, x, constant(value, x.dtype))

    def _compare(self, x: Node) -> Node:
        return op(self._pick(("less", "greater")), x, self._other(x))

    def _reduce(self, x: Node) -> Node:
        name = self._pick(("sum", "max", "min", "matmul"))
        if name == "matmul":
            return op(name, x, self._tensor((x.shape[1], 8), x.dtype))
        return op(name, x, axis=self._pick((0, 1)), keepdims=True)
