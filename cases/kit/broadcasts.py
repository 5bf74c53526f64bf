"""Each binary op under the patterns of broadcasting, for which libraries keep separate kernels."""

from collections.abc import Iterator
from contextlib import suppress

from conformance import Case, Random, op
from conformance.dtypes import Shape
from conformance.ops import Elementwise, Op

from .applied import usual_dtype
from .chains import DATA, UNUSUAL_DATA, new_growth, side_by_side
from .features import level_of
from .shorthand import standard_if

_WHOLE = (2, 4, 9)
_PARTS = [(2, 1, 9), (1, 4, 1), (2, 1, 1), (1, 1, 1)]
# The record's own options have rows, columns and outer products.
_PATTERNS: dict[str, list[tuple[Shape, Shape]]] = {
    "second-broadcast": [(_WHOLE, shape) for shape in _PARTS],
    "first-broadcast": [(shape, _WHOLE) for shape in _PARTS],
    "both-broadcast": [
        ((1, 5, 1, 8), (1, 1, 2, 8)),
        ((2, 1, 3, 1, 2, 1), (2, 1, 2, 1, 3)),
        ((5,), (1, 1, 1, 1)),
    ],
}


def cases(record: Op) -> Iterator[Case]:
    if not isinstance(record, Elementwise) or record.arity != 2:
        return
    dtype = usual_dtype(record)
    for position, (form, pairs) in enumerate(_PATTERNS.items()):
        for attempt, data in enumerate((*DATA, *UNUSUAL_DATA)):
            growth = new_growth(data, Random(f"{record.name} {form} {attempt}"), dtype)
            shapes = dict.fromkeys(shape for pair in pairs for shape in pair)
            operands = {shape: growth.new(shape, dtype=dtype) for shape in shapes}
            with suppress(ValueError):
                results = (op(record.name, operands[a], operands[b]) for a, b in pairs)
                program = growth.program([growth.telling(side_by_side(*results))])
                level = standard_if(not position or level_of(record) != "full")
                yield program.case(f"{record.family}/{record.name}/{dtype}/{form}", level)
                break
