"""Masks that are computed from positions, as causal, banded and ragged ones are.

A compiler knows the range of a position. So it may move a mask into a load's address, shorten a
loop to where the mask holds, or replace a masked sum with a count. Each group of masks meets each
use, and a graph stacks all the masks of its group.
"""

from collections.abc import Callable, Iterator
from itertools import product

from conformance import Case, Level, Node, constant, op
from conformance.generator.builder import Builder
from conformance.generator.values import exact, whole

from ..kit.shorthand import fused, reshape, spread, total
from ..kit.terms import Term

_ROWS, _COLUMNS = 23, 7


def _equal(x: Term, y: Term | float) -> Term:
    return x.apply("equal", y)


def _both(x: Term, y: Term) -> Term:
    return x.apply("logical_and", y)


def _bands(i: Term, j: Term, n: Term, x: Term) -> list[Term]:
    """Of the row `i` and the column `j` alone."""
    ordered = [j < i, j >= i, j + i < 6, j * 2 < i + 3, -j < -i, j + i < j * 2, j * 3 < j + i + 4]
    nested = [_both(j > 1, j // 2 < 2), _both(j < 4, j % 4 < 3), _both(j >= 3, j // 3 > 0)]
    return [
        *ordered,
        *nested,
        _both(j >= i, j < i + 3),
        _both(j > 1, j < 3),
        _both(j < 5, j < i + 2),
    ]


def _patterns(i: Term, j: Term, n: Term, x: Term) -> list[Term]:
    """Conditions that are no simple bound, though they look like one."""
    real = j.to("float32")
    blocks = [_equal(j // 2, i // 2), _equal(j % 3, 1), (j + i) % 4 < 2, (j - 3) // 2 < 0]
    unequal = [j.apply("not_equal", i), (j < 4).apply("not_equal", i < 2)]
    fractional = [real < 2.5, ~(real < 2.5), _both(real < 2.5, real > 1.5)]
    fractional += [_both(~(real * 0.5 < 1.25), real * 0.5 < 1.75), _both(~(real < -0.5), real < 3)]
    return [*blocks, *unequal, _equal(j + 1, i), *fractional]


def _lengths(i: Term, j: Term, n: Term, x: Term) -> list[Term]:
    """Each row's `n` is data, and may be negative or past the end. `x` differs at each position."""
    few = n % 4
    moved = [j + few, j + x, j + j, j * few, j * (few + 1), j * x]
    limits = [j > n % _COLUMNS, j < n % (_COLUMNS + 1), _both(j >= few, j < n), j + n < j * 2]
    return [j < n, j >= n, *(each < n for each in moved), *limits]


def _picks(i: Term, j: Term, n: Term, x: Term) -> list[Term]:
    """At most one position of each row, which may be known to exist."""
    indices = [n, n % _COLUMNS, n % (_COLUMNS + 1), n % _COLUMNS - 1]
    moved = [j + 2, j * 2, j // 2, j + x]
    return [*(_equal(j, each) for each in indices), *(_equal(each, n) for each in moved)]


def _selected(mask: Node, first: Node | int, second: Node | int) -> Node:
    branches = (
        each if isinstance(each, Node) else constant(each, "int32") for each in (first, second)
    )
    return op("where", mask, *branches)


# Of a mask, a tensor of its shape, and a value for each row.
_USES: dict[str, Callable[[Node, Node, Node], Node]] = {
    "kept": lambda mask, x, n: _selected(mask, op("roll", x, shift=2, axis=1), 0),
    "cleared": lambda mask, x, n: _selected(mask, 0, op("add", x, n)),
    "counted": lambda mask, x, n: total(_selected(mask, n, 0), 1),
    "summed": lambda mask, x, n: total(_selected(mask, x, 0), 1),
    "filled": lambda mask, x, n: _selected(mask, -9, _selected(op("logical_not", mask), x, 0)),
}


def cases() -> Iterator[Case]:
    groups = product((_bands, _patterns, _lengths, _picks), _USES.items())
    for number, (masks, (name, use)) in enumerate(groups):
        builder = Builder("int32")
        x, n = builder.new((_ROWS, _COLUMNS)), builder.new((_ROWS, 1), whole(-3, _COLUMNS + 3))
        i = reshape(op("arange", stop=_ROWS, dtype="int32"), _ROWS, 1)
        j = op("arange", stop=_COLUMNS, dtype="int32")
        terms = map(Term, (i, j, n, x))
        results = [use(spread(mask.node, *x.shape), x, n) for mask in masks(*terms)]
        # The last result reads both inputs, which some masks and uses do not.
        output = op("stack", *results, use(op("less", x, n), x, n))
        level: Level = "standard" if number % (len(_USES) + 1) else "quick"
        form = f"{masks.__name__.strip('_')}-{name}"
        yield from fused(builder, output, {"exact": exact}, form, level, "masks")
