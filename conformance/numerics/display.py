"""Numbers as text."""

import math
from typing import Any

import numpy as np

from ..graph.dtypes import FORMATS, bits, dtype_of


def describe(scalar: Any) -> str:
    """A NumPy scalar in decimal and in hex, as in "0.1 (0x1.99999ap-4)"."""
    array = np.asarray(scalar)
    dtype = dtype_of(array)
    if dtype == "bool":
        return str(bool(array))
    if dtype not in FORMATS:
        return f"{int(array)} ({int(bits(array)):#x})"
    with np.errstate(invalid="ignore"):
        value = float(array.astype(np.float64))
    if math.isnan(value):
        return f"nan ({int(bits(array)):#x})"
    if math.isinf(value) or value == 0:
        return repr(value)
    mantissa, exponent = value.hex().split("p")
    return f"{_shortest(value, dtype)} ({mantissa.rstrip('0').rstrip('.')}p{exponent})"


def _shortest(value: float, dtype: str) -> str:
    if dtype == "float64":
        return repr(value)
    # Every 16-bit value is a float32 too, and its own few digits would misstate it: 65504 as 65500.
    return str(np.float32(value))


def describe_error(ulp: float | None) -> str:
    """An error or a bound in ULP, to three figures."""
    if ulp is None or not math.isfinite(ulp):
        return "infinite"
    return f"{ulp:,.0f} ULP" if 1000 <= ulp < 1e7 else f"{ulp:.3g} ULP"
