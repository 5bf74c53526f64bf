"""More operands, results or steps than one kernel can hold, so that a backend has to split it."""

from collections.abc import Iterator
from functools import reduce

from conformance import Case, Graph, Level, Node, op

from ..kit.shorthand import add, case, flipped, inputs, part, small, subtract, total

# Each is past some API's limit on a kernel's buffers: 8 in WebGPU, 31 in Metal.
_COUNTS = (9, 33)
_DEPTH = 150


def cases() -> Iterator[Case]:
    for count in _COUNTS:
        operands = inputs("float32", *[(3, 5)] * count)
        chain = reduce(lambda x, y: subtract(y, x), operands)
        level: Level = "quick" if count == _COUNTS[0] else "standard"
        yield case(f"fused/subtract/float32/chain-of-{count}", Graph(chain), level=level)
        yield case(f"fused/subtract/float32/tree-of-{count}", Graph(_tree(operands)))
        yield case(f"fused/subtract-sum/float32/chain-of-{count}", Graph(total(chain, 1)))
        for name in ("stack", "concatenate"):
            yield case(f"layout/{name}/float32/of-{count}", Graph(op(name, *operands, axis=1)))
        (x,) = inputs("float32", (count, 5))
        rows = [part(add(x, 1), (row, row + 1)) for row in range(count)]
        yield case(f"state/slice/float32/outputs-{count}", Graph(rows))
    x, y = inputs("int32", (3, 5), (3, 5))
    for step in range(_DEPTH):
        x = subtract(y, x) if step % 3 else op("bitwise_xor", flipped(x), y)
    yield case(f"fused/subtract/int32/{_DEPTH}-deep", Graph(x), small)


def _tree(operands: list[Node]) -> Node:
    half = len(operands) // 2
    return subtract(_tree(operands[:half]), _tree(operands[half:])) if half else operands[0]
