"""Check the float32 values of one sign and exponent, in chunks that stay in the CPU's cache.

The calls are made as any case's are. But billions of values are too many for the oracle, so it is
shown only the suspects: the outputs that are not correctly rounded.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

import numpy as np

from ..deviations import Deviation, left_over
from ..graph.case import Case
from ..graph.dtypes import FORMATS, Array, bits
from ..graph.graph import Graph
from ..graph.node import tensor
from ..graph.profile import Profile
from ..numerics import rounding
from ..numerics.precision import DOUBLE
from ..ops import ELEMENTWISE, op
from ..oracle import Oracle, diagnosis
from ..oracle.compare import Comparison
from ..results import Sample, Status
from ..run.calls import make_calls
from ..run.checker import Checker, Reference, status_of

CHUNK = 65_536
_BINADE = 2**23
_SIGN = 2**31

Span = tuple[int, int]  # bit patterns, from the first up to the second


class Binade(TypedDict):
    """What one span came to. It is JSON, so that a sweep can be resumed."""

    values: int  # how many were correctly rounded, or held to a bound
    wrong: int
    unexcused: int
    at: NotRequired[float]  # the input with the worst error, if any error is above zero
    worst: NotRequired[Sample]
    max_ulp: NotRequired[float]  # the largest finite error
    new_fault: NotRequired[Sample]  # the worst of the wrong values that no deviation excuses
    modelled: NotRequired[bool]


class Stopped(Exception):
    """The kernel failed in a way that leaves no values to judge. Its args are (status, reason)."""


def graph_of(name: str, length: int = CHUNK) -> Graph:
    return Graph(op(name, tensor(0, (length,), "float32")))


def spans(limits: tuple[float, float] | None) -> list[Span]:
    """The binades between two values, ends included, in ascending order. None: every pattern."""
    negative, positive = (_SIGN, 2 * _SIGN), (0, _SIGN)
    if limits is not None:
        low, high = limits
        positive = _magnitudes(max(low, 0), high, 0)
        negative = _magnitudes(max(-high, 0), -low, _SIGN)
    return [*reversed(list(_split(*negative))), *_split(*positive)]


def _magnitudes(low: float, high: float, sign: int) -> Span:
    if high < low:
        return 0, 0
    with np.errstate(over="ignore"):
        nearest = np.abs(np.array([low, high], np.float32))
    first, last = bits(nearest).tolist()
    return sign + first + (float(nearest[0]) < low), sign + last + (float(nearest[1]) <= high)


def _split(start: int, stop: int) -> Iterator[Span]:
    while start < stop:
        end = min(stop, (start // _BINADE + 1) * _BINADE)
        yield start, end
        start = end


def execute(checker: Checker, graph: Graph, x: Array) -> tuple[Array, bool]:
    """The kernel's output, and whether it is modelled. Raises Stopped."""
    case = Case("sweep/op/float32/chunk", graph, [[x if x.size == CHUNK else np.resize(x, CHUNK)]])
    (call,) = make_calls(checker.worker, Reference(case))
    execution = call.execution
    if execution.unsupported is not None:
        raise Stopped(Status.UNSUPPORTED, execution.unsupported)
    # Static checks are about the code, not about any input: `conformance run` reports them.
    findings = execution.findings if call.is_well_formed else call.findings
    findings = [finding for finding in findings if not finding.check.startswith("static:")]
    if findings or (output := execution.output) is None:
        where = f"at inputs from {x[0]} to {x[-1]}"
        raise Stopped(status_of(findings), f"{where}: {findings[0].message}")
    return output[: x.size], execution.modelled


@dataclass
class _Peak:
    """The element with the largest error so far. Describing it can wait until the end."""

    error: float = 0.0
    found: tuple[Comparison, Array, int] | None = None

    def offer(self, error: float, comparison: Comparison, x: Array, index: int) -> None:
        if error > self.error:
            self.error, self.found = error, (comparison, x, index)

    def sample(self, profile: Profile) -> Sample:
        assert self.found
        comparison, x, index = self.found
        return diagnosis.sample(comparison, index, x.shape, [x], profile.name) | {"index": []}


def check(checker: Checker, name: str, span: Span, deviations: Sequence[Deviation]) -> Binade:
    """Run and judge every pattern of the span. Raises Stopped."""
    graph, profile = graph_of(name), checker.profile
    result = Binade(values=0, wrong=0, unexcused=0)
    worst, new_fault, largest = _Peak(), _Peak(), 0.0
    with np.errstate(all="ignore"):
        for start in range(*span, CHUNK):
            x = np.arange(start, min(start + CHUNK, span[1]), dtype=np.uint32).view(np.float32)
            output, modelled = execute(checker, graph, x)
            suspects = _suspects(name, x, output, worst.error)
            result["values"] += x.size - suspects.size
            if modelled:
                result["modelled"] = True
            if not suspects.size:
                continue
            x, output = x[suspects], output[suspects]
            oracle = Oracle(graph_of(name, x.size), [x])
            comparison = oracle.compare(output, profile)
            errors = oracle.errors(comparison, profile)
            index = int(errors.argmax())
            worst.offer(errors[index], comparison, x, index)
            finite = errors[index] if errors[index] < math.inf else errors[errors < math.inf]
            largest = max(largest, float(finite.max(initial=0)))
            result["values"] += comparison.compared
            result["wrong"] += comparison.wrong.size
            if (left := _unexcused(oracle, comparison, profile, deviations)).size:
                result["unexcused"] += left.size
                index = int(left[errors[left].argmax()])
                new_fault.offer(errors[index], comparison, x, index)
        result["max_ulp"] = largest
        if worst.found:
            _, x, index = worst.found
            result["worst"] = worst.sample(profile)
            if np.isfinite(x[index]):
                result["at"] = float(x[index])
        if new_fault.found:
            result["new_fault"] = new_fault.sample(profile)
    return result


def _suspects(name: str, x: Array, output: Array, worst_so_far: float) -> Array:
    """The indices of the outputs that need the oracle.

    A correctly rounded answer meets every bound, and is much quicker to recognise. One of
    those is included only if its error is the worst yet.
    """
    answer = np.asarray(ELEMENTWISE[name].evaluate(DOUBLE, x.astype(np.float64)))
    differs = bits(answer.astype(output.dtype)) != bits(output)
    if output.dtype == np.float32:
        differs &= ~(np.isnan(output) & np.isnan(answer))
        if worst_so_far < 0.5:
            errors = output - answer
            errors /= rounding.ulp(answer, FORMATS["float32"])
            errors = rounding.finite_or_zero(np.abs(errors, out=errors))
            index = errors.argmax()
            differs[index] |= errors[index] > worst_so_far
    return np.flatnonzero(differs)


def _unexcused(
    oracle: Oracle, comparison: Comparison, profile: Profile, deviations: Sequence[Deviation]
) -> Array:
    """The indices of the wrong elements that no deviation accounts for."""
    if not comparison.wrong.size or not deviations:
        return comparison.wrong
    left = left_over(oracle.mismatches(comparison, profile), deviations)
    return np.asarray(comparison.wrong[left])
