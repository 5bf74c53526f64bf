"""A statistical bound for deep graphs, where worst-case intervals say nothing.

Intervals grow exponentially with depth, and real error does not. So the graph is also run many
times in float64, with each op's result pushed off by a multiple of its own bound. At each node, the
interval is cut down to the furthest that any of those trials has strayed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ..graph.dtypes import FORMATS, Array
from ..graph.node import Node, evaluate
from ..graph.profile import Profile
from ..graph.random import Random
from ..numerics import rounding
from ..numerics.expected import Expected
from ..ops import OPS, Elementwise, Movement
from .propagate import Adjust, Propagation, Usual, computing_ops

RULE = "statistical: the spread of trials with each op's error at its bound and beyond"

_LOOSE_ULPS = 1_024  # of a typical value: an interval this wide would let float16 pass for float32
_DEEP = 8  # ops, beyond which errors compound even without sums


class _Trial(NamedTuple):
    """How one run chooses the direction of each error, and how far past the bound it goes."""

    direction: Literal["random", "by op", "by op and sign", "up", "outward"]
    gain: float
    seed: int = 0


# Independent errors mostly cancel, so they get the wider margin. Errors that lean one way add up.
_PATTERNS = [
    *(_Trial("random", 10, seed) for seed in range(9)),
    _Trial("by op", 3),
    _Trial("by op and sign", 3),
    _Trial("up", 2),
    _Trial("outward", 2),
]
# Each is run both ways, so that a kink such as relu's is approached from both sides.
_TRIALS = [_Trial("up", 0), *_PATTERNS, *(each._replace(gain=-each.gain) for each in _PATTERNS)]


def intervals_gave_up(root: Node, expected: Expected) -> bool:
    """Whether errors compound, and a quarter of the results have no bound or a very loose one."""
    ops = computing_ops(root)
    sums = sum(not isinstance(record, Elementwise) for record in ops)
    if not root.size or (len(ops) <= _DEEP and sums < 2):
        return False
    loose = np.zeros(root.shape, bool)
    if root.dtype in FORMATS and not expected.is_point:
        limit = min(_LOOSE_ULPS * FORMATS[root.dtype].epsilon, 1 / 16)
        sizes = np.maximum(np.abs(expected.value), expected.typical_size)
        loose = expected.high - expected.low > 2 * limit * sizes
    elif (uncertain := expected.uncertain()) is not None:
        loose = uncertain
    if expected.unchecked is not None:
        loose = loose | expected.unchecked
    return bool(np.mean(loose) >= 0.25)


def expect(
    roots: Sequence[Node], inputs: Sequence[Array], profile: Profile, adjust: Adjust | None
) -> list[Expected]:
    """The roots' expectations. Those that the trials made tighter are marked statistical."""
    intervals = Propagation(roots, inputs, profile, adjust)
    trials = [
        Propagation(
            roots,
            inputs,
            profile,
            _perturbing(trial, adjust),
            sums="random" if trial.direction == "random" else "leaning",
        )
        for trial in _TRIALS
    ]

    def step(node: Node, args: list[list[Expected]]) -> list[Expected]:
        """The node's interval, then its value in each trial."""
        bounds = intervals.step(node, [arg[0] for arg in args])
        if all(arg[1] is arg[-1] is arg[0] for arg in args) and _only_moves(node):
            return [bounds] * (1 + len(trials))  # a weight is the same in every trial
        points = [run.step(node, [arg[n] for arg in args]) for n, run in enumerate(trials, 1)]
        inherited = any(arg[0].statistical for arg in args)
        return [_tightened(replace(bounds, statistical=inherited), points, node), *points]

    results = [each[0] for each in evaluate(roots, step)]
    return [replace(each, rule=RULE) if each.statistical else each for each in results]


def _only_moves(node: Node) -> bool:
    return node.is_leaf or isinstance(OPS[node.op], Movement)


def _perturbing(trial: _Trial, adjust: Adjust | None) -> Adjust:
    def perturbed(node: Node, args: Sequence[Expected], usual: Usual) -> Expected:
        local = adjust(node, args, usual) if adjust else usual(args)
        if not local.is_float:
            return Expected.exactly(local.value).with_unchecked(local.unchecked)
        if local.bit_exact is not None or (local.is_point and _only_moves(node)):
            return local
        reach = np.maximum(np.abs(local.high - local.value), np.abs(local.value - local.low))
        if local.residual is not None:
            reach = reach + np.abs(local.residual)
        point = local.value + trial.gain * reach * _directions(trial, node, local.value)
        # A result that cannot change sign must not, or a square root after it would be NaN.
        point = np.where((local.low >= 0) & (point < 0) | (local.high <= 0) & (point > 0), 0, point)
        point = np.where(
            np.isfinite(reach), point, np.where(local.low == local.high, local.low, np.nan)
        )
        return Expected(point, point, point).with_unchecked(local.unchecked)

    return perturbed


def _directions(trial: _Trial, node: Node, value: Array) -> Array:
    """1 or -1 for each element."""
    directions = np.ones(())
    if trial.direction not in ("up", "outward"):
        random = Random(f"{node.digest} {trial.direction} {trial.seed}")
        shape = node.shape if trial.direction == "random" else ()
        directions = (random.words(shape) & np.uint64(1)) * 2.0 - 1
    follows_sign = trial.direction in ("outward", "by op and sign")
    return directions * np.copysign(1, value) if follows_sign else directions


def _tightened(bounds: Expected, points: Sequence[Expected], node: Node) -> Expected:
    if not bounds.is_float or (bounds.is_point and bounds.unchecked is None) or _only_moves(node):
        return bounds
    centre, spread = points[0].value, np.zeros(node.shape)
    for point in points:
        spread = np.maximum(spread, np.abs(point.value - centre))
        if point.unchecked is not None:
            spread = np.where(point.unchecked, np.nan, spread)
    spread = np.where(spread > 0, spread + rounding.ulp(centre, FORMATS[node.dtype]), spread)
    unchecked = np.zeros(node.shape, bool) if bounds.unchecked is None else bounds.unchecked
    old_low, old_high = (
        np.where(unchecked, -np.inf, bounds.low),
        np.where(unchecked, np.inf, bounds.high),
    )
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
