"""Ops that only move data, which must arrive bit for bit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...graph.dtypes import Array
from ...graph.node import Node
from ...numerics.expected import Expected
from ..record import Context, Op
from ..registry import OPS


def _align(node: Node, array: Array) -> Array | None:
    record = OPS[node.op]
    assert isinstance(record, Movement)
    return np.asarray(record.move(array, **node.attrs)) if record.is_view else None


@dataclass(frozen=True, kw_only=True)
class Movement(Op):
    """`move(*arrays, **attrs)` does it in NumPy. An attribute `value` is what it fills with."""

    move: Callable[..., Any]
    is_view: bool = False  # it has one operand, and the result holds nothing but its elements
    align: Callable[[Node, Array], Array | None] = _align
    keeps_values: bool = True
    passes_gradients: bool = True

    @property
    def differentiable(self) -> bool:
        return self.passes_gradients  # by moving the cotangent back

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        if self.index_limits(node):
            return self._expect_indexed(node, *args)

        def move(arrays: Sequence[Any], **overrides: Any) -> Array:
            return np.asarray(self.move(*arrays, **{**node.attrs, **overrides}))

        unchecked = None
        if any(arg.unchecked is not None for arg in args):
            masks = [arg.unchecked_mask for arg in args]
            unchecked = move(masks, value=False) if "value" in node.attrs else move(masks)
        fill = node.attrs.get("value")  # if it is NaN, it may be any NaN
        if all(arg.bit_exact is not None for arg in args) and fill == fill:
            bit_exact = move([arg.bit_exact for arg in args])
            if not self.is_view:
                return Expected.exactly(bit_exact, unchecked)
            value = move([args[0].value])  # which costs less than converting the bits again
            return replace(
                Expected.point(value), unchecked=unchecked, bit_exact=bit_exact, rule=args[0].rule
            )
        low = move([arg.low for arg in args])
        high = low if all(arg.is_point for arg in args) else move([arg.high for arg in args])
        is_low = all(arg.value is arg.low for arg in args)
        return Expected(
            low if is_low else move([arg.value for arg in args]),
            low,
            high,
            unchecked=unchecked,
            signed_zero=all(arg.signed_zero for arg in args),
            rule=args[0].rule,
        )

    def _expect_indexed(self, node: Node, x: Expected, *indices: Expected) -> Expected:
        """Each index tensor goes with one of `inner_axes`, in order."""

        def move(array: Array, at: Sequence[Array]) -> Array:
            return np.asarray(self.move(array, *at, **node.attrs))

        if 0 in self.index_limits(node).values():  # every index is outside an empty axis
            zeros = Expected.exactly(np.zeros(node.shape, node.dtype))
            return zeros.with_unchecked(np.ones(node.shape, bool))
        inside, marked, is_known = [], [], True
        for each, length in zip(indices, self.index_limits(node).values(), strict=True):
            outside = (each.value < 0) | (each.value >= length)
            unknown = each.unknown(outside)
            inside.append(np.where(outside, 0, each.value))
            marked.append(inside[-1] if unknown is None else np.where(unknown, length, 0))
            is_known &= unknown is None
        result = x.map(lambda array: move(array, inside))
        if x.bit_exact is not None:
            result = Expected.exactly(move(x.bit_exact, inside), result.unchecked)
        if is_known:
            return result
        # To find the results of unknown indices, point those indices at an extra, marked element.
        widths = [(0, int(axis in self.inner_axes(node))) for axis in range(x.value.ndim)]
        marks = np.pad(np.zeros(x.value.shape, bool), widths, constant_values=True)
        return result.with_unchecked(move(marks, marked))


# For a movement whose second operand holds indices along `axis`, or else along the first axis.
INDEXED: dict[str, Any] = {
    "inner_axes": lambda node: [node.attrs.get("axis", 0)],
    "index_limits": lambda node: {1: node.args[0].shape[node.attrs.get("axis", 0)]},
}
