"""Ops that are defined by a graph of other ops, and held to that graph's bounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...model.node import Node, tensor, walk
from ...model.random import Random
from ...numerics.bounds import OWN
from ...numerics.expected import Expected
from ..record import Context, Op, Sample, Sampler
from ..registry import OPS
from ..windows import Box, Crop, Cropper, Windows


@dataclass(frozen=True, kw_only=True)
class Composite(Op):
    """`definition(*operands, **attrs)` builds the nodes. Only the oracle may use it."""

    definition: Callable[..., Node]
    samples: Sampler
    crops: Cropper

    def sample(self, x: Node, random: Random) -> Sample:
        return self.samples(x, random)

    def crop(self, node: Node, box: Box, inner: Windows) -> Crop:
        return self.crops(node, box, inner)

    def cost(self, node: Node) -> int:
        steps = walk([self._defined(node)[1]])
        return sum(OPS[step.op].cost(step) for step in steps if not step.is_leaf)

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        operands, output = self._defined(node)
        (result,) = context.expect([output], dict(zip(operands, args, strict=True)))
        return replace(result, rule=f"as its definition ({OWN})")

    def _defined(self, node: Node) -> tuple[list[Node], Node]:
        """The definition, built on new inputs that stand for the node's operands."""
        operands = [tensor(index, arg.shape, arg.dtype) for index, arg in enumerate(node.args)]
        return operands, self.definition(*operands, **node.attrs)
