"""The rule that a result passes only if two plainly wrong answers would have failed.

Those *decoys* are zeros, and the right answer made 3% too large or too small.
"""

from collections.abc import Iterator

import numpy as np

from ..graph.dtypes import FORMATS, Array
from ..numerics import rounding
from ..numerics.expected import Expected

_OFF, _OFF_ULPS = 0.03, 4  # the greater of the two
_SAMPLE = 64  # elements, which nearly always settle it


def accepted_decoys(expected: Expected, dtype: str) -> dict[str, Array]:
    """The decoys that no interval refuses, by name. Every array is flat."""
    if expected.for_output or (expected.is_point and expected.unchecked is None):
        return {}
    step = expected.value.size // _SAMPLE | 1
    some = expected.map(lambda array: array[::step])
    refused = {name for name, decoy in _decoys(some, dtype) if not _accepts(some, decoy)}
    if len(refused) == (3 if expected.is_float else 1):
        return {}
    return {name: x for name, x in _decoys(expected, dtype) if _accepts(expected, x)}


def _decoys(expected: Expected, dtype: str) -> Iterator[tuple[str, Array]]:
    """Those that differ from the right answer."""
    answer = expected.value
    if expected.is_float:
        answer = rounding.nearest(answer, FORMATS[dtype])
    if answer.any():
        yield "zeros", np.zeros_like(answer)
    if expected.is_float and (sizes := np.abs(rounding.finite_or_zero(answer))).any():
        off = np.maximum(_OFF * sizes, _OFF_ULPS * rounding.ulp(sizes, FORMATS[dtype]))
        off = np.sign(answer) * np.where(sizes > 0, off, 0)
        for name, decoy in (("too large", answer + off), ("too small", answer - off)):
            yield f"an answer {_OFF:.0%} {name}", rounding.nearest(decoy, FORMATS[dtype])


def _accepts(expected: Expected, values: Array) -> bool:
    inside = (values >= expected.low) & (values <= expected.high)
    if expected.is_float:
        inside |= np.isnan(values) & np.isnan(expected.low)
    return bool(np.all(inside if expected.unchecked is None else inside | expected.unchecked))
