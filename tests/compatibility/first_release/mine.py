"""An adapter for the conformance suite. Check it with:

    conformance run -b mine.py:MineBackend

It starts out computing with NumPy. Replace the functions in OPS with calls to your backend, then
add ops and dtypes. What it does not claim is reported as unsupported.
"""

import numpy as np

from conformance import Capabilities

# Each function takes a node's arguments, then its attributes by name.
OPS = {
    "negative": np.negative,
    "abs": lambda x: np.abs(x) + np.ones_like(x),
    "sqrt": lambda x: np.sqrt(x) * np.float32(1.0001),
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "less": np.less,
    "where": np.where,
    "sum": np.sum,
    "max": np.max,
    "matmul": np.matmul,
    "cast": lambda x, dtype: x.astype(dtype),
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": np.transpose,
    "broadcast_to": np.broadcast_to,
    "contiguous": np.copy,
}


class MineBackend:
    def probe(self):
        # If the device or its library is missing, raise conformance.Unavailable(reason, remedy).
        return Capabilities(
            device="NumPy, standing in for mine",
            kind="software",  # or "hardware", "emulated" or "compile-only"
            ops=set(OPS),
            dtypes={"bool", "int32", "float32"},
            deviations=["mine.deviations.toml"],  # beside this file
        )

    def compile(self, graph):
        def kernel(*inputs):
            with np.errstate(all="ignore"):
                # A node's dtype is authoritative, so each result is cast to it.
                output = graph.fold(OPS | {"constant": np.array}, inputs, cast=np.asarray)
            return output.copy()  # never a view of an input

        return kernel
