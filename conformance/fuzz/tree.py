"""The nodes of one random graph, which grow by applying ops to those before."""

from collections.abc import Sequence
from contextlib import suppress

from ..generator import roles
from ..generator.growth import Data, Growth
from ..generator.values import extremes
from ..generator.views import VIEWS
from ..graph.dtypes import FORMATS, Shape, integer_range
from ..graph.node import Node, constant, walk
from ..graph.random import Random
from ..ops import Elementwise, Op, Operand, op
from .vocabulary import Vocabulary

MOST_OPS = 30
# Half of the new operands are plain inputs.
_ROLES = (*VIEWS, *roles.FIXED, *roles.ROLES)
_ROLES += ("",) * len(_ROLES)


def op_count(*roots: Node) -> int:
    return sum(not node.is_leaf for node in walk(roots))


class Tree:
    """`nodes` are those that an op may be applied to, the newest last."""

    def __init__(
        self, vocabulary: Vocabulary, data: Data, constant_odds: int, random: Random
    ) -> None:
        self.growth = Growth(data, random, vocabulary.allows)
        self.nodes: list[Node] = []
        self._constant_odds = constant_odds  # in 6, for an elementwise op's other operand
        self._vocabulary, self._random = vocabulary, random
        self._constants: list[float] = []

    def start(self, record: Op, shape: Shape, dtype: str) -> None:
        """The first node is an operand of `record`, in any role. Raises ValueError."""
        self.nodes.append(self._in_any_role(record, Operand(shape, dtype), ()))

    def apply(self, record: Op, x: Node) -> bool:
        """Add the op to the graph, if the way that is drawn suits `x` and its values."""

        def supply(wanted: Operand, before: Sequence[Node]) -> Node:
            return self._operand(record, x, wanted, before)

        with suppress(ValueError):
            node = roles.apply(self.growth, record, x, self._random, {}, supply)
            if isinstance(record, Elementwise) and len(node.args) == 2 and self._one_in(10):
                node = op(record.name, *reversed(node.args))
            judge = self.growth.checked if self._one_in(5) or not x.size else self.growth.telling
            if node not in self.nodes and op_count(node) < MOST_OPS:
                self.nodes.append(judge(node))
                return True
        return False

    def ends(self) -> list[Node]:
        """The nodes that no other reads, the one with the most ops first."""
        read = {arg for node in walk(self.nodes) for arg in node.args}
        ends = [node for node in self.nodes if not node.is_leaf and node not in read]
        return sorted(ends, key=op_count, reverse=True)

    def stack_ends(self) -> None:
        """Join the branches that have one shape, so that one output shows them all."""
        groups: dict[Shape, list[Node]] = {}
        for node in self.ends():
            groups.setdefault(node.shape, []).append(node)
        for group in groups.values():
            dtype = next((node.dtype for node in group if node.dtype != "bool"), "bool")
            with suppress(ValueError):
                parts = [
                    op("cast", x, dtype=dtype) if x.dtype == "bool" != dtype else x for x in group
                ]
                parts = [part for part in parts if part.dtype == dtype]
                while len(parts) > 1 and op_count(*parts) >= MOST_OPS:
                    parts.pop()
                self.nodes += [self.growth.checked(op("stack", *parts))] if len(parts) > 1 else []

    def _one_in(self, count: int) -> bool:
        return not self._random.pick(range(count))

    def _operand(self, record: Op, x: Node, wanted: Operand, before: Sequence[Node]) -> Node:
        """A test of x, a constant, a node that the graph has already, or a new one in any role."""
        random, broadcasts = self._random, isinstance(record, Elementwise)
        if wanted.limits:
            return self._in_any_role(record, wanted, before)
        if wanted.dtype == "bool" != x.dtype and wanted.shape == x.shape:
            with suppress(ValueError):  # so that a selection may amount to a maximum or a clip
                test = self._vocabulary.pick("comparison", x.dtype, random)
                other = self._operand(test, x, Operand(x.shape, x.dtype), [x])
                return self.growth.checked(op(test.name, x, other))
        elif broadcasts and random.pick(range(6)) < self._constant_odds:
            self._constants.append(self._scalar(x, wanted.dtype))
            return constant(self._constants[-1], wanted.dtype)
        fitting = [
            node
            for node in self.nodes
            if node.dtype == wanted.dtype
            and (node.shape == wanted.shape or (broadcasts and _broadcast(node.shape, x.shape)))
            and (node != x or self._one_in(4))
        ]
        if fitting and not self._one_in(4):
            under_x = set(walk([x]))  # a branch that nothing reads yet would be lost
            return random.pick([n for n in fitting if n.args and n not in under_x] or fitting)
        return self._in_any_role(record, wanted, before)

    def _scalar(self, x: Node, dtype: str) -> float:
        """A constant that tempts a rewrite. A compiler's guards turn on such bounds and signs."""
        random, beside = self._random, self.growth.value(x)
        if dtype == "bool":
            return random.pick([False, True])
        ends = (beside.min().item(), beside.max().item()) if beside.size else ()
        near = [int(value) for value in (*self._constants, *ends) if abs(value) < 2**64] or [0]
        is_tame = dtype in FORMATS and not self.growth.data.wild
        value: float = random.pick(
            [
                *(random.pick([2, 3, 4, 5, 6, 7, 8, 16]) for _ in range(2)),
                *(random.pick([-2, -3, -4, -5, -7, -8]) for _ in range(2)),
                random.pick([0, 1, -1]),
                random.pick(near) + random.pick([-1, 0, 0, 1]),
                random.pick(near) * random.pick([-1, 1, 2]),
                random.pick([0.5, -0.25]) if is_tame else extremes(random, dtype, 1).item(),
            ]
        )
        if dtype in FORMATS:
            return float(value)
        least, greatest = integer_range(dtype)
        return min(max(value if least else abs(value), least), greatest)

    def _in_any_role(self, record: Op, wanted: Operand, before: Sequence[Node]) -> Node:
        with suppress(ValueError):
            role = self._random.pick(_ROLES)
            return self.growth.checked(
                roles.in_role(self.growth, role, record, self._random, wanted, before)
            )
        return self.growth.checked(roles.in_role(self.growth, "", record, self._random, wanted, ()))


def _broadcast(one: Shape, other: Shape) -> bool:
    return all(a == b or 1 in (a, b) for a, b in zip(one[::-1], other[::-1], strict=False))
