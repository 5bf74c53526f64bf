"""Cases for the ops that other packages register, made from each record's own samples."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from conformance import Case, Level, Node, Random, op, tensor
from conformance.dtypes import FLOATS, Array
from conformance.ops import Op, Operand, outside_ops

from . import floats, integers
from .building import on_graph, shape_name

_SHAPES = ((12, 33), (257,), (6, 11, 16), (2, 3, 9, 10))


def cases() -> Iterator[Case]:
    for record in outside_ops().values():
        yield from from_samples(record)


def from_samples(record: Op) -> Iterator[Case]:
    """The op on each of its dtypes, at each of a few shapes that suits it."""
    level: Level = "smoke"
    for dtype in record.dtypes:
        for shape in _SHAPES:
            prefix, form = f"{record.family}/{record.name}/{dtype}", shape_name(shape)
            with suppress(ValueError):
                output, operands = _applied(record, tensor(0, shape, dtype), f"{prefix}/{form}")
                classes = {
                    name: partial(_inputs, operands, exact=name == "exact")
                    for name in ("ordinary", "exact")
                }
                yield from on_graph(prefix, form, output, classes, level)
                level = "standard"


def _applied(record: Op, x: Node, seed: str) -> tuple[Node, list[Operand]]:
    """The op's node, and what each of its graph's inputs may hold."""
    sample, operands, args = record.sample(x, Random(seed)), [Operand(x.shape, x.dtype)], []
    for each in sample.operands:
        if isinstance(each, Operand):
            operands.append(each)
            each = tensor(len(operands) - 1, each.shape, each.dtype)
        args.append(each)
    return op(record.name, *args, **sample.attrs), operands


def _inputs(operands: Sequence[Operand], random: Random, exact: bool) -> list[Array]:
    arrays = []
    for shape, dtype, limits in operands:
        low, high = limits or (-4, 4)
        count = tensor(0, shape, dtype).size
        if dtype not in FLOATS:
            values = integers.between(random, dtype, count, int(low), int(high))
        elif exact and not limits:
            values = random.integers(-4, 4, count).astype(dtype)
        else:
            values = floats.uniform(random, dtype, count, low, high)
        arrays.append(values.reshape(shape))
    return arrays
