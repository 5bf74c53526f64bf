"""Ops that are sums of products of two operands, which the oracle sees as one matrix product."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...graph.dtypes import FLOAT8, FORMATS, Array
from ...graph.node import Node
from ...numerics.expected import Expected, any_along, as_operand
from ...numerics.matrices import matrix_product
from ..record import Context, Op
from .elementwise import overflows


@dataclass(frozen=True, kw_only=True)
class Contraction(Op):
    # terms(node, x, y) lays the operands out as stacks of matrices whose product is the result.
    terms: Callable[[Node, Expected, Expected], tuple[Expected, Expected]]
    arrange: Callable[[Node, Array], Array] = lambda node, product: product.reshape(node.shape)
    # By default, the first operand's last axis is the one that is summed.
    cost: Callable[[Node], int] = lambda node: 2 * node.size * node.args[0].shape[-1]
    inner_axes: Callable[[Node], Sequence[int]] = lambda node: [len(node.args[0].shape) - 1]

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        x, y = self.terms(node, *args)
        if node.dtype in FORMATS:
            model = context.model(node.args[0].dtype)
            products = context.profile.products_of(model.dtype)
            x, y = as_operand(x, model), as_operand(y, model)
            if model.dtype in FLOAT8:  # nothing multiplies in 8 bits, so no product rounds to them
                model = model.of(node.dtype)
            own = model.of(node.dtype).for_result(context.is_intermediate(node))
            result = matrix_product(x.estimate(model), y.estimate(model), own, products)
        else:
            x, y = x.with_unchecked(x.uncertain()), y.with_unchecked(y.uncertain())
            result = Expected.exactly(x.value.astype(node.dtype) @ y.value.astype(node.dtype))
            if context.profile.integer_overflow == "optional":
                reach = np.abs(x.value.astype(float)) @ np.abs(y.value.astype(float))
                result = result.with_unchecked(overflows(np.zeros(()), reach, node.dtype))
        result = result.with_unchecked(any_along(x.unchecked, -1), any_along(y.unchecked, -2))
        return result.map(lambda product: self.arrange(node, product))
