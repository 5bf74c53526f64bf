"""Ops that only move data, which must arrive bit for bit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph.dtypes import Array
from ...graph.node import Node
from ...graph.random import Random
from ...numerics.expected import Expected
from ..record import Context, Op, Sample, Sampler
from ..windows import Box, Crop, Cropper, Windows


@dataclass(frozen=True, kw_only=True)
class Movement(Op):
    """`move(*arrays, **attrs)` does it in NumPy. An attribute `value` is what it fills with."""

    move: Callable[..., Any]
    samples: Sampler
    crops: Cropper
    is_view: bool = False  # each element of the result is one of the only operand's
    hides_elements: bool = False  # the operand has elements that a whole result does not show
    keeps_values: bool = True

    def sample(self, x: Node, random: Random) -> Sample:
        return self.samples(x, random)

    def crop(self, node: Node, box: Box, inner: Windows) -> Crop:
        return self.crops(node, box, inner)

    def cost(self, node: Node) -> int:
        return node.size

    def inner_axes(self, node: Node) -> Sequence[int]:
        return range(len(node.shape)) if self.hides_elements else ()

    def align(self, node: Node, array: Array) -> Array | None:
        return np.asarray(self.move(array, **node.attrs)) if self.is_view else None

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        def move(arrays: Sequence[Any], **overrides: Any) -> Array:
            return np.asarray(self.move(*arrays, **{**node.attrs, **overrides}))

        unchecked = None
        if any(arg.unchecked is not None for arg in args):
            masks = [
                np.zeros(x.value.shape, bool) if x.unchecked is None else x.unchecked for x in args
            ]
            unchecked = move(masks, value=False) if "value" in node.attrs else move(masks)
        if all(arg.bit_exact is not None for arg in args):
            return Expected.exactly(move([arg.bit_exact for arg in args]), unchecked)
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


@dataclass(frozen=True, kw_only=True)
class Indexed(Movement):
    """A movement whose second operand holds indices along `axis`, or else along the first."""

    def inner_axes(self, node: Node) -> Sequence[int]:
        return [_axis(node)]

    def index_limits(self, node: Node) -> Mapping[int, int]:
        return {1: node.args[0].shape[_axis(node)]}

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        x, indices = args
        length = self.index_limits(node)[1]
        outside = (indices.value < 0) | (indices.value >= length)
        unknown = indices.with_unchecked(outside, indices.uncertain()).unchecked
        inside = np.where(outside, 0, indices.value)

        def move(array: Array, at: Array = inside) -> Array:
            return np.asarray(self.move(array, at, **node.attrs))

        result = x.map(move)
        if x.bit_exact is not None:
            result = Expected.exactly(move(x.bit_exact), result.unchecked)
        if unknown is None:
            return result
        # Sending the unknown indices to one more element, which is marked, shows where they lead.
        marks = np.zeros(np.add(x.value.shape, np.arange(x.value.ndim) == _axis(node)), bool)
        np.moveaxis(marks, _axis(node), 0)[length] = True
        return result.with_unchecked(move(marks, np.where(unknown, length, 0)))


def _axis(node: Node) -> int:
    return int(node.attrs.get("axis", 0))
