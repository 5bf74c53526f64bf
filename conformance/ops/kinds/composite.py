"""Ops that are defined by a graph of other ops, and held to that graph's bounds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from ...graph.dtypes import FLOATS, ITEMSIZE, Array
from ...graph.node import Node, tensor, walk
from ...numerics.bounds import OWN
from ...numerics.expected import Expected
from ..nodes import op
from ..record import Context, Op
from ..registry import OPS


def _stand_ins(node: Node) -> list[Node]:
    return [tensor(index, arg.shape, arg.dtype) for index, arg in enumerate(node.args)]


@lru_cache(maxsize=8)  # each trial asks again
def _forms_on_stand_ins(node: Node) -> tuple[Node, ...]:
    record = OPS[node.op]
    assert isinstance(record, Composite)
    return tuple(record.forms(_stand_ins(node), node.attrs))


def _cost(node: Node) -> int:
    steps = walk(_forms_on_stand_ins(node)[-1:])
    return sum(OPS[step.op].cost(step) for step in steps if not step.is_leaf)


@dataclass(frozen=True, kw_only=True)
class Composite(Op):
    """`definition(*operands, **attrs)` builds the nodes. Only the oracle may use it.

    It may return a list of forms that differ only in how they round. The first gives the answer,
    and what any of them allows is accepted, except an overflow of float16, which a kernel can
    avoid. The last should be the least accurate, since gradients and RMS errors are held to it.
    """

    definition: Callable[..., Node | Sequence[Node]]
    cost: Callable[[Node], int] = _cost
    # From the node and its operands' values: the results that have no one right answer,
    undefined: Callable[..., Array] | None = None
    # and an absolute error that is allowed beyond the definition's.
    slack: Callable[..., Array] | None = None
    # From the node, a profile's `Products` and the operands' values: what a transform may add.
    transform_error: Callable[..., Array] | None = None

    @property
    def differentiable(self) -> bool:
        return True  # through its definition, if it has no `derivative`

    def forms(self, operands: Sequence[Node], attrs: Mapping[str, Any]) -> list[Node]:
        built = self.definition(*operands, **attrs)
        return [built] if isinstance(built, Node) else list(dict.fromkeys(built))

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        operands, forms = _stand_ins(node), list(_forms_on_stand_ins(node))
        if trial := context.trial:
            forms = [forms[trial.form % len(forms)]]
        # Give each form a dummy consumer, so that it may fuse with an addition if the node may.
        reader = "add" if context.feeds_an_addition(node) else "maximum"
        is_read = context.is_intermediate(node) and node.dtype in FLOATS and not trial
        if is_read and forms[0].op == "cast" and forms[0].args[0].dtype == "float32":
            forms.append(forms[0].args[0])  # inside a chain, a 16-bit result may stay in float32
        readers = [op(reader, form, form) for form in forms if is_read]
        each = context.expect([*forms, *readers], dict(zip(operands, args, strict=True)))
        result = reduce(partial(_or, node.dtype), each[: len(forms)])
        values = [arg.value for arg in args]
        if self.slack:
            slack = self.slack(node, *values)
            is_generous = trial and ITEMSIZE[node.dtype] == 2  # as 16-bit bounds all are
            result = _with_slack(result, slack / 8 if is_generous else slack)
        products = context.profile.products_of(node.dtype)
        if self.transform_error and products.transforms:
            error = self.transform_error(node, products, *values)
            # A transform spreads a NaN or an infinity to the neighbours.
            result = result.with_unchecked(~np.isfinite(error))
            # The typical error is a small part of the greatest.
            result = _with_slack(result, error / 8 if trial else error) if error.any() else result
        if self.undefined:
            result = result.with_unchecked(self.undefined(node, *values))
        return replace(result, rule=f"{self.bound_text or 'as its definition'} ({OWN})")


def _with_slack(x: Expected, slack: Array) -> Expected:
    return replace(x, low=x.low - slack, high=x.high + slack, bit_exact=None)


def _or(dtype: str, first: Expected, other: Expected) -> Expected:
    usable = np.isfinite(other.low) & np.isfinite(other.high) & ~other.unchecked_mask
    low = np.where(usable & (other.low < first.low), other.low, first.low)
    high = np.where(usable & (other.high > first.high), other.high, first.high)
    result = replace(first, low=low, high=high, signed_zero=False, bit_exact=None)
    # Where one form has no finite bound and the other differs, no interval holds both.
    same = (other.low == first.low) & (other.high == first.high)
    same |= np.isnan(other.low) & np.isnan(first.low)
    undecided = np.isnan(first.low) if dtype == "float16" else np.isnan(first.low) | ~usable
    return result.with_unchecked(undecided & ~same, None if dtype == "float16" else other.unchecked)
