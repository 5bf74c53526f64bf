"""What a backend claims, sorted by the kind of each op's record. A new op needs no entry here."""

from ..graph.dtypes import RECORDS
from ..graph.node import Node, tensor
from ..graph.protocol import Capabilities
from ..ops import OPS, Contraction, Elementwise, Movement, Op, Reduction

# What other ops are built from, and index arithmetic: compilers have most of their rules for these.
_MUCH_REWRITTEN = """
    add multiply floor_divide remainder maximum negative less divide sum max pad slice reshape
"""
_FAVOUR = 4


class Vocabulary:
    def __init__(self, claims: Capabilities) -> None:
        dtypes = RECORDS if claims.dtypes is None else claims.dtypes
        names = OPS if claims.ops is None else claims.ops
        self.features = frozenset(claims.features)
        self.dtypes = [dtype for dtype in RECORDS if dtype in dtypes]
        self.ops = [
            record
            for name, record in sorted(OPS.items())
            if (record.feature in self.features if record.feature else name in names)
            and record.feature != "devices"  # those are put around a whole graph
            and set(record.dtypes) & set(self.dtypes)
        ]
        self._names = {"input", "constant", *(record.name for record in self.ops)}
        self.kinds: dict[str, list[Op]] = {}  # with each op as often as it is to be drawn
        for record in self.ops:
            weight = _FAVOUR if record.name in _MUCH_REWRITTEN.split() else 1
            self.kinds.setdefault(_kind(record), []).extend([record] * weight)
        self.comparisons = self.kinds.get("comparison", [])

    def has(self, node: Node) -> bool:
        return node.op in self._names and node.dtype in self.dtypes


def _kind(record: Op) -> str:
    if record.name == "where" or record.family == "cast":
        return "selection" if record.name == "where" else "cast"
    if not isinstance(record, Elementwise):
        kinds = {Movement: "layout", Reduction: "reduction", Contraction: "contraction"}
        return next((name for kind, name in kinds.items() if isinstance(record, kind)), "other")
    operands = record.arity
    if "int32" not in record.dtypes:
        is_exact = record.strict.of("float32").tolerance is None
        return "piecewise" if is_exact else "function"
    if operands == 1:
        return "piecewise"
    _, dtype, _ = record.infer([tensor(0, (), "int32")] * operands, {})
    return "comparison" if dtype == "bool" else "arithmetic"
