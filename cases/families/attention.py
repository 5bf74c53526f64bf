"""What flash kernels get wrong: several blocks with ragged tails, masked blocks and long caches."""

from collections.abc import Iterator

from conformance import Case, op
from conformance.generator.builder import Builder, words
from conformance.generator.covering import Row, covering, in_groups_of
from conformance.ops import OPS

from ..kit.applied import Applied
from ..kit.shorthand import standard_if

# Queries and keys. Blocks are usually 32, 64 or 128 long.
_LENGTHS = {"70x70": (70, 70), "35x133": (35, 133), "133x67": (133, 67), "1x1025": (1, 1_025)}
_FACTORS = {
    "dtype": ("float16", "bfloat16", "float32"),
    "lengths": tuple(_LENGTHS),
    "depth": ("d64", "d128"),
    "mask": ("causal", "", "boolean"),
}
# Models keep positions before heads, and read the filled part of a cache. Fast kernels exist only
# for the usual depths, and apart for a few queries.
_VIEWED = {
    "dtype": ("float16", "float32"),
    "queries": ("q1", "q4", "q33"),
    "depth": ("d64", "d80"),
    "view": ("swapped", "gapped"),
}


def cases() -> Iterator[Case]:
    groups = [("dtype", "depth"), ("dtype", "mask"), ("dtype", "lengths"), ("lengths", "mask")]
    for position, (row, each) in enumerate(covering(_FACTORS, groups, _attention, "flash")):
        form = words("blocks", row["lengths"], row["depth"], row["mask"])
        yield from each.cases(form, "standard" if position else "quick")
    for dtype in _FACTORS["dtype"]:
        each = _of_shapes(dtype, (1, 1, 5, 64), (1, 1, 200, 64), "additive")
        yield from each.cases("blocks-5x200-additive", "standard", count=5)
        each = _of_shapes(dtype, (1, 2, 1, 64), (1, 1, 4_099, 64), "")
        yield from each.cases("long-cache", standard_if(dtype == "float16"), count=3)
    for row, each in covering(_VIEWED, in_groups_of(2, _VIEWED), _viewed, "flash views"):
        form = words("blocks", *(row[name] for name in ("queries", "depth", "view")))
        yield from each.cases(form, "standard", count=1)


def _viewed(row: Row) -> Applied:
    builder, depth = Builder(row["dtype"]), int(row["depth"][1:])
    lengths = (int(row["queries"][1:]), 21, 21)
    node = op("attention", *(builder.view(row["view"], (2, 2, n, depth)) for n in lengths))
    return Applied(OPS["attention"], builder, node, node)


def _attention(row: Row) -> Applied:
    (queries, keys), depth = _LENGTHS[row["lengths"]], int(row["depth"][1:])
    if queries == 1 and row["mask"] == "causal":
        raise ValueError("it would attend to one key")
    heads = 2 if queries == 1 else 1
    return _of_shapes(row["dtype"], (1, heads, queries, depth), (1, 1, keys, depth), row["mask"])


def _of_shapes(dtype: str, q: tuple[int, ...], cache: tuple[int, ...], mask: str) -> Applied:
    builder = Builder(dtype)
    operands = [builder.new(q), builder.new(cache), builder.new(cache)]
    if mask in ("boolean", "additive"):
        operands.append(builder.new((q[2], cache[2]), dtype="bool" if mask == "boolean" else dtype))
    node = op("attention", *operands, causal=mask == "causal")
    return Applied(OPS["attention"], builder, node, node)
