"""Each op with each axis in turn longer than a 16-bit count, which is also a grid's usual limit."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

from conformance import Case, Level
from conformance.dtypes import Shape
from conformance.generator.builder import shape_name
from conformance.generator.classes import class_of
from conformance.ops import Composite, Contraction, Elementwise, Op, Reduction

from .applied import Applied, applied, usual_dtype
from .features import level_of

# Each is about 16 times the one before. The even ones are for ops that need pairs or groups.
_LENGTHS = ((257, 264), (4_099, 4_104), (65_537, 65_544))
_MOST_COST = 20_000_000


def cases(record: Op) -> Iterator[Case]:
    """`families/sizes.py` has the ops whose kernels switch at many sizes, and the long sorts."""
    if isinstance(record, Elementwise | Reduction | Contraction):
        return
    is_sort = class_of(record.name) == "row" and "axis" in record.options
    axes = range(len(_simplest_shape(record)) - is_sort)
    found = [longest(record, usual_dtype(record), axis) for axis in axes]
    if isinstance(record, Composite) and "float16" in record.dtypes:
        found.append(longest(record, "float16", -1, limit=5_000))  # it may add in 16 bits
    for position, each in enumerate(filter(None, found)):
        level: Level = "quick" if level_of(record) == "quick" and not position else "standard"
        yield from each.cases(form_of(each), level, count=1)


def form_of(each: Applied) -> str:
    return f"long-{shape_name((each.node.args or [each.node])[0].shape)}"


def longest(record: Op, dtype: str, axis: int, limit: int = 70_000) -> Applied | None:
    """The op with that axis as long as can be checked quickly, and the others short."""
    found: list[Applied] = []
    for lengths in (each for each in _LENGTHS if max(each) <= limit):
        found += itertools.islice(_lengthened(record, dtype, axis, lengths), 1)
        # A product's sums along a still longer axis would not be exact.
        is_summed = len(found) > 1 and found[0].node.size == found[-1].node.size
        if is_summed and class_of(record.name) == "product":
            break
        if found and 16 * record.cost(found[-1].node) > _MOST_COST:
            break
    return found[-1] if found else None


def _simplest_shape(record: Op) -> Shape:
    """A layer keeps its batch, its channels and an axis of space."""
    shapes = sorted(record.shapes.values(), key=lambda shape: (len(shape) < 3, len(shape)))
    return record.shapes.get("matrix", shapes[0])


def _lengthened(record: Op, dtype: str, axis: int, lengths: tuple[int, ...]) -> Iterator[Applied]:
    usual, row = _simplest_shape(record), {"axis": "last"} if "axis" in record.options else {}
    for shape in ([min(each, 2) for each in usual], list(usual)):
        for length in lengths:
            shape[axis] = length
            with suppress(ValueError):
                yield applied(record, dtype, tuple(shape), row)
