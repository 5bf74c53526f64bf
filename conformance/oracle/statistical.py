"""Tighter intervals for deep graphs, where the worst case says nothing.

Intervals grow exponentially with depth, and real error does not. So the graph is also computed in
many trials (see `numerics/trials.py`) whose errors are several times their bounds. At each node,
the interval is cut down to the furthest that any of those trials has strayed.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import FORMATS
from ..graph.node import Node, evaluate, walk
from ..numerics import rounding
from ..numerics.expected import Expected
from ..numerics.trials import Trial
from ..ops import Elementwise
from ..ops.queries import computes
from .propagate import Propagation, computing_ops, may_jump

RULE = "statistical: the spread of trials with each op's error at its bound and beyond"

# Narrower intervals than this, as a share of a typical value, are left to the joint limits.
_LOOSE = 1 / 40  # which is enough to refuse an answer that is 3% off
_SHARE = 1 / 4  # of the elements
_AMPLITUDE = 7  # of the random trials' errors, as a multiple of their bounds
_WORTHWHILE = 20  # an interval this many times one trial's error shrinks to a third or less
_DEEP = 8  # ops, beyond which errors compound even without sums
# A jump, such as a step of quantization, is no larger for a larger error before it. So from there
# on the trials err no more than a backend does, and the margin must come from elsewhere.
_MARGIN_AFTER_A_JUMP = 3


def _trials() -> list[Trial]:
    """The first has no error. The others go both ways, to reach a kink from either side."""
    trials = [Trial("up", amplitude=0, form=0)]
    for sign in (1, -1):
        # Independent errors mostly cancel, so they get the wider margin. Errors that lean add up.
        trials += [Trial("random", seed, _AMPLITUDE * sign) for seed in range(9)]
        trials += [
            Trial("up or down", 0, 3 * sign, form=-2),
            Trial("outward or inward", 0, 3 * sign, form=-3),
            Trial("up", 0, 2 * sign, form=0),
            Trial("outward", 0, 2 * sign),
        ]
    return trials


def is_needed(
    root: Node, expected: Expected, propagation: Callable[[Trial | None], Propagation]
) -> bool:
    """Whether errors compound, and one trial shows that many loose intervals can be tightened."""
    ops = computing_ops(root)
    sums = sum(not isinstance(record, Elementwise) for record in ops)
    if not root.size or (len(ops) <= _DEEP and sums < 2):
        return False
    if not any(node.dtype in FORMATS for node in walk([root])):
        return False
    radius = np.where(expected.low < expected.high, np.inf, 0)
    if expected.is_float:
        radius = np.where(radius > 0, expected.high / 2 - expected.low / 2, 0)
    radius = np.where(expected.unchecked_mask, np.inf, radius)
    sizes = np.fmax(np.abs(expected.value), expected.typical_size) if expected.is_float else 0
    if np.mean(loose := radius > _LOOSE * sizes) < _SHARE:
        return False
    (point,) = propagation(Trial("random", amplitude=_AMPLITUDE)).run([root])
    if expected.is_float:
        # Where the interval has no ends, its answer may have been lost too.
        loose &= np.isinf(radius) | (_WORTHWHILE * np.abs(point.value - expected.value) < radius)
    return bool(np.mean(loose & ~point.unchecked_mask) >= _SHARE)


def expect(
    roots: Sequence[Node], propagation: Callable[[Trial | None], Propagation]
) -> list[Expected]:
    """The roots' expectations. Those that the trials made tighter are marked statistical."""
    intervals, trials = propagation(None), [propagation(trial) for trial in _trials()]
    after_a_jump: set[Node] = set()

    def step(node: Node, args: list[list[Expected]]) -> list[Expected]:
        """The node's interval, then its value in each trial."""
        bounds = intervals.step(node, [arg[0] for arg in args])
        if all(arg[1] is arg[-1] is arg[0] for arg in args) and not computes(node):
            return [bounds] * (1 + len(trials))  # a weight is the same in every trial
        points = [run.step(node, [arg[n] for arg in args]) for n, run in enumerate(trials, 1)]
        inherited = any(arg[0].statistical for arg in args)
        if after_a_jump.intersection(node.args) or _jumped(node, points):
            after_a_jump.add(node)
        margin = _MARGIN_AFTER_A_JUMP if node in after_a_jump else 1
        return [_tightened(replace(bounds, statistical=inherited), points, node, margin), *points]

    results = [each[0] for each in evaluate(roots, step)]
    return [replace(each, rule=RULE) if each.statistical else each for each in results]


def _jumped(node: Node, points: Sequence[Expected]) -> bool:
    """Whether the trials came down on different sides of a discontinuity."""
    # These differ in any case. A selection's jump is seen at its condition.
    if not may_jump(node) or node.op in ("where", "gradient"):
        return False
    return any((point.value != points[0].value).any() for point in points)


def _tightened(bounds: Expected, points: Sequence[Expected], node: Node, margin: float) -> Expected:
    if not bounds.is_float or (bounds.is_point and bounds.unchecked is None) or not computes(node):
        return bounds
    centre, spread = points[0].value, np.zeros(node.shape)
    for point in points:
        spread = np.maximum(spread, np.abs(point.value - centre))
        if point.unchecked is not None:
            spread = np.where(point.unchecked, np.nan, spread)
    spread = np.where(
        spread > 0, margin * spread + rounding.ulp(centre, FORMATS[node.dtype]), spread
    )
    unchecked = bounds.unchecked_mask
    old_low = np.where(unchecked, -np.inf, bounds.low)
    old_high = np.where(unchecked, np.inf, bounds.high)
    low, high = np.maximum(old_low, centre - spread), np.minimum(old_high, centre + spread)
    # Any comparison with NaN is false, so where a trial had no answer the interval stands.
    tighter = (low <= high) & (high - low < old_high - old_low)
    # An unbounded interval may hide a pole, which trials on both sides of it would step over.
    tighter &= np.isfinite(old_high - old_low) | (spread < np.abs(centre) / 4)
    if not tighter.any():
        return bounds
    low, high = np.where(tighter, low, bounds.low), np.where(tighter, high, bounds.high)
    return replace(bounds, low=low, high=high, unchecked=None, statistical=True).with_unchecked(
        unchecked & ~tighter
    )
