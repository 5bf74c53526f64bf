"""What a backend claims, sorted by class of op. A new op needs no entry here."""

from ..generator.classes import TYPICAL, class_of
from ..graph.dtypes import RECORDS
from ..graph.node import Node
from ..graph.protocol import Capabilities
from ..graph.random import Random
from ..ops import OPS, Op
from ..ops.queries import computes

_FAVOUR = 4  # how much more often a typical op is drawn: compilers have most rules for those
_MOST_COST = 200_000
_MOST_PRECISE_COST = 200  # the references of float64 come from mpmath


class Vocabulary:
    def __init__(self, claims: Capabilities) -> None:
        self.features = frozenset(claims.features)
        self.dtypes = [name for name in RECORDS if claims.dtypes is None or name in claims.dtypes]
        self.ops = [
            record
            for name, record in sorted(OPS.items())
            if not record.feature  # those are put around a whole graph
            and (claims.ops is None or name in claims.ops)
            and set(record.dtypes) & set(self.dtypes)
        ]
        self._names = {"input", "constant", *(record.name for record in self.ops)}
        self._classes: dict[str, list[Op]] = {}
        for record in self.ops:
            kind = class_of(record.name)
            weight = 1 + _FAVOUR * TYPICAL[kind].split().count(record.name)
            self._classes.setdefault(kind, []).extend([record] * weight)

    def pick(self, kind: str, dtype: str, random: Random) -> Op:
        """An op of the class that takes the dtype, or any op if none is claimed."""
        suited = [each for each in self._classes.get(kind, ()) if dtype in each.dtypes]
        return random.pick(suited or self.ops)

    def allows(self, node: Node) -> bool:
        """Whether the node is claimed, and cheap enough to judge."""
        is_claimed = node.feature in self.features if node.feature else node.op in self._names
        if not is_claimed or node.dtype not in self.dtypes or len(node.shape) > 6:
            return False
        if not computes(node):
            return True
        precise = any(arg.dtype == "float64" for arg in node.args)
        return OPS[node.op].cost(node) <= (_MOST_PRECISE_COST if precise else _MOST_COST)
