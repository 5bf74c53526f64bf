"""Experiments on dot products, whose results show how they were computed.

Each has a few terms that every dtype holds exactly, and that cancel, so that the rounding of the
result hides nothing. For example, 2^k + 1 + ... + 1 - 2^k is the number of ones for as long as the
accumulator holds 2^k + 1. So the first k for which it is not is the accumulator's number of bits.

Bits are significant bits, the implicit one included. A fact that the results do not settle is
left out of the record.
"""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from ..graph.dtypes import FLOAT8, FORMATS
from ..graph.random import Random
from ..results import Arithmetic
from .kernels import DotProducts, NoAnswer, Run, Subject, Terms

_LAST = 63  # the position of an experiment's last term; bfloat16 can count all those before it
_WIDEST = 64  # bits of an accumulator that are looked for
_FLOAT16_RANGE = range(-14, 16)  # of normal exponents
# Terms this far apart meet early in one order or another: sequential, pairwise, in vector lanes,
# or over the channels of one of a 3x3 filter's taps.
_DISTANCES = (1, 2, 4, 8, 9, 16, 32)


def measure(subject: Subject, run: Run) -> Arithmetic | None:
    """None if the backend does not run the op, or gets even a plain dot product wrong."""
    dots, facts = DotProducts(subject, run), Arithmetic(op=subject.op, dtype=subject.dtype)
    with suppress(NoAnswer), np.errstate(all="ignore"):
        if list(dots([{0: (1, 1), 1: (2, 1), _LAST: (-1, 1)}])) != [2]:
            return None
        if (bits := _operand_bits(dots)) == 1:
            return None  # no format is that narrow, so it is a fault and not a precision
        facts["operand_bits"] = bits
        _measure_accumulator(dots, facts)
        facts["flushes_subnormals"] = _flushes(dots)
        if subject.op != "sum":
            facts["fused"] = _is_fused(dots, bits)
        _measure_stability(dots, facts)
    return facts if "operand_bits" in facts else None


def _exponents(dtype: str) -> range:
    """Those of the powers of two that a product may be.

    They start where float16's do, so that the first experiments suit a backend that uses it inside.
    """
    format = FORMATS[dtype]
    if dtype in FLOAT8:  # whose products are formed in a wider type
        return range(
            2 * int(math.log2(format.smallest_normal)), 2 * int(math.log2(format.largest)) + 1
        )
    return range(_FLOAT16_RANGE.start, min(format.max_exponent, _FLOAT16_RANGE.start + _WIDEST) + 1)


def _term(multiple: float, exponent: int) -> tuple[float, float]:
    """Two factors of `multiple * 2^exponent`, as near to each other as can be."""
    return multiple * 2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)


def _first_wrong(dots: DotProducts, experiments: Iterable[Terms]) -> int | None:
    """The number of the first experiment whose result is not exact, counting from 1."""
    experiments = list(experiments)
    exact = (math.fsum(x * y for x, y in terms.values()) for terms in experiments)
    pairs = enumerate(zip(dots(experiments), exact, strict=True), 1)
    return next((number for number, (got, wanted) in pairs if got != wanted), None)


def _operand_bits(dots: DotProducts) -> int:
    """(1 + 2^-k) - 1 is right if k + 1 bits are read. The coarser of the two operands counts."""
    precision = FORMATS[dots.dtype].precision

    def experiments(bits: Iterable[int]) -> list[Terms]:
        factors = (pair for k in bits for pair in ((1 + 2.0**-k, 1), (1, 1 + 2.0**-k)))
        return [{0: pair, 1: (-1, 1)} for pair in factors]

    if _first_wrong(dots, experiments([precision - 1])) is None:
        return precision
    wrong = _first_wrong(dots, experiments(range(1, precision)))
    return precision if wrong is None else (wrong + 1) // 2


