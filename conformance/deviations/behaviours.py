"""The behaviours that an entry can name, each as a change to what the oracle expects of one op."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import FORMATS, INTEGERS, ITEMSIZE, Array, Shape, integer_range
from ..graph.node import Node, tensor
from ..graph.profile import Profile
from ..numerics.expected import Expected
from ..ops import op
from ..oracle import Usual
from ..oracle.propagate import Propagation

FLUSHES, SKIPS_NAN = "flushes-subnormals", "skips-nan"
DOES_NOT_WRAP, DOES_NOT_ROUND = "does-not-wrap", "does-not-round"
REGROUPS, NO_OVERFLOW = "regroups-constants", "assumes-no-overflow"
BEHAVIOURS = (FLUSHES, SKIPS_NAN, DOES_NOT_WRAP, DOES_NOT_ROUND, REGROUPS, NO_OVERFLOW)

# What a chain of these ops amounts to: the ops, the reduction, and how an operand is inverted.
_CHAINS = [
    (("add", "subtract", "negative"), "sum", "negative"),
    (("multiply", "divide"), "prod", "reciprocal"),
]
_MOST_TERMS = 8
_WITHOUT_OVERFLOW = Profile(NO_OVERFLOW, integer_overflow="optional")


def _changed(x: Expected, change: Callable[[Array], Array]) -> Expected:
    """Apply a function that keeps the order of values."""
    low = change(x.low)
    high = low if x.is_point else change(x.high)
    return replace(x, value=change(x.value), low=low, high=high, residual=None, bit_exact=None)


def flushed(x: Expected, dtype: str) -> Expected | None:
    """With each subnormal a zero of its sign. None if there is none."""
    if dtype not in FORMATS:
        return None

    def is_subnormal(value: Array) -> Array:
        return np.asarray((value != 0) & (np.abs(value) < FORMATS[dtype].smallest_normal))

    if not (is_subnormal(x.low).any() or is_subnormal(x.high).any()):
        return None
    # The sign is the true answer's, since a bound around zero reaches the subnormals of both signs.
    zero = np.copysign(0.0, x.value)
    return _changed(x, lambda value: np.where(is_subnormal(value), zero, value))


def without_nan(x: Expected, node: Node) -> Expected | None:
    """With each NaN as the infinity that this minimum or maximum ignores. None if it has none."""
    if not x.is_float or not np.isnan(x.low).any():
        return None
    loser = np.inf if "min" in node.op else -np.inf
    return _changed(x, lambda value: np.where(np.isnan(value), loser, value))


def unrounded(node: Node, args: Sequence[Expected], usual: Usual) -> Expected | None:
    """The result of a cast to a float that rounds no further than to float32, if at all."""
    if node.op != "cast" or node.dtype not in FORMATS:
        return None
    if args[0].is_float:
        return replace(args[0], bit_exact=None)
    return usual(args, op("cast", *node.args, dtype="float32"))


def without_overflow(node: Node, args: Sequence[Expected], x: Expected) -> Expected | None:
    """With each integer that overflows left open. None if there is none."""
    if node.dtype not in INTEGERS:
        return None
    operands = [wrapped(each, arg.dtype) for each, arg in zip(args, node.args, strict=True)]
    free = Propagation([], [], _WITHOUT_OVERFLOW).step(node, operands).unchecked
    if node.op == "cast" and node.args[0].dtype in INTEGERS:
        least, most = integer_range(node.dtype)
        free = np.asarray((operands[0].low < least) | (operands[0].high > most))
    return x.with_unchecked(free) if free is not None and free.any() else None


def regrouped(node: Node) -> Node | None:
    """The chain of additions or multiplications that ends here, with its constants merged last.

    Three or more terms become a reduction, whose bound allows any order. None unless the chain
    has at least three operands, and a constant among them.
    """
    chain = next((chain for chain in _CHAINS if node.op in chain[0]), None)
    if chain is None:
        return None
    names, reduction, inverse = chain
    terms: list[tuple[Node, bool]] = []  # each with whether it is inverted
    waiting = [(node, False)]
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
        return None

    def merged(group: Sequence[tuple[Node, bool]], shape: Shape) -> Node:
        operands = [op(inverse, each) if inverted else each for each, inverted in group]
        operands = [op("broadcast_to", each, shape=shape) for each in operands]
        if len(operands) < 3:
            return functools.reduce(lambda x, y: op(names[0], x, y), operands)
        return op(reduction, op("stack", *operands, axis=0), axis=0)

    return op(names[0], merged(others, node.shape), merged(constants, ()))


def can_stay_unwrapped(dtype: str) -> bool:
    """An unwrapped value is held as an int64, which has no room for one of 64 bits."""
    return dtype in INTEGERS and ITEMSIZE[dtype] < 8


def defined_in_c(x: Expected, dtype: str) -> Expected:
    """C computes a narrow integer as an int, and leaves it undefined if that overflows too."""
    least, most = integer_range("int32")
    return x.with_unchecked((x.low < least) | (x.high > most)) if ITEMSIZE[dtype] < 4 else x


def is_unwrapped(x: Expected, dtype: str) -> bool:
    return dtype in INTEGERS and x.value.dtype != dtype


def unwrapped(node: Node, args: Sequence[Expected], usual: Usual) -> Expected:
    """The op on narrow integers, done in int64. Its operands may be held as that already."""
    dtypes = ["int64" if can_stay_unwrapped(arg.dtype) else arg.dtype for arg in node.args]
    leaves = [tensor(i, arg.shape, dtypes[i]) for i, arg in enumerate(node.args)]
    try:
        wide = op(node.op, *leaves, **node.attrs)
    except ValueError:  # it takes only the narrow dtype, as a bitcast does
        return usual([wrapped(x, arg.dtype) for x, arg in zip(args, node.args, strict=True)], node)
    return usual([wrapped(x, dtype) for x, dtype in zip(args, dtypes, strict=True)], wide)


def wrapped(x: Expected, dtype: str) -> Expected:
    """Integers converted to this dtype. Anything else stays as it is."""
    if not is_unwrapped(x, dtype):
        return x
    result = _changed(x, lambda value: value.astype(dtype))
    return result.with_unchecked(x.uncertain())


def bit_patterns(x: Expected, source: str, dtype: str) -> Expected:
    """A bitcast from floats to integers that keeps an interval, where the oracle gives it up."""
    ends = [np.asarray(end).astype(source).view(dtype) for end in (x.low, x.high)]
    unordered = np.isnan(x.low) | (np.signbit(x.low) != np.signbit(x.high))
    return Expected(ends[0], np.minimum(*ends), np.maximum(*ends)).with_unchecked(
        x.unchecked, unordered
    )
