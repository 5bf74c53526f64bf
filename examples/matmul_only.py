"""A whole adapter for a library that only multiplies float32 matrices.

conformance run -b examples/matmul_only.py:MatmulOnly
"""

import numpy as np

from conformance import Capabilities


class MatmulOnly:
    def probe(self):
        return Capabilities(device="NumPy's BLAS", ops={"matmul"}, dtypes={"float32"})

    def compile(self, graph):
        return lambda *inputs: graph.fold({"matmul": np.matmul}, inputs)
