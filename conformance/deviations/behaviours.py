"""The behaviours that an entry can name, each as a change to what the oracle expects of one op.

An integer that was not wrapped is carried as an int64, whatever its node's dtype.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from ..graph.dtypes import FORMATS, INTEGERS, ITEMSIZE, UNSIGNED, Array, Shape, integer_range
from ..graph.node import Node, tensor
from ..graph.profile import Profile
from ..numerics import rounding
from ..numerics.expected import Expected
from ..ops import op
from ..ops.queries import is_elementwise, only_moves_data, operand_dtype
from ..oracle import Usual
from ..oracle.propagate import Propagation
from . import expressions
from .effect import Effect
from .entry import Rule
from .limits import Allowed, ceiling, merged, reach
from .selector import is_named

# For a chain of these ops: the reduction that it amounts to, and how an operand is inverted.
_CHAINS = {
    ("add", "subtract", "negative"): ("sum", "negative"),
    ("multiply", "divide"): ("prod", "reciprocal"),
}
_MOST_TERMS = 8
# What a conversion to an integer may do with an integer that does not fit, and with such a float.
_OVERFLOWS = ("wraps", "saturates"), ("least", "saturates", "clamps", "wraps")
_WITHOUT_OVERFLOW = Profile("no overflow", integer_overflow="optional")


@dataclass(frozen=True)
class Step:
    """One op that a rule selects, as the oracle reaches it."""

    rule: Rule
    node: Node
    named: Mapping[str, Node]  # what the letters of the rule's formula stand for
    args: Sequence[Expected]
    usual: Usual
    is_result: bool  # then its value is stored in its dtype, however it was computed
    evaluate: Callable[[Node], Expected]  # a formula that stands in for the node
    prefers: Callable[[Rule, str], bool]  # an unlikely choice that holds for the whole graph
    apply: Callable[[Node, list[Expected]], Expected]  # another op, with its own recorded faults


@dataclass(frozen=True)
class Behaviour:
    """What it may change, in the order in which that happens. None stands for no change."""

    operand: Callable[[Expected, str, Node], Expected | None] | None = None  # and its dtype
    instead: Callable[[Step], Iterator[Allowed]] | None = None
    result: Callable[[Step, Expected], Expected | None] | None = None
    is_last_resort: bool = False  # it checks less than the others, so they are tried first


def _changed(x: Expected, change: Callable[[Array], Array]) -> Expected:
    """Apply a function that keeps the order of values."""
    low = np.asarray(change(x.low))
    high = low if x.is_point else np.asarray(change(x.high))
    value = np.asarray(change(x.value))
    return replace(x, value=value, low=low, high=high, residual=None, bit_exact=None)


def _flushed(x: Expected, dtype: str) -> Expected | None:
    if dtype not in FORMATS:
        return None

    def is_subnormal(value: Array) -> Array:
        return np.asarray((value != 0) & (np.abs(value) < FORMATS[dtype].smallest_normal))

    if not (is_subnormal(x.low).any() or is_subnormal(x.high).any()):
        return None
    # The sign is the true answer's, since a bound around zero reaches the subnormals of both signs.
    zero = np.copysign(0.0, x.value)
    return _changed(x, lambda value: np.where(is_subnormal(value), zero, value))


def _without_nan(x: Expected, dtype: str, node: Node) -> Expected | None:
    """With each NaN as the infinity that this minimum or maximum ignores."""
    if not x.is_float or not np.isnan(x.low).any():
        return None
    loser = np.inf if "min" in node.op else -np.inf
    return _changed(x, lambda value: np.where(np.isnan(value), loser, value))


def _unrounded(step: Step) -> Iterator[Allowed]:
    """A cast to a float that rounds no further than to float32, if at all."""
    node, args = step.node, step.args
    if node.op != "cast" or node.dtype not in FORMATS or step.is_result:
        return
    if args[0].is_float:
        yield Allowed("unrounded", replace(args[0], bit_exact=None))
    else:
        yield Allowed("unrounded", step.usual(args, op("cast", *node.args, dtype="float32")))


def _open_overflow(step: Step, x: Expected) -> Expected | None:
    node = step.node
    if node.dtype not in INTEGERS:
        return None
    operands = [wrapped(each, arg.dtype) for each, arg in zip(step.args, node.args, strict=True)]
    overflows = Propagation([], [], _WITHOUT_OVERFLOW).step(node, operands).unchecked
    if node.op == "cast" and node.args[0].dtype in INTEGERS:
        overflows = _outside(operands[0], node.dtype)
    return x.with_unchecked(overflows) if overflows is not None and overflows.any() else None


def _regrouped(step: Step) -> Iterator[Allowed]:
    """The chain of additions or multiplications that ends here, with its constants merged last.

    Three or more terms become a reduction, whose bound allows any order.
    """
    names = next((names for names in _CHAINS if step.node.op in names), ())
    terms: list[tuple[Node, bool]] = []  # each with whether it is inverted
    waiting = [(step.node, False)]
    while waiting and len(terms) + len(waiting) < _MOST_TERMS:
        each, inverted = waiting.pop()
        if each.op not in names:
            terms.append((each, inverted))
            continue
        *first, last = each.args
        waiting += [(arg, inverted) for arg in first]
        waiting.append((last, inverted != (each.op != names[0])))
    terms += waiting
    constants = [term for term in terms if term[0].op == "constant"]
    others = [term for term in terms if term not in constants]
    if len(terms) < 3 or not constants or not others:
        return
    reduction, inverse = _CHAINS[names]

    def combined(group: Sequence[tuple[Node, bool]], shape: Shape) -> Node:
        operands = [op(inverse, each) if inverted else each for each, inverted in group]
        operands = [op("broadcast_to", each, shape=shape) for each in operands]
        if len(operands) < 3:
            return reduce(lambda x, y: op(names[0], x, y), operands)
        return op(reduction, op("stack", *operands, axis=0), axis=0)

    formula = op(names[0], combined(others, step.node.shape), combined(constants, ()))
    yield Allowed("regrouped", step.evaluate(formula))


def _is_narrow(dtype: str) -> bool:
    """Whether an int64 has room for what overflows this dtype."""
    return dtype in INTEGERS and ITEMSIZE[dtype] < 8


def _outside(x: Expected, dtype: str) -> Array:
    least, most = integer_range(dtype)
    return np.asarray((x.low < least) | (x.high > most))


def wrapped(x: Expected, dtype: str) -> Expected:
    """Integers converted to this dtype. Anything else stays as it is."""
    if dtype not in INTEGERS or x.value.dtype == dtype:
        return x
    return _changed(x, lambda value: value.astype(dtype)).with_unchecked(x.uncertain())


def _retyped(node: Node, change: Callable[[str], str], result: bool = False) -> Node:
    """The op on inputs of other dtypes. With `result`, a cast's target changes too."""
    leaves = [tensor(i, arg.shape, change(arg.dtype)) for i, arg in enumerate(node.args)]
    attrs = dict(node.attrs)
    if result and node.op == "cast":
        attrs["dtype"] = change(node.dtype)
    return op(node.op, *leaves, **attrs)


