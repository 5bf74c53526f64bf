"""The input classes that suit an op. The first of an op's classes finds a misplaced element."""

from conformance import Node
from conformance.dtypes import FLOATS
from conformance.generator import floats, integers, values
from conformance.generator.builder import Classes
from conformance.ops import OPS, Contraction, Elementwise, Movement, Reduction

from . import casts, indexing, layers, pairs, products, reductions, unary

_BY_NAME = {**casts.BY_NAME, **indexing.BY_NAME, **layers.BY_NAME}


def classes(node: Node) -> Classes:
    record = OPS[node.op]
    if node.op in _BY_NAME:
        return _BY_NAME[node.op](node)
    if isinstance(record, Elementwise):
        return unary.classes(node) if record.arity == 1 else pairs.classes(node)
    if isinstance(record, Reduction):
        return reductions.classes(node)
    if isinstance(record, Contraction) and record.name.startswith("matmul"):
        return products.classes(node)
    if isinstance(record, Movement):
        return _of_moved_data(node.dtype)
    return {"exact": values.exact, "ordinary": values.ordinary}


def _of_moved_data(dtype: str) -> Classes:
    """Moving data by arithmetic, such as adding a padded zero, spoils only the unusual values."""
    if dtype in FLOATS:
        unusual = {"special": floats.special, "subnormal": floats.subnormal}
        return {"ordinary": floats.uniform, **unusual}
    return {"ordinary": values.ordinary} | ({} if dtype == "bool" else {"wide": integers.anything})
