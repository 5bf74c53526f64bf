"""What a graph's results are held to under one profile. Each part is computed when needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..graph.node import Node, walk
from ..graph.profile import Profile
from ..numerics.expected import Expected
from ..numerics.trials import Trial
from ..ops import OPS, Elementwise, final_states
from . import statistical
from .compare import Comparison
from .decoys import accepted_decoys
from .joint import JointLimits
from .large import without_large_tensors
from .propagate import Adjust, Propagation, Usual, computing_ops, may_jump


class Evaluation:
    """Passes over one graph on one set of inputs. Every array that they return is flat."""

    def __init__(
        self, graph: Graph, inputs: Sequence[Array], profile: Profile, adjust: Adjust | None = None
    ) -> None:
        self.profile, self._inputs, self._adjust = profile, inputs, adjust
        results = [*graph.outputs, *final_states(graph.updates)]
        self.roots = without_large_tensors(results)  # one for each result

    def intervals(self, roots: Sequence[Node], tighten: bool = True) -> list[Expected]:
        with np.errstate(all="ignore"):
            found = dict(zip(roots, self._propagation().run(roots), strict=True))
            for root, x in found.items():
                if len(computing_ops(root)) > 1:
                    found[root] = replace(x, rule="each op's bound, carried through the chain")
                if self._adjust is None:
                    x.check_intervals()
            is_needed = partial(statistical.is_needed, propagation=self._propagation)
            if tighten and (deep := [root for root in found if is_needed(root, found[root])]):
                found.update(zip(deep, statistical.expect(deep, self._propagation), strict=True))
        return [found[root].flat() for root in roots]

    def in_trial(self, root: Node, trial: Trial) -> Array:
        """The root's values, with NaN where it has none."""
        (x,) = self._propagation(trial).run([root], self._leaves)
        return np.ravel(x.low if x.unchecked is None else np.where(x.unchecked, np.nan, x.low))

    def undecided(self, root: Node) -> Array | None:
        """The elements that come after a discontinuity whose side is unknown."""
        if not any(map(may_jump, walk([root]))):
            return None
        adjust = partial(_unchecked_if_undecided, self._adjust)
        (x,) = Propagation(self.roots, self._inputs, self.profile, adjust).run([root])
        return x.flat().unchecked

    @cached_property
    def _leaves(self) -> dict[Node, Expected]:
        """The same in every trial."""
        leaves = [node for node in walk(self.roots) if node.is_leaf]
        return dict(zip(leaves, self._propagation().run(leaves), strict=True))

    def _propagation(self, trial: Trial | None = None) -> Propagation:
        return Propagation(self.roots, self._inputs, self.profile, self._adjust, trial)


def _unchecked_if_undecided(
    adjust: Adjust | None, node: Node, args: Sequence[Expected], usual: Usual
) -> Expected:
    result = adjust(node, args, usual) if adjust else usual(args)
    if node.op == "where":
        return result.with_unchecked(args[0].uncertain(), args[0].unchecked)
    if OPS[node.op].jumps and isinstance(OPS[node.op], Elementwise):
        is_inexact = not all(x.is_point for x in args)
        return result.with_unchecked(result.uncertain() if is_inexact else None)
    # A backward graph is given each slope as a leaf, whose interval holds both sides of a kink.
    for arg, x in zip(node.args, args, strict=True):
        if arg.op == "input" and arg.attrs["index"] < 0 and isinstance(OPS[node.op], Elementwise):
            result = result.with_unchecked(np.asarray(x.high - x.low > np.abs(x.value) / 2))
    return result


class Criteria:
    """What one result is held to: an interval for each element, and limits on them together."""

    def __init__(self, evaluation: Evaluation, root: Node, expected: Expected) -> None:
        self.expected, self._evaluation, self._root = expected, evaluation, root

    def compare(self, output: Array, jointly: bool = True) -> Comparison:
        """The output must have the result's dtype and shape."""
        expected, flat = self.expected, np.ravel(output)
        with np.errstate(all="ignore"):
            each = Comparison(expected.for_output(flat) if expected.for_output else expected, flat)
            joint = self._joint if jointly and not each.wrong.size else None
            breach = joint.breach(each.got) if joint else None
        return replace(each, jointly_wrong=breach) if breach else each

    def are_met(self, comparison: Comparison) -> bool:
        return bool(comparison.compared and not comparison.wrong.size and not self.why_unjudged)

    @cached_property
    def why_unjudged(self) -> str:
        """Empty, unless a plainly wrong answer would pass."""
        with np.errstate(all="ignore"):
            for name, decoy in self._decoys.items():
                if not (self._joint and self._joint.refuses(decoy)):
                    return f"the bounds are too wide: {name} would pass too"
        return ""

    @property
    def needs_joint_limits(self) -> bool:
        """Whether the intervals alone would accept a plainly wrong answer."""
        return bool(self._decoys)

    @cached_property
    def _decoys(self) -> dict[str, Array]:
        return accepted_decoys(self.expected, self._root.dtype)

    @cached_property
    def _joint(self) -> JointLimits | None:
        """None for a lone elementwise op, and for a chain of them that its intervals can judge."""
        expected, evaluation, root = self.expected, self._evaluation, self._root
        if not expected.is_float or expected.is_point or expected.for_output:
            return None
        ops = computing_ops(root)
        is_elementwise = all(isinstance(record, Elementwise) for record in ops)
        if is_elementwise and (len(ops) < 2 or not self._decoys):
            return None
        return JointLimits(
            expected,
            root.dtype,
            partial(evaluation.in_trial, root),
            partial(evaluation.undecided, root),
            any(x.get("rounding") == "nearest" for x in evaluation.profile.products.values()),
        )
