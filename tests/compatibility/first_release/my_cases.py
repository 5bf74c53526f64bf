"""Cases of your own, written as the bundled ones are.

conformance run --cases examples/my_cases.py mine -b numpy
"""

import numpy as np

from conformance import Case, Graph, constant, op, tensor


def cases():
    yield from attention()
    yield projection()


def attention():
    """Two cases on one graph, which a backend compiles once."""
    queries, keys = tensor(0, (12, 64), "float32"), tensor(1, (20, 64), "float32")
    scores = op("matmul", queries, op("transpose", keys))
    graph = Graph(op("softmax", op("multiply", scores, constant(0.125, "float32"))))

    for variant, scale in {"ordinary": 1, "sharp": 8}.items():

        def inputs(random, scale=scale):
            return [random.uniform(-scale, scale, x.shape).astype(x.dtype) for x in graph.inputs]

        yield Case(f"mine/attention/float32/{variant}", graph, inputs)


def projection():
    """Small integers round nowhere, so one dropped term in 3,000 shows."""
    graph = Graph(op("matmul", tensor(0, (5, 3000), "float32"), tensor(1, (3000, 7), "float32")))

    def inputs(random):
        return [random.integers(1, 4, x.shape).astype(np.float32) for x in graph.inputs]

    return Case("mine/matmul/float32/3000-exact", graph, inputs, level="smoke")
