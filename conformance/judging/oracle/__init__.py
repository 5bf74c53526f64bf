"""The oracle: the right answer in higher precision, and how far off an answer may be.

It shares no code with any backend. docs/accuracy.md states the rules that it applies.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...model.dtypes import FORMATS, Array, dtype_of
from ...model.graph import Graph
from ...model.protocol import Profile
from ...numerics.expected import Expected
from ...ops import OPS
from ..findings import Finding, Mismatches, Verdict
from . import diagnosis, propagate
from .compare import Comparison

_CURVE_POINTS = 32


class Oracle:
    """Judges outputs of one graph on one set of inputs, computing each reference once."""

    def __init__(self, graph: Graph, inputs: Sequence[Array]) -> None:
        self._graph, self._inputs = graph, inputs
        self._expected: dict[Profile, Expected] = {}

    def expected(self, profile: Profile) -> Expected:
        """What the output must be, with every array flat."""
        if profile not in self._expected:
            with np.errstate(all="ignore"):
                result = propagate.expect(self._graph, self._inputs, profile)
            stored = None if result.stored is None else np.ravel(result.stored)
            self._expected[profile] = replace(result.map(np.ravel), stored=stored)
        return self._expected[profile]

    def compare(self, output: Array, profile: Profile) -> Comparison:
        """The output must have the graph's dtype and shape."""
        return Comparison(self.expected(profile), np.ravel(output))

    def judge(self, output: Array, profile: Profile) -> Verdict:
        """Check the dtype, then the shape, then the values."""
        node = self._graph.output
        if dtype_of(output) != node.dtype:
            return Verdict([Finding("dtype", f"got {dtype_of(output)}, wanted {node.dtype}")])
        if output.shape != node.shape:
            return Verdict([Finding("shape", f"got shape {output.shape}, wanted {node.shape}")])
        if output.size == 0:
            return Verdict(meets="strict")
        with np.errstate(all="ignore"):
            return self._judge_values(output, profile)

    def _judge_values(self, output: Array, profile: Profile) -> Verdict:
        comparison = self.compare(output, profile)
        if comparison.compared == 0:
            return Verdict()
        verdict = Verdict(
            values=comparison.compared, meets=self._meets(comparison, output, profile)
        )
        if comparison.expected.is_float:
            verdict = self._measured(verdict, comparison, profile)
        return self._diagnosed(verdict, comparison, profile) if comparison.wrong.size else verdict

    def _meets(self, comparison: Comparison, output: Array, claimed: Profile) -> Profile | None:
        for profile in ("strict", "relaxed"):
            other = comparison if profile == claimed else self.compare(output, profile)
            if other.compared and not other.wrong.size:
                return profile
        return None

    def _measured(self, verdict: Verdict, comparison: Comparison, profile: Profile) -> Verdict:
        if comparison.expected.stored is not None and not comparison.wrong.size:
            return replace(verdict, max_ulp=0.0)
        errors = self.errors(comparison, profile)
        finite = np.where(np.isinf(errors), 0, errors) if comparison.wrong.size else errors
        index = int(finite.argmax())
        verdict = replace(verdict, max_ulp=diagnosis.finite_or_none(finite[index]))
        if finite[index] > 0.5 and not comparison.wrong.size:
            shape = self._graph.output.shape
            worst = diagnosis.sample(comparison, index, shape, self._operands, profile)
            verdict = replace(verdict, worst=worst)
        if (finite[index] > 0 or comparison.wrong.size) and self._curve_groups is not None:
            verdict = replace(
                verdict, curve=diagnosis.curve(comparison, errors, *self._curve_groups)
            )
        return verdict

    def errors(self, comparison: Comparison, profile: Profile) -> Array:
        """The errors in ULP, but for the flushing that a relaxed backend is allowed.

        That is millions of ULP, and would hide how accurate the op is.
        """
        if profile == "strict":
            return comparison.ulp
        answer = np.abs(comparison.expected.value)
        flushable = answer < FORMATS[self._graph.output.dtype].smallest_normal
        for operand in self._operands:
            if format := FORMATS.get(dtype_of(operand)):
                size = np.abs(operand.astype(np.float64)).ravel()
                flushable |= (size > 0) & (size < format.smallest_normal)
        flushable[comparison.wrong] = False
        return np.where(flushable, 0, comparison.ulp)

    def mismatches(self, comparison: Comparison) -> Mismatches:
        wrong = comparison.wrong
        return Mismatches(
            compared=comparison.compared,
            ulp=comparison.ulp[wrong],
            absolute=comparison.absolute[wrong],
            symptom=comparison.symptoms,
            operands=tuple(np.ravel(x)[wrong].astype(np.float64) for x in self._operands),
        )

    def _diagnosed(self, verdict: Verdict, comparison: Comparison, profile: Profile) -> Verdict:
        wrong, shape = comparison.wrong, self._graph.output.shape
        mismatches = self.mismatches(comparison)
        position = int(mismatches.ulp.argmax())
        worst = diagnosis.sample(comparison, int(wrong[position]), shape, self._operands, profile)
        message = diagnosis.message(comparison, worst, int(mismatches.symptom[position]))
        return replace(
            verdict,
            findings=[Finding("value", message, mismatches)],
            worst=worst,
            error_map=diagnosis.error_map(wrong, shape) if len(shape) > 1 else None,
        )

    @cached_property
    def _operands(self) -> list[Array]:
        return propagate.operands(self._graph, self._inputs)

    @cached_property
    def _curve_groups(self) -> tuple[Array, Array] | None:
        """For a lone unary op: its inputs, and their indices in rows of neighbours."""
        node = self._graph.output
        if not node.args or OPS[node.op].family != "unary" or node.args[0].op != "input":
            return None
        x = np.ravel(self._inputs[0]).astype(np.float64)
        finite = np.flatnonzero(np.isfinite(x))
        if finite.size < 2 * _CURVE_POINTS:
            return None
        order = finite[np.argsort(x[finite])]
        order = np.pad(order, (0, -order.size % _CURVE_POINTS), mode="edge")
        return x, order.reshape(_CURVE_POINTS, -1)
