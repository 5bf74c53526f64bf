"""What a draft needs to know of a failure: the op, the likely behaviour, and the limits."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import NotRequired, TypedDict

import numpy as np

from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..graph.node import Node
from ..oracle.findings import SYMPTOMS, Finding, Mismatches
from . import behaviours, inheritance
from .entry import MEASURABLE, Deviation, Range
from .excusing import account
from .expressions import operand_dtype
from .selection import Selector, only_moves_data, stands_alone

_GAP = 16  # wrong inputs more than this factor apart get ranges of their own
_RANGES_PER_SIGN = 3
# Addresses, paths and process ids differ from run to run.
_VOLATILE = re.compile(r"0x[0-9a-f]{6,}|\S*[/\\]\S+[/\\]\S*|\b\d{5,}\b", re.IGNORECASE)

_FLOATS, _INTEGERS = ("*float*",), ("*int*",)
# Habits that many backends have, each of which is tried on every failure.
_SUSPECTS = [
    Deviation("", dtypes=_FLOATS, behaviour=behaviours.FLUSHES),
    Deviation("", ops=("*max*", "*min*"), dtypes=_FLOATS, behaviour=behaviours.SKIPS_NAN),
    Deviation("", dtypes=_INTEGERS, behaviour=behaviours.DOES_NOT_WRAP),
    Deviation("", ops=("cast",), behaviour=behaviours.DOES_NOT_ROUND),
    Deviation("", ops=("cast",), result_dtypes=_FLOATS, becomes="float32(x)"),
    Deviation("", pattern=("op(x)",), dtypes=_INTEGERS, becomes="op(float64(x))"),
    Deviation("", pattern=("op(x, y)",), dtypes=_INTEGERS, becomes="op(float64(x), float64(y))"),
    Deviation("", ops=("divide",), becomes="x * reciprocal(y)"),
]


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


class Habit(TypedDict):
    """A behaviour or formula that accounts for some wrong values, and where it showed."""

    keys: dict[str, str]
    sites: list[Site]


class Measurement(TypedDict):
    """It is small and can travel as JSON."""

    check: str
    message: str
    sites: list[Site]  # the graph's ops, without those that only move data for another
    alone: bool  # whether the finding is about the only site
    habits: list[Habit]
    extents: list[Extent]  # of what the habits leave


def measure(
    finding: Finding,
    case_id: str = "",
    deviations: Iterable[Deviation] = (),
    graph: Graph | None = None,
) -> Measurement:
    """Summarise a finding, leaving out the elements that the case's deviations excuse already."""
    wrong = finding.mismatches
    graph = graph or (wrong.graph if wrong else None)
    measurement: Measurement = {
        "check": finding.check,
        "message": _stable_text(finding.message),
        "sites": [],
        "alone": False,
        "habits": [],
        "extents": [],
    }
    if graph:
        nodes = [node for node in graph.nodes if not (node.is_leaf or only_moves_data(node))]
        nodes = nodes or [node for node in graph.results if not node.is_leaf]
        measurement["sites"] = _sites(nodes)
        measurement["alone"] = nodes == list(graph.results) and stands_alone(nodes[0])
        measurement["alone"] &= len(nodes) == 1 and not graph.features
    if wrong is not None:
        left = account(finding, case_id, deviations).left
        assert left is not None
        for suspect in _SUSPECTS:
            nodes, explained = _try(suspect, wrong, left)
            if explained.any():
                keys = {"behaviour": suspect.behaviour, "becomes": suspect.becomes}
                keys = {key: value for key, value in keys.items() if value}
                measurement["habits"].append({"keys": keys, "sites": _sites(nodes)})
                left = left & ~explained
        measurement["extents"] = list(_extents(wrong, left))
    return measurement


def _sites(nodes: Iterable[Node]) -> list[Site]:
    found = dict.fromkeys((node.op, operand_dtype(node), node.dtype) for node in nodes)
    return [{"op": name, "dtype": dtype, "result_dtype": to} for name, dtype, to in found]


def _try(suspect: Deviation, wrong: Mismatches, left: Array) -> tuple[list[Node], Array]:
    """Where the suspect takes effect, and the elements that it explains.

    It may get a few right by chance, so it must explain all that are wrong in the same way.
    """
    explained = np.zeros_like(left)
    nodes: list[Node] = []
    if left.any() and wrong.graph and Selector(wrong.graph).selects_any(suspect):
        telling = np.zeros_like(left)
        for judgement in inheritance.judgements(wrong, left, [suspect]):
            if (judgement.right & left & ~explained).any():
                nodes += judgement.nodes
            explained |= judgement.right
            telling |= judgement.right & ~judgement.unseen
            if explained[left].all():
                break
        whole = np.isin(wrong.symptom, wrong.symptom[left & ~explained], invert=True)
        explained &= left & whole & (telling & left & whole).any()
    return nodes, explained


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
        if symptom in MEASURABLE:
            _add_ceiling(extent, wrong.ulp[chosen], wrong.absolute[chosen])
        yield extent


def _stable_text(message: str) -> str:
    """A piece of the message's first line that should be the same next time."""
    first_line = message.strip().partition("\n")[0]
    pieces = [piece.strip() for piece in _VOLATILE.split(first_line)]
    # The beginning usually names the exception or signal.
    return (pieces[0] if len(pieces[0]) >= 20 else max(pieces, key=len) or first_line)[:100]


def _add_ceiling(extent: Extent, ulp: Array, absolute: Array) -> None:
    """Limit the error in the unit in which it varies least, since that ceiling hides least."""
    ulp_spread, absolute_spread = _spread(ulp), _spread(absolute)
    prefer_absolute = extent["symptom"] == "flushed" or np.array_equal(ulp, absolute)
    if absolute_spread < math.inf and (prefer_absolute or absolute_spread + 1 < ulp_spread):
        extent["max_abs"] = float(absolute.max())
    elif ulp_spread < math.inf:
        extent["max_ulp"] = float(ulp.max())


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