def _in_int64(node: Node, args: Sequence[Expected], usual: Usual, result: bool) -> Expected:
    try:
        wide = _retyped(node, lambda dtype: "int64" if _is_narrow(dtype) else dtype, result)
    except ValueError:  # it takes only the narrow dtype, as a bitcast does
        wide = node
    return usual([wrapped(x, arg.dtype) for x, arg in zip(args, wide.args, strict=True)], wide)


def plain(node: Node, args: Sequence[Expected], usual: Usual) -> Expected:
    """The op's own expectation, on operands that may not have been wrapped."""
    pairs = zip(args, node.args, strict=True)
    if all(arg.dtype not in INTEGERS or x.value.dtype == arg.dtype for x, arg in pairs):
        return usual(args, node)
    wide = _in_int64(node, args, usual, result=False)
    return wide if only_moves_data(node) else wrapped(wide, node.dtype)


def _unwrapped(step: Step) -> Iterator[Allowed]:
    node = step.node
    # Most compilers with this fault do wrap in a cast, so a cast has to be asked for by name.
    is_asked_for = node.op != "cast" or step.rule.selector.ops or step.rule.selector.pattern
    if not _is_narrow(node.dtype) or step.is_result or not is_asked_for:
        return
    wide = _in_int64(node, step.args, step.usual, result=True)
    if ITEMSIZE[node.dtype] == 4:
        yield Allowed("in 64 bits", wide)
        return
    # C computes a narrow integer as an int, and leaves it undefined if that overflows too.
    signed = wide.with_unchecked(_outside(wide, "int32"))
    if node.op == "cast":
        signed = wrapped(wrapped(wide, "int32"), "int64")
    yield Allowed("in an int32", signed)
    if node.dtype in UNSIGNED and _outside(wide, "uint32").any():  # as WGSL holds it
        yield Allowed("in a uint32", wrapped(wrapped(wide, "uint32"), "int64"))


def _saturated(step: Step) -> Iterator[Allowed]:
    if _is_narrow(step.node.dtype):
        wide = _in_int64(step.node, step.args, step.usual, result=True)
        yield Allowed("saturated", _converted(wide, step.node.dtype, "saturates"))


def _converted(x: Expected, dtype: str, overflow: str) -> Expected:
    """To an integer dtype. A value that does not fit "saturates", "wraps", or gives the "least".

    Or it "clamps": it saturates at the greatest float32 that fits.
    """
    least, most = integer_range(dtype)

    def convert(value: Array) -> Array:
        below, above = value < least, value >= most + 1
        result = np.where(below | above, 0, value).astype(dtype)
        if overflow == "wraps":
            return np.where(below | above, value.astype("int64").astype(dtype), result)
        result[below | above] = least
        result[above & (overflow == "saturates")] = most
        result[above & (overflow == "clamps")] = most - (most >> 24)
        return result

    ends = _changed(x, convert)
    low, high = np.minimum(ends.low, ends.high), np.maximum(ends.low, ends.high)
    result = Expected(ends.value, low, low if np.array_equal(low, high) else high)
    return result.with_unchecked(x.unchecked, np.isnan(x.low))