def _measure_accumulator(dots: DotProducts, facts: Arithmetic) -> None:
    least, *larger = exponents = _exponents(dots.dtype)
    ones = dict.fromkeys(range(1, _LAST), _term(1, least))
    bits = _first_wrong(dots, ({0: _term(1, e), **ones, _LAST: _term(-1, e)} for e in larger))
    if bits and (bits == 1 or _first_wrong(dots, [ones, {0: _term(1, least + bits)}])):
        return  # the terms are misread, which says nothing of the accumulator
    facts["accumulator_bits"] = bits or len(exponents)
    if bits is None:
        facts["accumulator_wider"] = True
    elif bits + 2 < len(exponents) and (rounding := _rounding(dots, bits, least)):
        facts["rounding"] = rounding
        if rounding == "truncate":
            _measure_block(dots, facts)


def _rounding(dots: DotProducts, bits: int, least: int) -> str | None:
    """Add a quarter and three quarters of an ULP to a large term, and then take that term away."""
    large, ulp = least + bits + 1, 2.0 ** (least + 2)
    experiments = [
        {
            0: _term(1.5 * sign, large),
            position: _term(sign * multiple, exponent),
            _LAST: _term(-1.5 * sign, large),
        }
        for position in _DISTANCES
        for sign in (1, -1)
        for multiple, exponent in ((1, least), (1.5, least + 1))
    ]
    outcomes = {tuple(row) for row in np.reshape(list(dots(experiments)), (-1, 4)) / ulp}
    return (
        "nearest" if (0, 1, 0, -1) in outcomes else "truncate" if (0, 0, 0, 0) in outcomes else None
    )


def _measure_block(dots: DotProducts, facts: Arithmetic) -> None:
    """A matrix unit aligns a block of products to the largest before it adds any.

    So two large terms that cancel at once still wipe out a small one, if it is in their block.
    """
    least, *larger = _exponents(dots.dtype)

    def beside_cancelling(exponent: int, position: int) -> Terms:
        return {0: _term(1, exponent), 1: _term(-1, exponent), position: _term(1, least)}

    if not (bits := _first_wrong(dots, (beside_cancelling(e, 2) for e in larger))):
        return
    results = dots(beside_cancelling(least + bits, position) for position in range(2, _LAST + 1))
    survives = [False, False, *(result != 0 for result in results)]
    if any(survives) and survives == sorted(survives):
        facts["block"], facts["block_bits"] = survives.index(True), bits


def _flushes(dots: DotProducts) -> bool:
    normal = FORMATS[dots.dtype].smallest_normal
    subnormal_operand: Terms = {0: (normal / 2, 1), 1: (normal, 1)}
    subnormal_result: Terms = {0: (1.5 * normal, 1), 1: (-normal, 1)}
    return _first_wrong(dots, [subnormal_operand, subnormal_result]) is not None


def _is_fused(dots: DotProducts, operand_bits: int) -> bool:
    """Whether a product is added without being rounded to its operands' precision first."""
    step = 2.0 ** -((operand_bits + 1) // 2)
    square, rounded = (1 + step, 1 + step), (-1 - 2 * step, 1)
    pairs = [pair for distance in _DISTANCES for pair in ((0, distance), (distance, 0))]
    return step * step in dots({here: rounded, there: square} for here, there in pairs)


def _measure_stability(dots: DotProducts, facts: Arithmetic) -> None:
    """On terms that cancel in pairs, the result is all rounding error, and so shows the order."""
    random, shape = Random("probes"), (dots.count, dots.length // 2)
    x, y = (random.uniform(-2, 2, shape) * 2.0 ** random.integers(-5, 5, shape) for _ in range(2))
    order = random.permutation(dots.length)
    x, y = np.hstack([x, -x])[:, order], np.hstack([y, y])[:, order]
    first, *later = (dots.table(x, y) for _ in range(3))
    facts["repeatable"] = all(first.tobytes() == each.tobytes() for each in later)
    if facts["repeatable"]:
        step = dots.smallest_batch
        items = [slice(start, start + step) for start in range(0, 4 * step, step)]
        facts["batch_invariant"] = all(
            dots.table(x[rows], y[rows] if dots.op == "sum" else y).tobytes()
            == first[rows].tobytes()
            for rows in items
        )
