"""The oracle for one graph on one set of inputs."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..graph.profile import RELAXED, STRICT, Profile
from ..numerics.expected import Expected
from ..ops import bind
from . import diagnosis, propagate
from .compare import Comparison
from .criteria import Criteria, Evaluation
from .findings import Finding, Mismatches, Verdict
from .profiles import ProfileSource, find_profile
from .propagate import Adjust

# Marks the wrong elements that are worth showing, such as those that no deviation excuses.
Focus = Callable[[Mismatches], Array]


class Oracle:
    """Judges what a kernel returned, computing each reference once.

    `position` picks one of `graph.results`. `adjust` replaces the rule of every op. Without
    `finds_meets`, a verdict does not name the strictest profile met, which can halve the cost.
    """

    def __init__(
        self,
        graph: Graph,
        inputs: Sequence[Array],
        sizes: Mapping[str, int] | None = None,
        adjust: Adjust | None = None,
        finds_meets: bool = True,
    ) -> None:
        self._finds_meets = finds_meets
        self.graph, self._inputs, self._adjust = bind(graph, sizes or {}), inputs, adjust
        self._features = graph.features
        self._criteria: dict[Profile, list[Criteria]] = {}
        self._operands: dict[int, list[Array]] = {}
        self._judged: deque[tuple[object, Verdict]] = deque(maxlen=3)

    def expected(self, profile: ProfileSource, position: int = 0) -> Expected:
        """What a result must be, with every array flat."""
        return self._criteria_of(profile, position).expected

    def answers(self) -> tuple[Array, ...]:
        """The right value of each result, rounded to its dtype."""
        results = [each.expected for each in self._criteria.get(STRICT, ())]
        evaluation = Evaluation(self.graph, self._inputs, STRICT)
        results = results or evaluation.intervals(evaluation.roots, tighten=False)
        with np.errstate(all="ignore"):
            pairs = zip(results, self.graph.results, strict=True)
            return tuple(x.answer(node.dtype).reshape(node.shape) for x, node in pairs)

    def compare(self, output: Array, profile: ProfileSource, position: int = 0) -> Comparison:
        """The output must have the result's dtype and shape."""
        return self._criteria_of(profile, position).compare(output)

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
        return diagnosis.errors(comparison, self._operands_of(0), find_profile(profile))

    def mismatches(
        self, comparison: Comparison, profile: ProfileSource = STRICT, position: int = 0
    ) -> Mismatches:
        # `rejudge` must not hold `self`, which holds the verdict: a cycle would keep arrays alive.
        wrong, graph, inputs = comparison.wrong, self.graph, self._inputs

        def rejudge(adjust: Adjust) -> tuple[Array, Array]:
            evaluation = Evaluation(graph, inputs, find_profile(profile), adjust)
            root = evaluation.roots[position]
            criteria = Criteria(evaluation, root, *evaluation.intervals([root]))
            again = criteria.compare(comparison.output, jointly=bool(comparison.jointly_wrong))
            with np.errstate(all="ignore"):
                return again.right[wrong] & (not again.jointly_wrong), again.uninformative[wrong]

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
            features=self._features,
            node=self.graph.results[position],
            rejudge=rejudge,
        )

    def _criteria_of(self, source: ProfileSource, position: int) -> Criteria:
        if (profile := find_profile(source)) not in self._criteria:
            evaluation = Evaluation(self.graph, self._inputs, profile, self._adjust)
            pairs = zip(evaluation.roots, evaluation.intervals(evaluation.roots), strict=True)
            self._criteria[profile] = [Criteria(evaluation, root, x) for root, x in pairs]
        return self._criteria[profile][position]

    def _judge(
        self, output: Array, profile: Profile, position: int, focus: Focus | None
    ) -> Verdict:
        node = self.graph.results[position]
        if finding := diagnosis.wrong_form(node, output):
            return Verdict([finding])
        if output.size == 0:
            return Verdict(meets=STRICT.name)
        criteria = self._criteria_of(profile, position)
        comparison = criteria.compare(output)
        if comparison.wrong.size and profile != STRICT and not (profile.bounds or profile.products):
            # Such a profile only permits more, though its intervals may not hold all of strict's.
            strict = self._criteria_of(STRICT, position)
            if strict.are_met(other := strict.compare(output)):
                criteria, comparison = strict, other
        if comparison.compared == 0:
            return Verdict(reason=self._why_nothing(profile, position))
        verdict, operands = Verdict(), self._operands_of(position)
        if comparison.expected.is_float:
            verdict = diagnosis.measured(comparison, node, operands, profile)
        if comparison.wrong.size:
            wrong = self.mismatches(comparison, profile, position)
            found = diagnosis.diagnosed(
                wrong, operands, profile.name, focus(wrong) if focus else None
            )
            verdict = replace(found, max_ulp=verdict.max_ulp, curve=verdict.curve)
        elif criteria.why_unjudged:
            return Verdict(reason=criteria.why_unjudged)
        # Under the joint limits, a value with a wide interval counts as compared too.
        needed_them = not verdict.findings and criteria.needs_joint_limits
        jointly = needed_them or comparison.jointly_wrong is not None
        return replace(
            verdict,
            values=comparison.compared if jointly else comparison.informative,
            meets=self._meets(comparison, profile, position) if self._finds_meets else None,
            position=position,
            statistical=comparison.expected.statistical or jointly,
        )

    def _why_nothing(self, profile: Profile, position: int) -> str:
        if self.expected(STRICT, position).unchecked_mask.all():
            return "no value has a defined answer for these inputs"
        return f"the {profile} profile constrains none of these values"

    def _meets(self, comparison: Comparison, claimed: Profile, position: int) -> str | None:
        """The first of strict, the claimed profile and relaxed that the result meets."""
        for profile in dict.fromkeys([STRICT, claimed, RELAXED]):
            criteria = self._criteria_of(profile, position)
            other = comparison if profile == claimed else criteria.compare(comparison.output)
            if criteria.are_met(other):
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
