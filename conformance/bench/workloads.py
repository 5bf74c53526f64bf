"""The cases that `conformance bench` times.

Their ids are in the catalogue's style, so that a backend's deviations apply to them too.
"""

from ..graph.case import Case
from ..graph.dtypes import Array, Shape
from ..graph.graph import Graph
from ..graph.node import tensor
from ..graph.random import Random
from ..ops import OPS, op

PROGRAM_CACHE = "program-cache"  # compiles and calls one matmul again and again
PROGRAM_CACHE_ROUNDS = 100


def _case(name: str, shapes: list[Shape], low: int, high: int, whole: bool = False) -> Case:
    """Sums of small whole numbers are exact in any order, so that one missing term shows."""

    def inputs(random: Random) -> list[Array]:
        draw = random.integers if whole else random.uniform
        return [draw(low, high, shape).astype("float32") for shape in shapes]

    graph = Graph(op(name, *(tensor(i, shape, "float32") for i, shape in enumerate(shapes))))
    variant = f"bench-{'x'.join(map(str, shapes[0]))}-{'exact' if whole else 'ordinary'}"
    return Case(f"{OPS[name].family}/{name}/float32/{variant}", graph, inputs)


WORKLOADS = {
    "add-65536": _case("add", [(65_536,)] * 2, -2, 2),
    "add-16M": _case("add", [(2**24,)] * 2, -2, 2),
    "sum-4096x4096": _case("sum", [(4_096, 4_096)], 0, 1, whole=True),
    **{f"matmul-{n}": _case("matmul", [(n, n)] * 2, -7, 7, whole=True) for n in (32, 256, 1_024)},
    "softmax-1024x1024": _case("softmax", [(1_024, 1_024)], -4, 4),
}
WORKLOADS[PROGRAM_CACHE] = WORKLOADS["matmul-256"]
