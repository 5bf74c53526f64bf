"""The rule that a result passes only if plainly wrong answers would have failed.

Those answers are the *decoys*: zeros, and the right answer made 3% too large or too small. Where
nine tenths of the intervals are too wide to say anything, an answer that is wrong just there is
one too, so that a few narrow intervals cannot speak for all.
"""

from collections.abc import Iterator

import numpy as np

from ..graph.dtypes import FORMATS, Array
from ..numerics import rounding
from ..numerics.expected import Expected

_OFF, _OFF_ULPS = 0.03, 4  # the greater of the two
_SAMPLE = 64  # elements, which nearly always settle it
_MOST_TOO_WIDE = 0.9  # of the elements that have a bound


def accepted_decoys(expected: Expected, dtype: str) -> dict[str, Array]:
    """The decoys that no interval refuses, by name. Every array is flat."""
    if expected.is_point and expected.unchecked is None:
        return {}
    accepted = {}
    step = expected.value.size // _SAMPLE | 1
    some = expected.map(lambda array: array[::step])
    refused = [not _accepts(some, decoy) for _, decoy in _decoys(some, dtype)]
    if sum(refused) < (3 if expected.is_float else 1) and not expected.for_output:
        accepted = {name: x for name, x in _decoys(expected, dtype) if _accepts(expected, x)}
    if (wide := expected.too_wide) is not None:
        if expected.is_float:  # an answer that must underflow is held to something
            wide = wide & (expected.high - expected.low > 4 * FORMATS[dtype].smallest_normal)
        bounded = wide[~expected.unchecked_mask]
        if np.count_nonzero(bounded) > _MOST_TOO_WIDE * bounded.size:
            wrong = np.where(expected.value == 0, expected.typical_size, 0)
            accepted["an answer that is mostly wrong"] = np.where(wide, wrong, expected.value)
    return accepted


def _decoys(expected: Expected, dtype: str) -> Iterator[tuple[str, Array]]:
    """Those that differ from the right answer."""
    answer = expected.value
    if expected.is_float:
        answer = rounding.nearest(answer, FORMATS[dtype])
    if answer.any():
        yield "zeros", np.zeros_like(answer)
    if not expected.is_float:
        return
    # Beside the largest number, too large is an overflow, which has rules of its own.
    sizes = np.where(np.abs(answer) < FORMATS[dtype].largest / 2, np.abs(answer), 0)
    if sizes.any():
        off = np.maximum(_OFF * sizes, _OFF_ULPS * rounding.ulp(sizes, FORMATS[dtype]))
        off = np.sign(answer) * np.where(sizes > 0, off, 0)
        for name, decoy in (("too large", answer + off), ("too small", answer - off)):
            yield f"an answer {_OFF:.0%} {name}", rounding.nearest(decoy, FORMATS[dtype])


def _accepts(expected: Expected, values: Array) -> bool:
    inside = (values >= expected.low) & (values <= expected.high)
    if expected.is_float:
        inside |= np.isnan(values) & np.isnan(expected.low)
    return bool(np.all(inside | expected.unchecked_mask))
