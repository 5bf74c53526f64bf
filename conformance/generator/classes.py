"""The classes of op: groups that a compiler fuses and rewrites in like ways."""

from functools import cache

from ..graph.node import tensor
from ..graph.random import Random
from ..ops import ELEMENTWISE, OPS, Op

# The members that optimisers match most often. One that stands twice is drawn twice as often.
TYPICAL = {
    "addition": "add add subtract",
    "arithmetic": "multiply multiply divide floor_divide remainder bitwise_xor",
    "function": "negative abs square exp sqrt reciprocal bitwise_not",
    "comparison": "less equal greater_equal not_equal",
    "selection": "relu maximum minimum where clip",
    "cast": "cast",
    "layout": "transpose transpose reshape slice flip broadcast_to",
    "padding": "pad pad concatenate",
    "reduction": "sum sum max min mean",
    "row": "cumsum softmax layernorm",
    "product": "matmul matmul matmul conv",
    "window": "max_pool avg_pool",
    "index": "take gather",
}
CLASSES = tuple(TYPICAL)

# An op that neither table names has the class of its family.
_OTHERS = {
    "selection": "relu6",
    "padding": "stack triu tril",
    "row": "cumprod cummax sort argsort topk argtopk batch_norm group_norm rotary",
    "product": "conv_transpose quantized_matmul",
}
_OF_FAMILY = {
    "unary": "function",
    "binary": "arithmetic",
    "reduce": "reduction",
    "softmax": "row",
    "matmul": "product",
    "attention": "product",
    "conv": "window",
    "cast": "cast",
    "quantized": "cast",
    "index": "index",
}


@cache
def class_of(name: str) -> str:
    for kind, members in (*TYPICAL.items(), *_OTHERS.items()):
        if name in members.split():
            return kind
    record = OPS[name]
    if name in ELEMENTWISE and "float32" in record.dtypes:
        _, dtype, _ = record.infer([tensor(0, (), "float32")] * record.arity, {})
        if dtype == "bool":
            return "comparison"
    return _OF_FAMILY.get(record.family, "layout")


def typical(kind: str, dtype: str, random: Random) -> Op:
    """A member of the class that takes the dtype. Raises ValueError if there is none."""
    members = [OPS[name] for name in TYPICAL[kind].split() if dtype in OPS[name].dtypes]
    if not members:
        raise ValueError(f"no {kind} takes {dtype}")
    return random.pick(members)
