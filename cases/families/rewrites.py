"""Chains of two ops that tempt a compiler to fuse, reorder or simplify them into something else."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from conformance import Case, Graph, Level, Node, Random, constant, op, tensor
from conformance.dtypes import FLOATS, FORMATS, INTEGERS, ITEMSIZE, NUMBERS, Array
from conformance.generator import floats, integers
from conformance.generator.builder import Builder, Classes
from conformance.generator.values import Values, exact, one_of, sprinkled, whole, within
from conformance.ops import ELEMENTWISE

from ..kit.shorthand import add, cast, fused, multiply, part, standard_if

_LENGTH = 1_024
_INVERSES = [
    ("exp", "log"),
    ("exp2", "log2"),
    ("expm1", "log1p"),
    ("sin", "asin"),
    ("tanh", "atanh"),
    ("square", "rsqrt"),
    ("cos", "acos"),
    ("tan", "atan"),
    ("sinh", "asinh"),
    ("cosh", "acosh"),
    ("sigmoid", "log"),
]


def cases() -> Iterator[Case]:
    groups = (
        _multiply_adds,
        _wrapping_chains,
        _round_trips,
        _two_casts,
        _false_identities,
        _exact_steps,
        _inverses,
    )
    return (each for group in groups for each in group())


def _cases(
    output: Node, classes: Classes, level: Level = "standard", form: str = "", name: str = ""
) -> Iterator[Case]:
    return fused(Builder(Graph(output).inputs[0].dtype), output, classes, form, level, name)


def _tensors(dtype: str, count: int) -> list[Node]:
    return [tensor(index, (_LENGTH,), dtype) for index in range(count)]


def _with(name: str, value: float) -> Callable[[Node], Node]:
    return lambda x: op(name, x, constant(value, x.dtype))


def _multiply_adds() -> Iterator[Case]:
    for dtype in NUMBERS:
        classes: dict[str, Values] = {"ordinary": integers.ordinary, "wrapping": integers.anything}
        if dtype in FLOATS:
            classes = {"ordinary": floats.uniform, "exact": exact, "special": floats.special}
        a, b, c = _tensors(dtype, 3)
        level: Level = "smoke" if dtype == "float32" else "standard"
        yield from _cases(add(multiply(a, b), c), classes, level, name="multiply_add")


def _wrapping_chains() -> Iterator[Case]:
    """An op that overflows, then one that would notice the bits that should be gone."""
    noticing: list[Callable[[Node], Node]] = [
        _with("floor_divide", 2),
        _with("less", 50),
        _with("right_shift", 1),
        _with("maximum", 9),
        lambda x: cast(x, "int64" if ITEMSIZE[x.dtype] == 4 else "int32"),
    ]
    for turn, dtype in enumerate(dtype for dtype in INTEGERS if ITEMSIZE[dtype] < 8):
        a, b = _tensors(dtype, 2)
        overflowing = [
            ("", op("add", a, b)),
            ("constant", _with("add", 100)(a)),
            ("", op("multiply", a, b)),
            ("", op("subtract", a, b)),
            ("", op("negative", a)),
            ("", _with("left_shift", 3)(a)),
            ("", op("bitwise_not", a)),
            ("constants", add(multiply(_with("subtract", 100)(a), 3), 50)),
        ]
        classes = {"wrapping": integers.anything, "extremes": integers.extremes}
        for row, (form, first) in enumerate(overflowing):
            for column, then in enumerate(noticing):
                # Every first op meets a second on each dtype, and the sums meet all on uint8.
                usual = (row + turn) % len(noticing) == column or (dtype == "uint8" and row < 2)
                level: Level = "quick" if usual and row == turn else standard_if(usual)
                yield from _cases(then(first), classes, level, form)
    # An unsigned negative equals a positive number only because it wraps.
    is_one = _with("equal", 1)(op("negative", *_tensors("uint32", 1)))
    yield from _cases(is_one, {"extremes": integers.extremes}, "standard")


def _round_trips() -> Iterator[Case]:
    """A cast and its inverse do not cancel, unless the first loses nothing."""
    lossy = {
        "float32": ("float16", "bfloat16", "int32", "bool"),
        "float64": ("float32", "float16"),
        "float16": ("bfloat16", "int8"),
        "int32": ("int8", "uint8", "int16", "bool"),
        "int64": ("int32", "uint32"),
        "uint32": ("uint16",),
    }
    for dtype, others in lossy.items():
        for other in others:
            classes: dict[str, Values] = {"ordinary": integers.ordinary, "wide": integers.wide}
            if dtype in FLOATS:
                classes = {"ordinary": floats.uniform}
                if other not in INTEGERS:
                    classes |= {"tiny": floats.tiny, "huge": floats.huge, "special": floats.special}
            there = cast(tensor(0, (_LENGTH,), dtype), other)
            level: Level = "quick" if dtype in ("float32", "int32") else "standard"
            yield from _cases(cast(there, dtype), classes, level, f"through-{other}")
    for dtype, other in (("int32", "float32"), ("int64", "float64")):
        there = cast(tensor(0, (_LENGTH,), dtype), other)
        half = 2 ** (8 * ITEMSIZE[dtype] - 2)
        classes = {"wide": partial(integers.between, low=-half, high=half)}
        yield from _cases(cast(there, dtype), classes, form=f"through-{other}")


def _two_casts() -> Iterator[Case]:
    """One cast does the work of two only if the dtype between them holds every value."""
    between = {"wide": ("float32", "int32", "bool"), "narrow": ("float16", "int8", "uint8")}
    sources: dict[str, Values] = {
        "float32": sprinkled(within(0, 100), within(0, 1), 3),
        "int32": sprinkled(whole(-600, 600), one_of(0, 256, -512), 4),
        "uint8": integers.anything,
        "int8": integers.anything,
    }
    targets = ("float32", "int32", "int64", "bool")
    for (dtype, values), target, form in product(sources.items(), targets, between):
        # Each has its own row, since a cast that two ops read is not merged.
        x, middles = tensor(0, (3, 37), dtype), enumerate(between[form])
        rows = [cast(cast(part(x, (at, at + 1)), middle), target) for at, middle in middles]
        name = f"through-{form}-to-{target}"
        yield from _cases(
            op("concatenate", *rows), {"ordinary": values}, form=name, name="cast-cast"
        )


def _false_identities() -> Iterator[Case]:
    """Each has a simpler form that is equal in the real numbers, and not in floats."""
    classes = {"ordinary": floats.uniform, "special": floats.special, "huge": floats.huge}
    for dtype in FLOATS:
        a, b = _tensors(dtype, 2)
        big = 2.0**10 if dtype == "float16" else 2.0**20
        outputs = [
            ("", op("subtract", op("add", a, b), b)),
            ("constants", _with("subtract", big)(_with("add", big)(a))),
            ("constants", _with("multiply", 1 / big)(_with("multiply", big)(a))),
            ("", op("divide", op("multiply", a, b), b)),
            ("", op("negative", op("subtract", a, b))),
            ("", op("add", a, op("negative", a))),
            ("", op("logical_not", op("less", a, b))),
            ("", op("where", op("less", a, b), a, b)),
            ("", op("reciprocal", op("reciprocal", a))),
            ("", op("square", op("sqrt", a))),
            ("", op("sqrt", op("square", a))),
            ("", _with("greater_equal", 0)(op("abs", a))),
        ]
        for form, output in outputs:
            yield from _cases(output, classes, standard_if(dtype == "float32"), form)


def _exact_steps() -> Iterator[Case]:
    """A step after an exact answer turns one ULP of error into a whole unit."""

    def multiples_of_49(random: Random, dtype: str, count: int) -> Array:
        return floats.rounded(49 * random.integers(1, 5, count), dtype)

    for dtype in FLOATS:
        (a,) = _tensors(dtype, 1)
        level = standard_if(dtype in ("float32", "float64"))
        yield from _cases(op("floor", op("sqrt", a)), {"exact": floats.exact}, level)
        quotient = _with("divide", 49)(a)
        yield from _cases(cast(quotient, "int32"), {"exact": multiples_of_49}, level)


def _inverses() -> Iterator[Case]:
    """A function and its inverse do not cancel where the first overflows or turns back."""
    for dtype, (position, pair) in product(("float32", "float16"), enumerate(_INVERSES)):
        for first, second in (pair, pair[::-1]):
            root = 2.0 ** ((FORMATS[dtype].max_exponent + 1) // 2)  # where a square overflows
            low, high = (root / 8, root * 8) if first == "square" else (2, 256)
            classes: Classes = {
                "ordinary": within(*ELEMENTWISE[first].domain),
                "beyond": partial(_signed, low, high),
            }
            output = op(second, op(first, tensor(0, (509,), dtype)))
            level = standard_if(dtype == "float32" and position < 6)
            level = "quick" if (dtype, position) == ("float32", 0) else level
            yield from _cases(output, classes, level, "inverse")


def _signed(low: float, high: float, random: Random, dtype: str, count: int) -> Array:
    return floats.signed(random, floats.between(random, dtype, count, low, high))
