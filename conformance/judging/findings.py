"""What the checks find, before deviations are applied."""

from dataclasses import dataclass, field

from ..model.dtypes import Array
from ..model.protocol import Profile
from ..results import CurvePoint, ErrorMap, Sample

# How a float can be wrong. All but "inexact" and "flushed" count as an infinite error.
SYMPTOMS = {
    "inexact": "a finite value outside its bound",
    "flushed": "zero where the answer is not",
    "zero-sign": "a zero of the wrong sign",
    "nan-lost": "a number where NaN is right",
    "nan-made": "NaN where a number is right",
    "infinity-lost": "a finite value, or the other infinity, where an infinity is right",
    "infinity-made": "an infinity where a finite value is right",
    "nan-changed": "a NaN with other bits, where data is only moved",
}


@dataclass(frozen=True)
class Mismatches:
    """The wrong elements of an output. Every array has one entry for each of them."""

    compared: int  # how many elements were compared, right or wrong
    ulp: Array  # float64; for integers, the difference
    absolute: Array  # float64
    symptom: Array  # an index into SYMPTOMS
    operands: tuple[Array, ...]  # float64; empty unless each output has its own input elements


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a result."""

    check: str  # value, shape, dtype, memory, error, crash, timeout or static:<name>
    message: str
    mismatches: Mismatches | None = None  # for the `value` check


@dataclass(frozen=True)
class Verdict:
    """The oracle's judgement of one output."""

    findings: list[Finding] = field(default_factory=list)
    values: int = 0  # how many were compared
    max_ulp: float | None = None  # the largest finite error of a float output
    meets: Profile | None = None  # the strictest profile that the output meets
    worst: Sample | None = None
    curve: list[CurvePoint] | None = None
    error_map: ErrorMap | None = None
