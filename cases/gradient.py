"""The vector-Jacobian product of every differentiable op, by each of its float operands."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from conformance import Case, Graph, Level, Node, Random, constant, op, tensor
from conformance.dtypes import FLOATS, FORMATS, Array
from conformance.ops import ELEMENTWISE, Elementwise

from . import floats, forms
from .building import Values, standard_if
from .gradient_graphs import COMPOUND, LAYERS, MOVEMENTS, REDUCTIONS, Builder
from .operands import Operands, distinct, exact, one_of, ordinary, sprinkled, within, words

_LENGTH = 512
_IN_EVERY_DTYPE = ("exp", "tanh", "gelu", "relu", "divide", "matmul", "softmax", "layernorm", "sum")
# No cotangent is zero, which would hide the derivative.
_COTANGENTS = {"ordinary": ordinary}
_POSITIVE = within(0.25, 4)


def cases() -> Iterator[Case]:
    for name, record in ELEMENTWISE.items():
        arity = record.arity
        if "float32" not in record.dtypes or name == "where":
            continue
        if op(name, *[tensor(0, (), "float32")] * arity).dtype == "float32":
            yield from _unary(record) if arity == 1 else _of_several(name, arity)
    classes = {"exact": exact, "ordinary": ordinary}
    for table, more in ((REDUCTIONS, _ROWS), (MOVEMENTS, {}), (LAYERS, {}), (COMPOUND, _ZEROS)):
        for label, build in table.items():
            name, _, form = label.partition("/")
            for dtype in _dtypes(name):
                level = standard_if(dtype == "float32")
                yield from _by_each(name, form, build, dtype, classes | more, level)


_ZEROS = {"zeros": sprinkled(exact, one_of(0), 5)}
_ROWS = _ZEROS | {"distinct": distinct}


def _dtypes(name: str) -> tuple[str, ...]:
    return FLOATS if name in _IN_EVERY_DTYPE else ("float32",)


def _by_each(
    name: str,
    form: str,
    build: Builder,
    dtype: str,
    classes: Mapping[str, Values],
    level: Level,
) -> Iterator[Case]:
    given = Operands(dtype)
    y = build(given)
    operands = [x for x in Graph(y).inputs if x.dtype in FLOATS]
    cotangent = given.new(y.shape, dict.fromkeys(classes, exact) | _COTANGENTS, y.dtype)
    for x in operands:
        label = words(form, f"by_{x}" if len(operands) > 1 else "")
        output = op("gradient", y, x, cotangent)
        yield from given.cases(f"gradient/{name}", label, output, classes, level)


def _unary(record: Elementwise) -> Iterator[Case]:
    for dtype in _dtypes(record.name):
        usual, rare = within(*record.domain), {"thresholds": _thresholds(record, dtype)}
        if record.domain[0] < 0:
            rare |= {"zeros": one_of(0.0, -0.0), "tiny": floats.tiny}
        if record.domain[1] > 1:
            rare["large"] = partial(_large, record.domain[0] < -1)
        # A derivative that vanishes is known only to within a share of its ordinary size, which
        # the values around it show.
        classes = {"ordinary": usual} | {name: sprinkled(usual, rare[name], 3) for name in rare}
        is_first = (record.name, dtype) == ("tanh", "float32")
        level: Level = "smoke" if is_first else standard_if(dtype in ("float32", "float16"))
        build = partial(_applied, record.name)
        yield from _by_each(record.name, "", build, dtype, classes, level)


def _applied(name: str, given: Operands) -> Node:
    return op(name, given.new((_LENGTH,)))


def _thresholds(record: Elementwise, dtype: str) -> Values:
    """Where an op changes its formula, at each point and on both sides."""
    landmarks = record.landmarks(FORMATS[dtype]) if record.landmarks else []
    points = [x for x in (*landmarks, -1, 1, 2) if abs(x) < 200] + [0.0]
    return partial(floats.near, points=points)


def _large(is_signed: bool, random: Random, dtype: str, count: int) -> Array:
    """Beyond where exp overflows, so that a branch that is not taken may hold an infinity."""
    values = floats.between(random, dtype, count, 8, 200 if dtype == "float16" else 2_000)
    return floats.signed(random, values) if is_signed else values


# The shapes of up to three operands.
_BROADCASTS = {
    "": ((8, 33), (8, 33), (8, 33)),
    "outer": ((3, 1, 7), (5, 1), ()),
}


def _of_several(name: str, arity: int) -> Iterator[Case]:
    classes: dict[str, Values] = {"ordinary": ordinary, "exact": exact}
    role = {"ordinary": _POSITIVE} if name == "power" else {}

    def broadcast(form: str, given: Operands) -> Node:
        first, *others = _BROADCASTS[form][:arity]
        base = _POSITIVE if role and form == "outer" else role  # or an exponent's sum is undefined
        return op(name, given.new(first, base), *map(given.new, others))

    def reused(given: Operands) -> Node:
        return op(name, *[given.new((8, 33), role)] * arity)

    def with_its_transpose(given: Operands) -> Node:
        x = given.new((9, 9), role)
        return op(name, x, *[op("transpose", x)] * (arity - 1))

    def with_constants(given: Operands) -> Node:
        x = given.new((8, 33), form=forms.strided)
        return op(name, x, *(constant(value, x.dtype) for value in (2, 3)[: arity - 1]))

    is_common = name in ("add", "subtract", "multiply", "divide", "maximum", "power")
    builders: dict[str, tuple[Callable[[Operands], Node], Level]] = {
        "": (partial(broadcast, ""), "standard"),
        "outer": (partial(broadcast, "outer"), standard_if(is_common)),
        "reused": (reused, standard_if(name in ("multiply", "maximum"))),
        "transposed": (with_its_transpose, standard_if(name in ("multiply", "subtract"))),
        "constant": (with_constants, standard_if(name in ("power", "clip", "maximum"))),
    }
    for form, (build, level) in builders.items():
        # One zero in a broadcast divisor would leave a whole sum undefined.
        chosen = classes if form == "outer" else classes | {"zeros": sprinkled(exact, one_of(0), 3)}
        for dtype in _dtypes(name) if form == "outer" else ["float32"]:
            own = level if dtype == "float32" else "full"
            yield from _by_each(name, form, build, dtype, chosen, own)
