"""8-bit floats beside arithmetic, as in a model that scales its values to store them so.

A backend without such types emulates them, and that must not touch the wider values in the kernel.
"""

from collections.abc import Iterator
from functools import partial

from conformance import Case, constant, op
from conformance.dtypes import FLOAT8
from conformance.generator import floats
from conformance.generator.builder import Builder

from ..kit.shorthand import add, cast, fused, multiply, standard_if

_IN_RANGE = {"ordinary": partial(floats.uniform, low=0.5, high=6)}  # no format is subnormal there


def cases() -> Iterator[Case]:
    for narrow in FLOAT8:
        new = Builder()
        x = new.new((256,))
        code, half = cast(x, narrow), cast(x, "float16")
        outputs = {
            "scaled": cast(multiply(x, 1.1), narrow),
            "round-trip": add(multiply(cast(code, x.dtype), 1.1), 0.1),
            "residual": op("subtract", x, cast(code, x.dtype)),
            "through-float16": add(cast(cast(half, narrow), "float16"), half),
            "bits": op("bitcast", code, dtype="uint8"),
            "beside-bits": add(
                cast(cast(code, x.dtype), "int16"), op("bitcast", half, dtype="int16")
            ),
            "constant": add(x, cast(cast(constant(1.3, x.dtype), narrow), x.dtype)),
        }
        for form, output in outputs.items():
            level = standard_if(narrow in FLOAT8[::3])
            yield from fused(new, output, _IN_RANGE, f"{narrow}-{form}", level, "cast")
