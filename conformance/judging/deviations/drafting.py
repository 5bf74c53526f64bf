"""Drafting entries from a run's failures: measured limits, and a reason left to be written."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import NotRequired, TypedDict

import numpy as np

from ...model.dtypes import Array
from ...support import globs
from ..findings import SYMPTOMS, Finding
from .entry import MEASURABLE, Deviation, Range, apply_limits, candidates
from .loading import FORMAT

_HEADROOM = 1.05
_GAP = 16  # wrong inputs more than this factor apart get ranges of their own
_RANGES_PER_SIGN = 3
_ALIKE = 2  # variants whose limits are within this factor share an entry
# Addresses, paths and process ids differ from run to run.
_VOLATILE = re.compile(r"0x[0-9a-f]{6,}|\S*[/\\]\S+[/\\]\S*|\b\d{5,}\b", re.IGNORECASE)


class Extent(TypedDict):
    """How far one symptom goes in one output."""

    symptom: str
    share: float
    input_range: list[list[str]]  # as text, because JSON has no NaN or infinity
    max_ulp: NotRequired[float]
    max_abs: NotRequired[float]


class Measurement(TypedDict):
    """What a draft needs to know of a finding. It is small and can travel as JSON."""

    check: str
    message: str
    extents: list[Extent]


def measure(
    finding: Finding, case_id: str = "", deviations: Iterable[Deviation] = ()
) -> Measurement:
    """Summarise a finding, leaving out the elements that the case's deviations excuse already."""
    extents = []
    if (wrong := finding.mismatches) is not None:
        _, left = apply_limits(wrong, candidates(finding, case_id, deviations))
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
            extents.append(extent)
    return {"check": finding.check, "message": _stable_text(finding.message), "extents": extents}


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
                low, high = _rounded(low, 3, ROUND_FLOOR), _rounded(high, 3, ROUND_CEILING)
            ranges.append((low, high))
    return ranges


def _binades(ranges: Iterable[Range]) -> float:
    return sum(abs(math.log2(abs(high)) - math.log2(abs(low))) for low, high in ranges)


def _rounded(value: float, digits: int, direction: str) -> float:
    rounded = float(Context(prec=digits, rounding=direction).plus(Decimal(repr(value))))
    return rounded if math.isfinite(rounded) else value


@dataclass(frozen=True)
class _Kind:
    """What the failures that share an entry have in common."""

    stem: str  # family/op/dtype
    check: str
    message: str = ""
    symptom: str = ""
    unit: str = ""  # max_ulp or max_abs
    has_ranges: bool = False


@dataclass(frozen=True)
class _Failure:
    variant: str
    ceiling: float = 0.0
    share: float = 0.0
    ranges: tuple[Range, ...] = ()


def draft(failures: Iterable[tuple[str, str, Measurement]]) -> str:
    """A deviations file for these (backend name, case id, measurement), with empty reasons."""
    groups: defaultdict[tuple[_Kind, str], list[_Failure]] = defaultdict(list)
    notes = set()
    for backend, case_id, measurement in failures:
        stem, _, variant = case_id.rpartition("/")
        kind = _Kind(stem, measurement["check"])
        if kind.check != "value":
            # A timeout's message gives the limit, which is the caller's choice.
            message = "" if kind.check == "timeout" else measurement["message"]
            groups[replace(kind, message=message), backend].append(_Failure(variant))
        elif not measurement["extents"]:
            notes.add(f"# No limit can cover {case_id} on {_toml(backend)}: nothing was measured.")
        for extent in measurement["extents"]:
            unit = "max_ulp" if "max_ulp" in extent else "max_abs" if "max_abs" in extent else ""
            ranges = tuple((float(low), float(high)) for low, high in extent["input_range"])
            ceiling = extent.get("max_ulp", extent.get("max_abs", 0.0))
            sized = replace(kind, symptom=extent["symptom"], unit=unit, has_ranges=bool(ranges))
            groups[sized, backend].append(_Failure(variant, ceiling, extent["share"], ranges))

    backends_of: defaultdict[str, list[str]] = defaultdict(list)
    for (kind, backend), group in sorted(groups.items(), key=repr):
        for alike in _alike(group):
            backends_of[_entry(kind, alike)].append(globs.literal(backend))
    header = (
        "# A draft. Each entry needs a reason before it is accepted: find the cause, and keep the\n"
        "# entry only if the fault has to stay.\n"
        f"format = {FORMAT}"
    )
    entries = [
        f'[[deviation]]\nbackends = {_toml(backends)}\n{entry}\nreason = ""'
        for entry, backends in backends_of.items()
    ]
    return "\n\n".join([header, *entries, *sorted(notes)]) + "\n"


def _alike(group: Iterable[_Failure]) -> Iterator[list[_Failure]]:
    """Split failures so that no variant is given a limit far above what it needs."""
    left = sorted(group, key=lambda f: (-f.ceiling, -f.share, f.variant))
    while left:
        first = left[0]
        alike: list[_Failure] = []
        rest: list[_Failure] = []
        for failure in left:
            near = _ALIKE * failure.ceiling >= first.ceiling
            near &= failure.share / _ALIKE <= first.share <= failure.share * _ALIKE
            (alike if near else rest).append(failure)
        yield alike
        left = rest


def _entry(kind: _Kind, failures: Sequence[_Failure]) -> str:
    variants = sorted({failure.variant for failure in failures})
    choice = variants[0] if len(variants) == 1 else "{" + ",".join(variants) + "}"
    lines = {"cases": _toml(f"{kind.stem}/{choice}"), "check": _toml(kind.check)}
    if kind.message:
        lines["message"] = _toml(kind.message)
    if kind.symptom:
        lines["symptom"] = _toml(kind.symptom)
    if kind.has_ranges:
        ranges = [f"[{low!r}, {high!r}]" for low, high in _union(failures)]
        lines["input_range"] = ranges[0] if len(ranges) == 1 else f"[{', '.join(ranges)}]"
    if kind.unit:
        lines[kind.unit] = repr(_above(max(failure.ceiling for failure in failures)))
    if kind.check == "value":
        lines["max_share"] = repr(min(1.0, _above(max(failure.share for failure in failures))))
    return "\n".join(f"{key} = {value}" for key, value in lines.items())


def _union(failures: Iterable[_Failure]) -> list[Range]:
    ranges = [span for failure in failures for span in failure.ranges]
    merged: list[Range] = []
    for low, high in sorted(span for span in ranges if not math.isnan(span[0])):
        if merged and low <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], high)
        else:
            merged.append((low, high))
    return merged + [span for span in ranges if math.isnan(span[0])][:1]


def _above(measured: float) -> float:
    return _rounded(measured * _HEADROOM, 2, ROUND_CEILING)


def _toml(value: str | list[str]) -> str:
    # JSON's strings are TOML's, but for the delete character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
