"""Chains of ops, which a compiler may fuse, reorder or simplify into something else.

A chain's name is its ops in order. The chains here are the ones that tempt a particular mistake;
`chains` adds seeded random ones, and the other modules that `cases` names add pairs of ops.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from conformance import Case, Graph, Level, Node, Random, constant, op, tensor
from conformance.dtypes import FLOATS, INTEGERS, ITEMSIZE, NUMBERS, Array

from . import (
    around_reductions,
    chains,
    floats,
    forms,
    identities,
    integer_chains,
    integers,
    inverses,
    op_pairs,
    ranges,
    view_chains,
)
from .building import Values, independent, on_graph, standard_if

_LENGTH = 4_096


def cases() -> Iterator[Case]:
    yield from _multiply_adds()
    yield from _wrapping_chains()
    yield from _round_trips()
    yield from _false_identities()
    yield from _exact_steps()
    yield from _layers()
    yield from chains.cases()
    yield from op_pairs.cases()
    yield from around_reductions.cases()
    yield from integer_chains.cases()
    yield from inverses.cases()
    yield from identities.cases()
    yield from ranges.cases()
    yield from view_chains.by_position()


def _cases(
    output: Node, classes: Mapping[str, Values], level: Level = "standard", form: str = ""
) -> Iterator[Case]:
    prefix = f"fused/{chains.name_of(output)}/{Graph(output).inputs[0].dtype}"
    return on_graph(prefix, form, output, independent(output, classes), level)


def _tensors(dtype: str, count: int) -> list[Node]:
    return [tensor(index, (_LENGTH,), dtype) for index in range(count)]


def _with(name: str, value: float) -> Callable[[Node], Node]:
    return lambda x: op(name, x, constant(value, x.dtype))


def _cast(x: Node, dtype: str) -> Node:
    return op("cast", x, dtype=dtype)


def _whole(random: Random, dtype: str, count: int) -> Array:
    return floats.signed(random, floats.rounded(random.integers(1, 4, count), dtype))


def _multiply_adds() -> Iterator[Case]:
    for dtype in NUMBERS:
        classes: dict[str, Values] = {"ordinary": integers.ordinary, "wrapping": integers.anything}
        if dtype in FLOATS:
            classes = {"ordinary": floats.uniform, "exact": _whole, "special": floats.special}
        for length in (forms.SHORT_VECTOR_LENGTH, forms.PRIME_LENGTH):
            a, b, c = (tensor(index, (length,), dtype) for index in range(3))
            output = op("add", op("multiply", a, b), c)
            prime = length == forms.PRIME_LENGTH
            level = standard_if(not prime or dtype == "float32")
            level = "smoke" if dtype == "float32" and not prime else level
            inputs, form = independent(output, classes), str(length) if prime else ""
            yield from on_graph(f"fused/multiply_add/{dtype}", form, output, inputs, level)


def _wrapping_chains() -> Iterator[Case]:
    """An op that overflows, then one that would notice the bits that should be gone."""
    noticing: list[Callable[[Node], Node]] = [
        _with("floor_divide", 2),
        _with("less", 50),
        _with("right_shift", 1),
        _with("maximum", 9),
        lambda x: _cast(x, "int64" if ITEMSIZE[x.dtype] == 4 else "int32"),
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
        ]
        classes = {"wrapping": integers.anything, "extremes": integers.extremes}
        for row, (form, first) in enumerate(overflowing):
            for column, then in enumerate(noticing):
                # Every first op meets a second on each dtype, and the sums meet all on uint8.
                usual = (row + turn) % len(noticing) == column or (dtype == "uint8" and row < 2)
                yield from _cases(then(first), classes, standard_if(usual), form)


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
            there = _cast(tensor(0, (_LENGTH,), dtype), other)
            yield from _cases(_cast(there, dtype), classes, form=f"through-{other}")
    for dtype, other in (("int32", "float32"), ("int64", "float64")):
        there = _cast(tensor(0, (_LENGTH,), dtype), other)
        half = 2 ** (8 * ITEMSIZE[dtype] - 2)
        classes = {"wide": partial(integers.between, low=-half, high=half)}
        yield from _cases(_cast(there, dtype), classes, form=f"through-{other}")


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
        yield from _cases(_cast(quotient, "int32"), {"exact": multiples_of_49}, level)


def _layers() -> Iterator[Case]:
    """What models are made of: elementwise ops on either side of a reduction or a view."""
    for dtype in ("float32", "float16", "int32"):
        x, same = tensor(0, (24, 40), dtype), tensor(1, (24, 40), dtype)
        weights, bias = tensor(1, (40, 16), dtype), tensor(2, (16,), dtype)
        padded = op("pad", x, pad_width=((1, 2), (3, 0)))
        outputs = [
            op("relu", op("add", op("matmul", x, weights), bias)),
            op("matmul", op("matmul", x, weights), tensor(2, (16, 5), dtype)),
            op("sum", op("multiply", x, same), axis=1),
            op("subtract", x, op("max", x, axis=1, keepdims=True)),
            op("max", op("sum", x, axis=0)),
            op("sum", _cast(op("less", x, same), "int32"), axis=0),
            op("argmax", op("abs", x), axis=1),
            # Padding is zero only until the next op has seen it.
            _with("add", 1)(padded),
            op("min", _with("add", 9)(padded), axis=1),
            op("pad", _with("add", 1)(x), pad_width=((2, 0), (0, 1))),
            op("add", op("transpose", op("cumsum", x, axis=1)), op("transpose", same)),
        ]
        classes: dict[str, Values] = {"ordinary": partial(integers.between, low=-8, high=8)}
        if dtype in FLOATS:
            classes = {"ordinary": partial(floats.uniform, low=-2, high=2), "exact": _whole}
            scores = _with("multiply", 0.125)(op("matmul", x, op("transpose", same)))
            outputs += [
                op("matmul", op("softmax", scores), tensor(2, (24, 8), dtype)),
                op("multiply", op("layernorm", op("add", x, same)), tensor(2, (40,), dtype)),
                op("exp2", padded),
            ]
        for output in outputs:
            yield from _cases(output, classes, standard_if(dtype == "float32"))
