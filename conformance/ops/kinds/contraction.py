"""Ops that are sums of products of two operands, which the oracle sees as one matrix product."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...graph.dtypes import FLOAT8, FORMATS, Array
from ...graph.node import Node
from ...graph.random import Random
from ...numerics import sums
from ...numerics.expected import Expected, as_operand
from ..record import Context, Op, Sample, Sampler
from ..windows import Box, Crop, Cropper, Windows
from .elementwise import overflows


@dataclass(frozen=True, kw_only=True)
class Contraction(Op):
    # terms(node, x, y) lays the operands out as stacks of matrices whose product is the result.
    terms: Callable[[Node, Expected, Expected], tuple[Expected, Expected]]
    term_count: Callable[[Node], int]  # in each element of the result
    samples: Sampler
    crops: Cropper
    arrange: Callable[[Node, Array], Array] = lambda node, product: product.reshape(node.shape)
    summed_axes: Callable[[Node], Sequence[int]] = lambda node: ()  # that `crops` can shorten

    def sample(self, x: Node, random: Random) -> Sample:
        return self.samples(x, random)

    def crop(self, node: Node, box: Box, inner: Windows) -> Crop:
        return self.crops(node, box, inner)

    def cost(self, node: Node) -> int:
        return 2 * node.size * self.term_count(node)

    def inner_axes(self, node: Node) -> Sequence[int]:
        return self.summed_axes(node)

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        x, y = self.terms(node, *args)
        if node.dtype in FORMATS:
            model = context.model(node.args[0].dtype)
            x, y = as_operand(x, model), as_operand(y, model)
            if model.dtype in FLOAT8:  # nothing multiplies in 8 bits, so no product rounds to them
                model = model.of(node.dtype)
            own = model.of(node.dtype).for_result(context.is_intermediate(node))
            result = sums.matrix_product(x.estimate(model), y.estimate(model), own)
        else:
            x, y = x.with_unchecked(x.uncertain()), y.with_unchecked(y.uncertain())
            result = Expected.exactly(x.value.astype(node.dtype) @ y.value.astype(node.dtype))
            if context.profile.integer_overflow == "optional":
                reach = np.abs(x.value.astype(float)) @ np.abs(y.value.astype(float))
                result = result.with_unchecked(overflows(np.zeros(()), reach, node.dtype))

        def spread(unchecked: Array | None, axis: int) -> Array | None:
            return (
                None if unchecked is None else np.asarray(unchecked.any(axis=axis, keepdims=True))
            )

        result = result.with_unchecked(spread(x.unchecked, -1), spread(y.unchecked, -2))
        return result.map(lambda product: self.arrange(node, product))