def _in_other_dtype(step: Step) -> Iterator[Allowed]:
    """The operands are converted, the op is done in that dtype, and its result is converted back.

    Hardware differs in what a conversion makes of a value that does not fit.
    """
    node, inner = step.node, step.rule.effect.computes_in
    wanted = step.rule.selector.dtypes or (operand_dtype(node),)
    other = _retyped(node, lambda dtype: inner if is_named(dtype, wanted) else dtype, result=True)
    if [arg.dtype for arg in other.args] == [arg.dtype for arg in node.args]:
        return

    def cast(x: Expected, source: str, dtype: str, side: str) -> Expected:
        if source == dtype:
            return x
        if x.is_float:  # it was stored, so it has not kept the extra bits of a fused op
            x = _changed(x, partial(rounding.nearest, format=FORMATS[source]))
        if dtype in INTEGERS:
            usual, *others = _OVERFLOWS[x.is_float]
            others = others if _outside(x, dtype).any() else []
            chosen = (name for name in others if step.prefers(step.rule, f"{side} {name}"))
            return _converted(x, dtype, next(chosen, usual))
        format = FORMATS[dtype]
        if not x.is_float:
            return _changed(x, lambda value: value.astype(dtype).astype("float64"))
        overflows = side == "operand" and (np.abs(x.value) > format.largest).any()
        if overflows and step.prefers(step.rule, "operand saturates"):
            x = _changed(x, lambda value: np.clip(value, -format.largest, format.largest))
        return _changed(x, partial(rounding.nearest, format=format))

    triples = zip(step.args, node.args, other.args, strict=True)
    args = [cast(x, arg.dtype, leaf.dtype, "operand") for x, arg, leaf in triples]
    yield Allowed("converted", cast(step.apply(other, args), other.dtype, node.dtype, "result"))


def _by_formula(step: Step) -> Iterator[Allowed]:
    """Within the rule's ceiling of its formula, where its `input_range` holds."""
    effect, node = step.rule.effect, step.node
    if not (where := reach(effect, step.args if is_elementwise(node) else (), node.shape)).any():
        return
    x = step.evaluate(expressions.build(expressions.parse(effect.becomes), step.named, node))
    if effect.has_ceiling and x.is_float:
        most = rounding.finite_or_zero(ceiling(effect, node.dtype, x.value))
        x = x.widened_to(x.low - most).widened_to(x.high + most)
    if effect.input_range:
        x = merged(where, x, plain(node, step.args, step.usual))
    yield Allowed("formula", x)


def _within_share_of_terms(step: Step, x: Expected) -> Expected | None:
    """The size of a sum's terms is the same op on the magnitudes of its float operands."""
    if not x.is_float:
        return None
    sizes = [Expected.exactly(np.abs(arg.value)) if arg.is_float else arg for arg in step.args]
    share = step.rule.effect.max_of_terms or 0
    most = rounding.finite_or_zero(share * np.abs(step.usual(sizes, step.node).value))
    return x.widened_to(x.value - most).widened_to(x.value + most)


def bit_patterns(x: Expected, source: str, dtype: str) -> Expected:
    """A bitcast from floats to integers that keeps an interval, where the oracle gives it up."""
    ends = [np.asarray(end).astype(source).view(dtype) for end in (x.low, x.high)]
    unordered = np.isnan(x.low) | (np.signbit(x.low) != np.signbit(x.high))
    result = Expected(ends[0], np.minimum(*ends), np.maximum(*ends))
    return result.with_unchecked(x.unchecked, unordered)


BEHAVIOURS = {
    "flushes-subnormals": Behaviour(
        operand=lambda x, dtype, node: _flushed(x, dtype),
        result=lambda step, x: _flushed(x, step.node.dtype),
    ),
    "skips-nan": Behaviour(operand=_without_nan),
    "does-not-wrap": Behaviour(instead=_unwrapped),
    "saturates": Behaviour(instead=_saturated),
    "does-not-round": Behaviour(instead=_unrounded),
    "regroups-constants": Behaviour(instead=_regrouped),
    "assumes-no-overflow": Behaviour(result=_open_overflow, is_last_resort=True),
}


def behaviour_of(effect: Effect) -> Behaviour:
    """Every effect as a behaviour, which does nothing if the effect is only limits."""
    if effect.becomes:
        return Behaviour(instead=_by_formula)
    if effect.max_of_terms:
        return Behaviour(result=_within_share_of_terms)
    if effect.computes_in:
        return Behaviour(instead=_in_other_dtype)
    return BEHAVIOURS.get(effect.behaviour, Behaviour())
