"""The oracle for one graph on one set of inputs."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import FORMATS, Array
from ..graph.graph import Graph
from ..graph.profile import RELAXED, STRICT, Profile
from ..numerics import rounding
from ..numerics.expected import Expected
from ..ops import bind
from . import propagate, statistical, updates, verdicts
from .compare import Comparison
from .findings import Finding, Mismatches, Verdict
from .profiles import ProfileSource, find_profile
from .propagate import Adjust, Propagation

# Marks the wrong elements that are worth showing, such as those that no deviation excuses.
Focus = Callable[[Mismatches], Array]

_LEAST_SHARE = 0.1  # of the values that have a bound, for which it must say something


class Oracle:
    """Judges what a kernel returned, computing each reference once.

    `position` picks one of `graph.results`.
    """

    def __init__(
        self, graph: Graph, inputs: Sequence[Array], sizes: Mapping[str, int] | None = None
    ) -> None:
        self.graph, self._inputs = bind(graph, sizes or {}), inputs
        self._expected: dict[Profile, list[Expected]] = {}
        self._operands: dict[int, list[Array]] = {}
        self._judged: deque[tuple[object, Verdict]] = deque(maxlen=3)

    def expected(
        self, profile: ProfileSource, adjust: Adjust | None = None, position: int = 0
    ) -> Expected:
        """What a result must be, with every array flat."""
        profile = find_profile(profile)
        if adjust:
            return self._expect(profile, adjust)[position]
        if profile not in self._expected:
            self._expected[profile] = self._expect(profile, None)
        return self._expected[profile][position]

    def answers(self) -> tuple[Array, ...]:
        """The right value of each result, rounded to its dtype."""
        answers, results = [], self._expected.get(STRICT) or self._expect(STRICT, tighten=False)
        for node, expected in zip(self.graph.results, results, strict=True):
            with np.errstate(all="ignore"):
                value = expected.value if expected.bit_exact is None else expected.bit_exact
                if expected.is_float and expected.bit_exact is None:
                    value = rounding.nearest(value, FORMATS[node.dtype], expected.residual)
                answers.append(value.astype(node.dtype).reshape(node.shape))
        return tuple(answers)

    def compare(
        self, output: Array, profile: ProfileSource, adjust: Adjust | None = None, position: int = 0
    ) -> Comparison:
        """The output must have the result's dtype and shape."""
        expected, flat = self.expected(profile, adjust, position), np.ravel(output)
        return Comparison(expected.for_output(flat) if expected.for_output else expected, flat)

    def judge(
        self, returned: Array | Sequence[Array], profile: ProfileSource, focus: Focus | None = None
    ) -> Verdict:
        """Check each result's dtype, then its shape, then its values."""
        arrays = returned if isinstance(returned, tuple | list) else [np.asarray(returned)]
        profile = find_profile(profile)
        # Backends often return the same bits, and those need judging only once.
        answer = profile, focus, [(x.dtype, x.shape, x.tobytes()) for x in arrays]
        if earlier := next((verdict for seen, verdict in self._judged if seen == answer), None):
            return earlier
        with np.errstate(all="ignore"):
            each = [self._judge(x, profile, n, focus) for n, x in enumerate(arrays)]
        verdict = self._combined(each) if self.graph.returns_tuple else each[0]
        self._judged.append((answer, verdict))
        return verdict

    def errors(self, comparison: Comparison, profile: ProfileSource) -> Array:
        return verdicts.errors(comparison, self._operands_of(0), find_profile(profile))

    def mismatches(
        self, comparison: Comparison, profile: ProfileSource = STRICT, position: int = 0
    ) -> Mismatches:
        wrong = comparison.wrong
        # Not `self`, which keeps its verdicts: a reference cycle would keep its arrays alive.
        oracle = Oracle(self.graph, self._inputs)

        def rejudge(adjust: Adjust) -> tuple[Array, Array]:
            with np.errstate(all="ignore"):
                again = oracle.compare(comparison.output, profile, adjust, position)
                return again.right[wrong], again.uninformative[wrong]

        operands = self._operands_of(position)
        return Mismatches(
            compared=comparison.compared,
            ulp=comparison.ulp[wrong],
            absolute=comparison.absolute[wrong],
            symptom=comparison.symptoms,
            operands=tuple(np.ravel(x)[wrong].astype(np.float64) for x in operands),
            indices=wrong,
            comparison=comparison,
            graph=self.graph,
            node=self.graph.results[position],
            rejudge=rejudge,
        )

    def _expect(
        self, profile: Profile, adjust: Adjust | None = None, tighten: bool = True
    ) -> list[Expected]:
        nodes = updates.nodes_needed(self.graph)
        with np.errstate(all="ignore"):
            results = propagate.expect(nodes, self._inputs, profile, adjust)
            if tighten and any(map(statistical.intervals_gave_up, nodes, results)):
                results = statistical.expect(nodes, self._inputs, profile, adjust)
            if self.graph.updates:
                known = dict(zip(nodes, results, strict=True))
                results = updates.results(self.graph, known, Propagation([], [], profile))
        return [
            replace(
                x.map(np.ravel),
                bit_exact=None if x.bit_exact is None else np.ravel(x.bit_exact),
                for_output=x.for_output,
            )
            for x in results
        ]

    def _judge(
        self, output: Array, profile: Profile, position: int, focus: Focus | None
    ) -> Verdict:
        node = self.graph.results[position]
        if finding := verdicts.wrong_form(node, output):
            return Verdict([finding])
        if output.size == 0:
            return Verdict(meets=STRICT.name)
        comparison = self.compare(output, profile, position=position)
        if comparison.compared == 0:
            return Verdict(reason=self._why_nothing(profile, position))
        verdict, operands = Verdict(), self._operands_of(position)
        if comparison.expected.is_float:
            verdict = verdicts.measured(comparison, node, operands, profile)
        if comparison.wrong.size:
            wrong = self.mismatches(comparison, profile, position)
            found = verdicts.diagnosed(
                comparison, wrong, node, operands, profile.name, focus(wrong) if focus else None
            )
            verdict = replace(found, max_ulp=verdict.max_ulp, curve=verdict.curve)
        elif not _says_enough(comparison):
            return Verdict(reason="the bounds are too wide to tell a right answer from a wrong one")
        return replace(
            verdict,
            values=comparison.informative,
            meets=self._meets(comparison, profile, position),
            position=position,
            statistical=comparison.expected.statistical,
        )

    def _why_nothing(self, profile: Profile, position: int) -> str:
        unchecked = self.expected(STRICT, position=position).unchecked
        if unchecked is not None and unchecked.all():
            return "no value has a defined answer for these inputs"
        return f"the {profile} profile constrains none of these values"

    def _meets(self, comparison: Comparison, claimed: Profile, position: int) -> str | None:
        """The first of strict, the claimed profile and relaxed that the result meets."""
        for profile in dict.fromkeys([STRICT, claimed, RELAXED]):
            other = comparison
            if profile != claimed:
                other = self.compare(comparison.output, profile, position=position)
            if _says_enough(other) and not other.wrong.size:
                return profile.name
        return None

    def _operands_of(self, position: int) -> list[Array]:
        if position not in self._operands:
            is_output = position < len(self.graph.outputs)
            node = self.graph.results[position]
            self._operands[position] = propagate.operands(node, self._inputs) if is_output else []
        return self._operands[position]

    def _combined(self, each: Sequence[Verdict]) -> Verdict:
        """One verdict on several results. It shows the first that is wrong."""
        findings: list[Finding] = []
        for position, verdict in enumerate(each):
            name = f"output {position}"
            if position >= len(self.graph.outputs):
                name = f"input {self.graph.results[position]} after its update"
            findings += (replace(f, message=f"{name}: {f.message}") for f in verdict.findings)
        shown = max(each, key=lambda verdict: (bool(verdict.findings), verdict.max_ulp or 0))
        return replace(
            shown,
            findings=findings,
            values=sum(verdict.values for verdict in each),
            max_ulp=max((v.max_ulp for v in each if v.max_ulp is not None), default=None),
            meets=Verdict.loosest_met(each),
            statistical=any(verdict.statistical for verdict in each),
            reason=next((verdict.reason for verdict in each if verdict.reason), ""),
        )


def _says_enough(comparison: Comparison) -> bool:
    return comparison.informative >= max(1, _LEAST_SHARE * comparison.compared)
