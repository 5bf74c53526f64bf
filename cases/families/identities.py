"""Expressions that a compiler simplifies, each beside near misses that it must leave alone.

They use one value more than once, or need three ops or more, so no pair of ops reaches them. A
graph stacks all the expressions of one group.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from conformance import Case, Level, op
from conformance.generator import floats, integers
from conformance.generator.builder import Builder
from conformance.generator.values import Values, exact

from ..kit.shorthand import fused
from ..kit.terms import Term


def _like_terms(x: Term, y: Term) -> list[Term]:
    return [
        *(x * 3 + x * -5, (y + x * 3) + x * 5, x + x * 4, (y + x) + x * 2, (y + x * 2) + x),
        *((y + x) + x, -(x + 3), -(x + y), (x + 3) + y, (x * 3) * y, (x + 3) * -2, (x - y) - x),
    ]


def _quotients(x: Term, y: Term) -> list[Term]:
    """The sum of a remainder and the multiple below it is the dividend, if the divisors agree."""
    return [
        *(x % 5 + (x // 5) * 5, x % 5 + (x // 5) * 4, x % 3 + ((x // 3) % 4) * 3, (x % y) % y),
        *((x * 6 + y) // 3, (x * 6 + y) % 3, (x * 6 + y) % 4, (x * 4) // 8, (x % 12) // 4, y // y),
        *((x // 3 + 2) // 4, (x // 3 + 2) // -4, (x // -3 + 2) // 4, (x + 9) // 4, (x + 9) % -4),
        *(x % y + (x // y) * y, x % 5 + (x // y) * 5, x % y + (x // 5) * 5),
    ]


def _bits(x: Term, y: Term) -> list[Term]:
    """A mask can go only if it clears no bit that survives the shift."""
    masks = [(x & -4) >> 2, (x & -8) >> 2, (x & -4) >> 3, (x & 12) >> 2]
    divided = [(x & -4) // 4, (x & -8) // 4, (x & -4) // 8, (x & -2) // 3, (x & -3) // 3]
    return [*masks, *divided, (x ^ y) ^ y, (x ^ y) ^ x, (x & y) | x, (x | 5) & 3, (x >> 2) << 2]


def _words(x: Term, y: Term) -> list[Term]:
    """Two words packed into one, and taken out again."""
    high, low = (each.to("uint32", "bitcast").to("uint64") for each in (x, y))
    packed = [(high << shift) | low for shift in (32, 31)]
    parts = [part for each in packed for part in (each, each >> 32, each >> 31)]
    return [part.to("uint32").to("uint64") for part in parts] + [packed[0] >> 32]


def _pick(like: Term, condition: Term, first: Term | float, second: Term | float) -> Term:
    return condition.apply("where", *(Term(like.operand(each)) for each in (first, second)))


def _selections(x: Term, y: Term) -> list[Term]:
    pick = partial(_pick, x)
    a, b = x < y, x > 1
    nested = [pick(a, pick(b, x, y), y), pick(a, pick(b, x, y), x), pick(a, x, pick(b, x, y))]
    nested += [pick(a, pick(a, x, 7), y), pick(~a, x, y), pick(a, x, x)]
    summed = [pick(a, x, 0) + pick(a, 0, y), pick(a, x, 0) + pick(b, 0, y)]
    summed += [pick(a, 2, x) * pick(a, 3, y), (y + pick(a, 2, x)) + pick(a, 3, y)]
    limits = [pick(x > 2, x, 2), pick(x > 2, x, 3), pick(x < 2, 2, x), pick(x < 2, 1, x)]
    return [*nested, *summed, *limits]


def _comparisons(x: Term, y: Term) -> list[Term]:
    def both(first: Term, second: Term) -> Term:
        return first.apply("logical_and", second)

    negated = [~(x > 2), ~(x < 2), -x < 2, -x < -y, -x < y * 3, x * -3 < 4, x * 3 < 4, x + 2 < 1]
    between = [both(x > 1, x < 3), both(x > 1, x < 4), both(x < y, ~(x < y)), both(x < 3, x < 1)]
    counted = [(x < y).to(x.node.dtype).apply("not_equal", value) for value in (0, 1, 2)]
    toggled = [~(x < y).apply("logical_xor", value) for value in (True, False)]
    return [*negated, *between, *counted, *toggled, (x < y).apply("logical_or", ~(x < y))]


def _float_ranges(x: Term, y: Term) -> list[Term]:
    """Floats that take one of two values. A range from one to the other leaves out a NaN."""
    pairs = [(math.nan, 2), (2, math.nan), (math.inf, 2), (2, 3)]
    chosen = [_pick(x, x < y, *pair) for pair in pairs]
    chosen.append((x < y).to(x.node.dtype) * math.inf)
    return [flag for each in chosen for flag in (each < 5, each > 1, each.apply("not_equal", 2))]


def _fractions(x: Term, y: Term) -> list[Term]:
    def inverse(term: Term) -> Term:
        return term.apply("reciprocal")

    share = inverse(x + 1)
    powers = [inverse(x * x), inverse(x * x * x), inverse(x * 3), (x / y) / (y + 2)]
    return [*powers, x * share, x * (share * y), x * (share + y), x * inverse(x + 2)]


def _towers(x: Term, y: Term) -> list[Term]:
    """A rule for constant exponents may meet the constants inside another power's formula."""
    return [x.apply("power", y.apply("power", x / 4)), x.apply("power", y).apply("power", x / 4)]


