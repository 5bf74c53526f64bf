"""NumPy with three planted faults: an inexact sqrt, a matmul that drops a corner, and a crash."""

import os

import numpy as np

from conformance import Capabilities
from conformance.backends.numpy import NumpyBackend


class Faulty(NumpyBackend):
    def probe(self):
        return Capabilities(
            device="NumPy, with planted faults", ops=self.table.keys() - {"constant", "exp"}
        )

    def compile(self, graph):
        right = super().compile(graph)

        def kernel(*inputs):
            output = right(*inputs)
            if "sqrt" in graph.ops:
                output *= output.dtype.type(1.00001)
            elif "matmul" in graph.ops:
                output[16:, 16:] = 0
            elif output.dtype == np.int8:
                os.abort()
            return output

        kernel.listings = {"source": f"return {graph}"}
        kernel.counters = {"ops": set(graph.ops)}
        return kernel
