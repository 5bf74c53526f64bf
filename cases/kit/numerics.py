"""Each op alone, in each of its dtypes, on every input class that suits it."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from conformance import Case, Level, Node, Random, op
from conformance.dtypes import FLOAT8, FLOATS, ITEMSIZE, Array, Shape
from conformance.generator import floats
from conformance.generator.builder import Builder, Classes, InputClass, Joint, per_operand, words
from conformance.generator.sizes import PRIME_LENGTH, VECTOR_LENGTH
from conformance.ops import Elementwise, Op, Reduction

from . import inputs
from .applied import Applied, applied, usual_dtype, usual_options, usual_shape
from .inputs.rows import axes_of

_EVERY_PATTERN = 2**16  # of one 16-bit operand, or of two 8-bit ones
# References of float64 come from mpmath, at about 20 microseconds a value.
_PRECISE_LENGTH, _PRECISE_PRIME = 192, 61


def cases(record: Op) -> Iterator[Case]:
    for dtype in record.dtypes:
        with suppress(ValueError):  # such as a wider product of the widest dtype
            if isinstance(record, Elementwise):
                yield from _elementwise(record, dtype)
            elif isinstance(record, Reduction):
                yield from _along_rows(record, dtype)
            else:
                yield from _of_any_op(record, dtype)


def _by_level(each: Applied, form: str, classes: Classes, mixed: InputClass) -> Iterator[Case]:
    """`quick` has all classes in one case. For most integers, `standard` adds only the edges."""
    dtype, is_usual = each.builder.dtype, each.builder.dtype == usual_dtype(each.record)
    if len(classes) == 1:
        yield from each.cases(form, "smoke" if is_usual else "quick", classes)
        return
    yield from each.cases(form, "quick", {"mixed": mixed})
    for position, (name, values) in enumerate(classes.items()):
        is_standard = dtype in (*FLOATS, "int32") or name in ("extremes", "all-pairs", "wrapping")
        level: Level = "standard" if is_standard else "full"
        yield from each.cases(form, "smoke" if is_usual and not position else level, {name: values})


def _mixed(classes: Classes, along: tuple[int, ...] = ()) -> Joint:
    """Each element from one of the classes, or with `along` each row on those axes."""

    def arrays(random: Random, node: Node) -> list[Array]:
        joint = [
            each if isinstance(each, Joint) else per_operand(each) for each in classes.values()
        ]
        drawings = [each.arrays(random, node) for each in joint]
        shape = [1 if axis in along else n for axis, n in enumerate(node.args[0].shape)]
        chosen = (random.permutation(int(np.prod(shape))) % len(classes)).reshape(1, *shape)
        return [
            np.take_along_axis(np.stack(each), chosen, 0)[0] for each in zip(*drawings, strict=True)
        ]

    return Joint(arrays)


def _lengths(record: Op, dtype: str) -> tuple[int, int]:
    """One for vector code, and one for scalar code."""
    if isinstance(record, Elementwise) and record.needs_mpmath(dtype):
        return _PRECISE_LENGTH * record.arity**2, _PRECISE_PRIME
    if dtype != "bool" and ITEMSIZE[dtype] * record.arity == 2:
        return _EVERY_PATTERN, PRIME_LENGTH
    if record.arity == 1 and dtype == "float32" and "int32" not in record.dtypes:
        return _EVERY_PATTERN, PRIME_LENGTH  # an approximation may be wrong only here and there
    return VECTOR_LENGTH * (4 if record.arity > 1 and dtype != "bool" else 1), PRIME_LENGTH


def dense(record: Op, dtype: str, shape: Shape) -> Applied:
    if record.name != "where":
        return applied(record, dtype, shape)
    builder = Builder(dtype)  # its samples take a bool for the condition
    node = op("where", builder.new(shape, dtype="bool"), builder.new(shape), builder.new(shape))
    return Applied(record, builder, node, node)


def _elementwise(record: Op, dtype: str) -> Iterator[Case]:
    vector, scalar = (dense(record, dtype, (length,)) for length in _lengths(record, dtype))
    classes = inputs.classes(vector.node)
    if record.arity == 1 and ITEMSIZE[dtype] == 2:
        # Every pattern goes down the vector path, so the separate classes take the scalar one.
        yield from vector.cases("", "quick", {"exhaustive": floats.exhaustive})
        yield from scalar.cases("", "full", classes)
        return
    yield from _by_level(vector, "", classes, _mixed(classes))
    level: Level = "standard" if dtype == usual_dtype(record) else "full"
    yield from scalar.cases(str(scalar.node.size), level, {"mixed": _mixed(classes)})


def _along_rows(record: Op, dtype: str) -> Iterator[Case]:
    is_precise = dtype == "float64" and "int32" not in record.dtypes  # judged by mpmath
    count = 12 if is_precise else 96
    each = applied(record, dtype, (count, 33))
    classes = inputs.classes(each.node)
    return _by_level(each, "rows", classes, _mixed(classes, axes_of(each.node)))


def _of_any_op(record: Op, dtype: str) -> Iterator[Case]:
    each = applied(record, dtype, usual_shape(record))
    form, is_usual = words(*usual_options(record).values()), dtype == usual_dtype(record)
    classes = inputs.classes(each.node) if each.node.args else {"known": floats.exact}
    yield from each.cases(form, "smoke" if is_usual else "quick", classes)


def casts(record: Op, target: str) -> Iterator[Case]:
    """Every source of a cast or a bitcast to one dtype."""
    for source in record.dtypes:
        with suppress(ValueError):
            yield from _cast(record, source, target)


def _cast(record: Op, source: str, target: str) -> Iterator[Case]:
    def of_length(length: int) -> Applied:
        builder = Builder(source)
        node = op(record.name, builder.new((length,)), dtype=target)
        return Applied(record, builder, node, node)

    pair = {source, target}
    long = ITEMSIZE[source] == 2 or source == "float32"
    length = _EVERY_PATTERN if long else 16_384
    # float16 has every tie of an 8-bit float, and both neighbours of each.
    vector = of_length(1_024 if pair & {*FLOAT8} and source != "float16" else length)
    classes, scalar = dict(inputs.classes(vector.node)), of_length(PRIME_LENGTH)
    mixed: Classes = {"mixed": _mixed(classes)} if len(classes) > 1 else classes
    if ITEMSIZE[source] == 2 and vector.node.size == _EVERY_PATTERN:
        # What is out of range among all the patterns is not compared, and a cast cannot trap.
        mixed = {"exhaustive": floats.exhaustive}
    for name, values in {**mixed, **classes}.items():
        level = _cast_level(record, source, target, name in mixed)
        is_smoke = (source, name) == ("float32", "ordinary") and target in ("int32", "float16")
        yield from vector.cases("", "smoke" if is_smoke else level, {name: values})
    if record.name == "cast" and not pair & {*FLOAT8}:
        is_standard = len(pair) > 1 and pair <= {*FLOATS, "int32"}
        yield from scalar.cases(
            str(PRIME_LENGTH), "standard" if is_standard else "full", {"mixed": _mixed(classes)}
        )


def _cast_level(record: Op, source: str, target: str, holds_all_classes: bool) -> Level:
    pair, common = {source, target}, {"float32", "int32"}
    if len(pair) == 1 or (pair & {*FLOAT8} and not pair & {"float32", "float16", "uint8"}):
        return "full"
    if holds_all_classes:
        return "quick" if pair & common or record.name == "bitcast" else "standard"
    return "standard" if source in ("float32", "float64") or ITEMSIZE[source] == 8 else "full"
