"""Steps that programs take again and again on one state. Two families call each many times."""

from collections.abc import Iterator

from conformance import Graph, Node, Random, Update, op, tensor

from ..kit.shorthand import (
    add,
    flipped,
    inputs,
    multiply,
    part,
    stored,
    subtract,
    total,
    transposed,
)


def steps() -> Iterator[tuple[str, Graph]]:
    """Each graph, after its `op/dtype/variant`."""
    (count,) = inputs("int32", ())
    yield "add/int32/counter", Graph([], [Update(count, add(count, 1))])

    mean, x = inputs("float32", (7,), (4, 7))
    running = add(multiply(mean, 0.5), multiply(total(x, 0), 0.125))
    yield "sum/float32/running-mean", Graph(subtract(x, mean), [Update(mean, running)])

    weight, velocity, gradient = inputs("float32", (5, 9), (5, 9), (5, 9))
    faster = add(multiply(velocity, 0.5), gradient)
    moved = subtract(weight, multiply(faster, 0.25))
    updates = [Update(velocity, faster), Update(weight, moved)]
    yield "multiply/float32/optimiser", Graph(total(weight), updates)

    cache, row = inputs("float32", (9, 4), (1, 4))
    updates = [Update(part(cache, (0, 8)), part(cache, (1, 9))), Update(part(cache, (8, 9)), row)]
    yield "slice/float32/sliding-cache", Graph(total(cache, 0), updates)

    table, change, rows = *inputs("int32", (11, 3), (4, 3)), tensor(2, (4,), "int32")
    chosen = op("take", table, rows)
    yield "take/int32/embedding", Graph([], [Update(chosen, add(chosen, change))])

    state, x = inputs("int32", (6, 6), (6, 6))
    mixed = add(transposed(state), x)
    yield "transpose/int32/recurrent", Graph(total(mixed, 1), [Update(state, mixed)])


def tangle(seed: int, dtype: str = "int32") -> list[Node]:
    """Three outputs of a dozen kernels, whose buffers differ in size and overlap in life.

    A memory planner has to reuse the space of some while others are still to be read.
    """
    random = Random(f"tangle {seed}")
    nodes = inputs(dtype, (192,), (192,))
    for _ in range(10):
        length = random.pick([64, 192])
        first, second = (_with_length(x, length) for x in (nodes[-1], random.pick(nodes[:-1])))
        nodes.append(stored(add(flipped(first), second)))
    return [nodes[-1], nodes[6], subtract(*(_with_length(x, 64) for x in (nodes[1], nodes[9])))]


def _with_length(x: Node, length: int) -> Node:
    if x.size == length:
        return x
    return part(x, (0, x.size, 3)) if x.size > length else op("tile", x, reps=(3,))
