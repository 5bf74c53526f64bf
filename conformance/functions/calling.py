"""Calling the kernel on one trial, and judging what it did."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..graph.dtypes import FLOATS, ITEMSIZE, Array
from ..graph.exceptions import Unsupported
from ..graph.profile import Profile
from ..oracle import Oracle
from ..support.text import counted
from . import bounds
from .reference import Reference, Trial
from .tensors import Argument, positions_in, tensors_like
from .tracing import Trace, named_results


@dataclass(frozen=True)
class Failure:
    trial: Trial
    check: str  # value, shape, dtype, memory, error or result
    message: str
    arrays: Mapping[str, Array]  # to show: the arguments, and any answer got and wanted
    error: Exception | None = None
    is_second_call: bool = False


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None = None
    compared: Mapping[str, int] = field(default_factory=dict)  # how many values of each result
    reason: str = ""  # why some result was not judged


@dataclass(frozen=True)
class _Problem:
    """What trials share if they differ only in their layouts."""

    trial: Trial
    arrays: Mapping[str, Array]
    trace: Trace
    oracles: Mapping[str, Oracle]
    returned: list[object] = field(default_factory=list)  # kept, as `Trace.memory` is


class Caller:
    def __init__(self, kernel: Callable[..., Any], reference: Reference, profile: Profile) -> None:
        self._kernel, self._reference, self._profile = kernel, reference, profile
        dtypes = [x.dtype for x in reference.operands.values() if x.dtype in FLOATS]
        self._narrowest = min(dtypes, key=ITEMSIZE.__getitem__, default="float32")
        self._problem: _Problem | None = None
        self._kernel_seconds = 0.0

    def clock(self) -> float:
        """CPU seconds. The kernel's count for a tenth, so that even a slow one is done in time."""
        return time.thread_time() - 0.9 * self._kernel_seconds

    def run(self, trial: Trial) -> Outcome:
        """The first call gets dense tensors, and the second the same values in their layouts."""
        try:
            problem = self._problem_of(replace(trial, layouts={}))
            first = self._call(problem, problem.trial)
            if first.failure:
                return first
            second = self._call(problem, trial)
        except Unsupported as refusal:
            return Outcome(reason=refusal.reason)
        if second.failure:
            return Outcome(replace(second.failure, is_second_call=True))
        return first

    def _problem_of(self, trial: Trial) -> _Problem:
        if self._problem and self._problem.trial == trial:
            return self._problem
        try:
            arrays = self._reference.arrays(trial)
        except ValueError as error:
            raise Unsupported(str(error)) from None
        if not (trace := self._reference.trace_if_valid(arrays)):
            raise Unsupported("the reference refuses the arguments")
        if not all(bounds.is_certain(x, self._profile, self._narrowest) for x in trace.decisions):
            raise Unsupported(
                "the reference reads a value into Python, or selects by a mask, "
                "where a right kernel could round to another answer"
            )
        oracles = {
            name: bounds.oracle_for(node, self._profile, self._narrowest)
            for name, node in trace.results.items()
        }
        self._problem = _Problem(trial, arrays, trace, oracles)
        return self._problem

    def _call(self, problem: _Problem, trial: Trial) -> Outcome:
        def failed(
            check: str, message: str, error: Exception | None = None, **shown: Array
        ) -> Outcome:
            return Outcome(Failure(trial, check, message, {**problem.arrays, **shown}, error))

        arguments = {name: self._argument(name, x, trial) for name, x in problem.arrays.items()}
        tensors = {name: argument.tensor for name, argument in arguments.items()}
        start = time.thread_time()
        try:
            returned = named_results(self._kernel(*(self._reference.arguments | tensors).values()))
            problem.returned.append(returned)
            # A GPU reports a fault only when something waits for it.
            results = {name: _download(x) for name, x in (tensors | returned).items()}
        except Unsupported:
            raise
        except Exception as error:
            return failed("error", f"the kernel raised {type(error).__name__}: {error}", error)
        finally:
            self._kernel_seconds += time.thread_time() - start

        for name, argument in arguments.items():
            inside, outside = argument.changes()
            if outside:
                message = f"the kernel wrote {counted(outside, 'element')} outside {name}"
                return failed("memory", message)
            if inside and name not in problem.oracles:
                message = f"the kernel changed {counted(inside, 'element')} of {name}"
                return failed("memory", f"{message}, which the reference only reads")
        compared, reason = {}, ""
        for name, oracle in problem.oracles.items():
            if name not in results:
                got = ", ".join(returned) or "nothing"
                return failed("result", f"the reference gives {name}, and the kernel gives {got}")
            verdict = oracle.judge(results[name], self._profile)
            for finding in verdict.findings:
                message = f"{name}: {finding.message}{self._doubt(problem, name)}"
                return failed(finding.check, message, got=results[name], wanted=oracle.answers()[0])
            compared[name], reason = verdict.values, reason or verdict.reason
        return Outcome(compared=compared, reason=reason)

    def _argument(self, name: str, values: Array, trial: Trial) -> Argument:
        operand = self._reference.operands[name]
        positions = positions_in(trial.layouts.get(name, "dense"), values.shape, operand.order)
        return Argument(operand.tensors, values, positions)

    def _doubt(self, problem: _Problem, name: str) -> str:
        """If the reference's library breaks the bound too, the bound may be what is wrong."""
        verdict = problem.oracles[name].judge(problem.trace.answers[name], self._profile)
        if any(finding.check == "value" for finding in verdict.findings):
            return "\nThe reference, as its own library computes it, is outside the bounds too."
        return ""


def _download(x: Any) -> Array:
    tensors = tensors_like(x)
    return tensors.download(x) if tensors else np.asarray(x)
