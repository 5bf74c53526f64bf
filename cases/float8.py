"""The 8-bit floats: casts on every pattern and tie, and products into a wider accumulator."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from conformance import Case, Level, Random, op
from conformance.dtypes import FLOAT8, FLOATS, FORMATS, Array, bits

from . import floats
from .building import Values, standard_if
from .operands import Operands, exact, one_of

_LENGTH = 1_024


def cases() -> Iterator[Case]:
    for narrow in FLOAT8:
        for wide in FLOATS:
            level = standard_if(wide == "float32" or (wide, narrow) == ("float16", FLOAT8[0]))
            yield from _cast(narrow, wide, {"exhaustive": floats.exhaustive}, level)
            yield from _cast(wide, narrow, _narrowing(narrow), level)
        for source, target in ((narrow, "uint8"), ("uint8", narrow)):
            given = Operands(source)
            output = op("bitcast", given.new((256,)), dtype=target)
            classes = {"exhaustive": floats.exhaustive}
            level = standard_if(narrow in (FLOAT8[0], FLOAT8[-1]))
            yield from given.cases(f"cast/bitcast_to_{target}", "", output, classes, level)
        yield from _product(narrow, "5x19x7", standard_if(narrow in FLOAT8[:2]))
        yield from _product(narrow, "32x64x32", standard_if(narrow == FLOAT8[0]))


def _cast(source: str, target: str, classes: dict[str, Values], level: Level) -> Iterator[Case]:
    given = Operands(source)
    output = op("cast", given.new((_LENGTH,)), dtype=target)
    return given.cases(f"cast/to_{target}", "", output, classes, level)


def _magnitudes(narrow: str) -> Array:
    """Every finite value from zero up."""
    values = np.arange(128, dtype=np.uint8).view(narrow).astype(np.float64)
    return values[np.isfinite(values)]


def _around(points: Array, steps: list[int], random: Random, dtype: str, count: int) -> Array:
    """Each point in both signs, moved by each number of the dtype's steps."""
    patterns = bits(floats.rounded(np.concatenate([points, -points]), dtype))
    moved = [patterns + np.array(step).astype(patterns.dtype) for step in steps]
    return floats.shuffled(random, np.concatenate(moved), count).view(dtype)


def _narrowing(narrow: str) -> dict[str, Values]:
    values, format = _magnitudes(narrow), FORMATS[narrow]
    ties = (values[1:] + values[:-1]) / 2
    beyond = format.largest + (values[-1] - values[-2]) * np.array([0.25, 0.5, 0.75])
    beyond = np.append(beyond, [65_000, 2 * format.largest if format.largest < 1e4 else 64_000])
    is_normal = values >= format.smallest_normal
    # At a tie either neighbour is half a step away, so only these show a cast that truncates.
    quarters = np.append((values[:-1] + ties) / 2, (ties + values[1:]) / 2)
    return {
        "exact": partial(_around, np.append(values[is_normal], 0), [0]),
        "ordinary": partial(_around, quarters[quarters > format.smallest_normal], [0]),
        "ties": partial(_around, ties[is_normal[:-1]], [-1, 0, 1]),
        "subnormal": partial(_around, np.append(ties[~is_normal[:-1]], values[1:4]), [-1, 0, 1]),
        "overflow": partial(_around, beyond, [-1, 0, 1]),
        "special": one_of(0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan),
    }


def _normal(random: Random, dtype: str, count: int) -> Array:
    return floats.signed(random, floats.between(random, "float32", count, 0.125, 16)).astype(dtype)


def _product(narrow: str, form: str, level: Level) -> Iterator[Case]:
    given, (rows, terms, columns) = Operands(narrow), map(int, form.split("x"))
    x, y = given.new((rows, terms)), given.new((terms, columns))
    largest = FORMATS[narrow].largest
    classes = {"exact": exact, "ordinary": _normal, "largest": one_of(largest, -largest, 1)}
    output = op("matmul_wide", x, y, dtype="float32")
    return given.cases("matmul/matmul_wide", f"{form}-to_float32", output, classes, level)
