"""What a draft needs to know of a failure: the op, the likely habits, and the limits."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import NotRequired, TypedDict

import numpy as np

from ..graph.dtypes import FORMATS, Array
from ..graph.graph import Graph
from ..graph.node import walk
from ..ops.queries import computes, operand_dtype
from ..oracle.findings import SYMPTOMS, Finding, Mismatches
from ..support.messages import stable_text
from .effect import MEASURABLE, Range
from .entry import Deviation
from .habits import find_habits
from .selector import Scope

_GAP = 16  # wrong inputs more than this factor apart get ranges of their own
_RANGES_PER_SIGN = 3
_NEAR = 16  # between two integers


class Extent(TypedDict):
    """How far one symptom goes in one output."""

    symptom: str
    share: float
    input_range: list[list[str]]  # as text, because JSON has no NaN or infinity
    max_ulp: NotRequired[float]
    max_abs: NotRequired[float]


class Site(TypedDict):
    """An op on a dtype."""

    op: str
    dtype: str  # of its operands
    result_dtype: str


class Measurement(TypedDict):
    """It is small and can travel as JSON."""

    check: str
    message: str
    sites: list[Site]  # the ops that lead to the finding, without those that only move data
    features: list[str]
    habits: list[str]  # by their titles
    extents: list[Extent]  # of what the habits leave


def measure(
    finding: Finding,
    case_id: str = "",
    entries: Sequence[Deviation] = (),
    graph: Graph | None = None,
) -> Measurement:
    """Summarise a finding, leaving out the elements that the case's deviations excuse already."""
    wrong = finding.mismatches
    scope = Scope.of(wrong) if wrong else Scope(graph) if graph else None
    nodes = list(filter(computes, walk(scope.roots))) if scope else []
    nodes = nodes or [node for node in (scope.roots if scope else ()) if not node.is_leaf]
    habits, left = find_habits(finding, case_id, entries)
    return {
        "check": finding.check,
        "message": stable_text(finding.message),
        "sites": [Site(op=x.op, dtype=operand_dtype(x), result_dtype=x.dtype) for x in nodes],
        "features": sorted(scope.graph.features - {"outputs"}) if scope else [],
        "habits": habits,
        "extents": list(_extents(wrong, left)) if wrong else [],
    }


def _extents(wrong: Mismatches, left: Array) -> Iterator[Extent]:
    for index, symptom in enumerate(SYMPTOMS):
        chosen = left & (wrong.symptom == index)
        if not chosen.any():
            continue
        ranges = _input_ranges([operand[chosen] for operand in wrong.operands])
        extent: Extent = {
            "symptom": symptom,
            "share": int(chosen.sum()) / wrong.compared,
            "input_range": [[repr(low), repr(high)] for low, high in ranges],
        }
        ulp, absolute = wrong.ulp[chosen], wrong.absolute[chosen]
        # An integer that is far off is simply wrong, and a ceiling would only look like a limit.
        if symptom in MEASURABLE and (wrong.node.dtype in FORMATS or ulp.max() <= _NEAR):
            # Limit the error in the unit in which it varies least, since that ceiling hides least.
            ulp_spread, absolute_spread = _spread(ulp), _spread(absolute)
            prefer_absolute = symptom == "flushed" or np.array_equal(ulp, absolute)
            if absolute_spread < math.inf and (prefer_absolute or absolute_spread + 1 < ulp_spread):
                extent["max_abs"] = float(absolute.max())
            elif ulp_spread < math.inf:
                extent["max_ulp"] = float(ulp.max())
        yield extent


def _spread(errors: Array) -> float:
    """log2 of the worst error over a typical one; infinite if there can be no ceiling."""
    if not 0 < errors.min() <= errors.max() < 1e308:
        return math.inf
    return math.log2(errors.max()) - math.log2(np.quantile(errors, 0.5, method="lower"))


def _input_ranges(operands: Sequence[Array]) -> list[Range]:
    """A few ranges that hold at least one operand of every element."""
    if not operands:
        return []
    ranges: list[Range] = []
    stacked = np.stack(operands)
    # A special value in any position is the likeliest trigger, and the narrowest range.
    for special in (math.nan, -math.inf, math.inf, 0.0):
        has_it = (np.isnan(stacked) if math.isnan(special) else stacked == special).any(axis=0)
        if has_it.any():
            ranges.append((special, special))
            stacked = stacked[:, ~has_it]
    if stacked.size:
        # The trigger may be one operand, or whichever of them is the smallest or the largest.
        by_size = np.take_along_axis(stacked, np.argsort(abs(stacked), axis=0), axis=0)
        choices = [*stacked, by_size[0], by_size[-1]] if len(stacked) > 1 else stacked
        ranges += min(map(_clusters, choices), key=_binades)
    return ranges


def _clusters(values: Array) -> list[Range]:
    """Ranges around finite, non-zero values, split where they leave the widest gaps."""
    ranges = []
    for sign in (-1.0, 1.0):
        sizes = np.unique(abs(values[np.sign(values) == sign]))
        if not sizes.size:
            continue
        gaps = np.diff(np.log2(sizes))
        widest = np.argsort(gaps)[1 - _RANGES_PER_SIGN :]
        cuts = sorted(int(index) + 1 for index in widest if gaps[index] > math.log2(_GAP))
        for cluster in np.split(sizes, cuts):
            low, high = sorted((sign * float(cluster[0]), sign * float(cluster[-1])))
            if low < high:
                low, high = rounded(low, 3, ROUND_FLOOR), rounded(high, 3, ROUND_CEILING)
            ranges.append((low, high))
    return ranges


def _binades(ranges: Iterable[Range]) -> float:
    return sum(abs(math.log2(abs(high)) - math.log2(abs(low))) for low, high in ranges)


def rounded(value: float, digits: int, direction: str) -> float:
    rounded = float(Context(prec=digits, rounding=direction).plus(Decimal(repr(value))))
    return rounded if math.isfinite(rounded) else value
