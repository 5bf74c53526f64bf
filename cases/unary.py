"""Unary ops. Each op's record gives it every dtype and input class."""

from collections.abc import Iterator
from functools import partial

from conformance import Case, Level, Node, op, tensor
from conformance.dtypes import FLOATS, FORMATS, ITEMSIZE
from conformance.ops import ELEMENTWISE, Elementwise

from . import floats, forms, integers, middle_sizes, of_views
from .building import Values, independent, on_graph, shape_name, standard_if

# Views and lengths matter to the kernel around an op, so a few ops stand for the rest.
_STANDARD_VIEWS = {("exp", "float32"), ("negative", "float16"), ("abs", "int8")}
_STANDARD_LENGTHS = {("negative", "float32")}
_VARIED = ("negative", "abs", "exp", "sqrt", "floor", "isnan", "bitwise_not")


def cases() -> Iterator[Case]:
    for record in ELEMENTWISE.values():
        if record.family == "unary":
            for dtype in record.dtypes:
                if dtype in FLOATS:
                    yield from _float_cases(record, dtype)
                else:
                    yield from _integer_cases(record, dtype)
                if record.name in _VARIED:
                    yield from _varied_cases(record, dtype)
    for output, form, level in (*of_views.unary(), *middle_sizes.unary()):
        record, (x,) = ELEMENTWISE[output.op], output.args
        yield from _cases(record, form, x, _telling_class(record, x.dtype, output.dtype), level)


def _telling_class(record: Elementwise, dtype: str, result: str) -> dict[str, Values]:
    """Inputs whose answers differ, so that one from the wrong place shows."""
    if dtype not in FLOATS:
        return {"few": integers.few} if result == "bool" else {"ordinary": integers.ordinary}
    name = "special" if result == "bool" else "ordinary"
    return {name: _float_classes(record, dtype)[name]}


def _cases(
    record: Elementwise, form: str, operand: Node, classes: dict[str, Values], level: Level
) -> Iterator[Case]:
    output = op(record.name, operand)
    prefix = f"unary/{record.name}/{operand.dtype}"
    return on_graph(prefix, form, output, independent(output, classes), level)


def _float_classes(record: Elementwise, dtype: str) -> dict[str, Values]:
    low, high = record.domain
    classes: dict[str, Values] = {
        "ordinary": partial(floats.uniform, low=low, high=high),
        "tiny": floats.tiny,
        "large": floats.large,
        "huge": floats.huge,
        "subnormal": floats.subnormal,
        "special": floats.special,
        "exact": floats.exact,
    }
    if record.landmarks:
        classes["thresholds"] = partial(floats.near, points=record.landmarks(FORMATS[dtype]))
    if record.strict.of(dtype).tolerance is None:
        classes["ties"] = floats.halves
    elif ITEMSIZE[dtype] > 2:  # narrower dtypes get every pattern
        classes["small"] = floats.small
    return classes


def _float_cases(record: Elementwise, dtype: str) -> Iterator[Case]:
    classes = _float_classes(record, dtype)
    long, prime = forms.VECTOR_LENGTH, forms.PRIME_LENGTH
    if ITEMSIZE[dtype] == 2:
        # The vector path gets every pattern, so the separate classes go down the scalar one.
        yield from _cases(record, "", tensor(0, (prime,), dtype), classes, "standard")
        every: dict[str, Values] = {"exhaustive": floats.exhaustive}
        yield from _cases(record, "", tensor(0, (long,), dtype), every, "standard")
        return
    if record.needs_mpmath(dtype):
        long, prime = forms.PRECISE_VECTOR_LENGTH, forms.PRECISE_PRIME_LENGTH
    elif dtype == "float64":
        long = forms.SHORT_VECTOR_LENGTH
    level: Level = "smoke" if dtype == "float32" else "standard"
    yield from _cases(record, "", tensor(0, (long,), dtype), classes, level)
    few = {"ordinary": classes["ordinary"], "special": floats.special, "wide": floats.wide}
    yield from _cases(record, str(prime), tensor(0, (prime,), dtype), few, "standard")


def _integer_cases(record: Elementwise, dtype: str) -> Iterator[Case]:
    classes, prime = integers.classes(dtype), forms.PRIME_LENGTH
    level: Level = "smoke" if dtype == "int32" else "standard"
    yield from _cases(record, "", tensor(0, (forms.VECTOR_LENGTH,), dtype), classes, level)
    classes.pop("exhaustive", None)
    level = standard_if(dtype in ("bool", "int8", "int32", "uint64"))
    yield from _cases(record, str(prime), tensor(0, (prime,), dtype), classes, level)


def _varied_cases(record: Elementwise, dtype: str) -> Iterator[Case]:
    classes = _float_classes(record, dtype) if dtype in FLOATS else integers.classes(dtype)
    classes = {"ordinary": classes["ordinary"]}
    key = (record.name, dtype)
    for name, view in forms.VIEWS.items():
        level = standard_if(key in _STANDARD_VIEWS)
        yield from _cases(record, name, view(0, (12, 20), dtype), classes, level)
    if record.name in ("negative", "bitwise_not"):
        level = standard_if(key in _STANDARD_LENGTHS)
        for shape in [(), (0,), (3, 0), *((n,) for n in forms.LENGTHS if n != forms.VECTOR_LENGTH)]:
            yield from _cases(record, shape_name(shape), tensor(0, shape, dtype), classes, level)