def _known(x: Term, y: Term) -> list[Term]:
    """Operands that are constants once an integer has been masked away, so that all of it folds."""
    seven, three = (x & 0) - 7, (y & 0) + 3
    integer = "add subtract multiply floor_divide remainder fmod maximum minimum right_shift"
    results = [seven.apply(name, three) for name in integer.split()]
    results += [three.apply(name, seven) for name in ("floor_divide", "remainder", "bitwise_xor")]
    real = seven.to("float32") / 2
    rounded = [real, *(real.apply(name) for name in ("floor", "ceil", "trunc", "rint", "sign"))]
    results += [each.to(x.node.dtype) for each in rounded]
    results += [seven.to(dtype).to(x.node.dtype) for dtype in ("uint8", "int8", "bool")]
    return [each + x for each in (*results, real.to("int32", "bitcast").to(x.node.dtype))]


_SMALL: dict[str, Values] = {"exact": exact}
_ANY: dict[str, Values] = {"exact": exact, "ordinary": partial(integers.between, low=1, high=99)}
_POSITIVE: dict[str, Values] = {"ordinary": partial(floats.uniform, low=0.5, high=4)}
_Expressions = Callable[[Term, Term], list[Term]]
# The first dtype of a group is at the quick level.
_GROUPS: dict[str, tuple[_Expressions, Sequence[str], dict[str, Values]]] = {
    "like_terms": (_like_terms, ("int32", "int64", "float32"), _SMALL),
    "quotients": (_quotients, ("int32", "int64"), _ANY),
    "bits": (_bits, ("int32", "int8", "int64"), _ANY),
    "words": (_words, ("int32",), {"wide": integers.anything}),
    "selections": (_selections, ("int32", "float32", "float16"), _SMALL),
    "comparisons": (_comparisons, ("int32", "int8", "float32"), _SMALL),
    "float_ranges": (_float_ranges, ("float32",), _SMALL),
    "fractions": (_fractions, ("float32", "float64"), _POSITIVE),
    "towers": (_towers, ("float32",), _POSITIVE),
    "known": (_known, ("int32", "int64"), _SMALL),
}


def cases() -> Iterator[Case]:
    for name, (expressions, dtypes, classes) in _GROUPS.items():
        for dtype in dtypes:
            builder = Builder(dtype)
            x, y = (Term(builder.new((127,))) for _ in range(2))
            output = op("stack", *(term.node for term in expressions(x, y)))
            level: Level = "quick" if dtype == dtypes[0] else "full"
            yield from fused(builder, output, classes, "identities", level, name)
