"""8-bit floats beside arithmetic, as in a model that scales its values to store them so.

A backend without such types emulates them, and that must not touch the wider values in the kernel.
"""

from collections.abc import Iterator
from functools import partial

from conformance import Case, Node, constant, op
from conformance.dtypes import FLOAT8
from conformance.generator import floats
from conformance.generator.builder import Builder

from ..kit.shorthand import add, fused, multiply, standard_if

_IN_RANGE = {"ordinary": partial(floats.uniform, low=0.5, high=6)}  # no format is subnormal there


def cases() -> Iterator[Case]:
    for narrow in FLOAT8:
        new = Builder()
        x = new.new((256,))
        code, half = _to(x, narrow), _to(x, "float16")
        outputs = {
            "scaled": _to(multiply(x, 1.1), narrow),
            "round-trip": add(multiply(_to(code, x.dtype), 1.1), 0.1),
            "residual": op("subtract", x, _to(code, x.dtype)),
            "through-float16": add(_to(_to(half, narrow), "float16"), half),
            "bits": op("bitcast", code, dtype="uint8"),
            "beside-bits": add(
                _to(_to(code, x.dtype), "int16"), op("bitcast", half, dtype="int16")
            ),
            "constant": add(x, _to(_to(constant(1.3, x.dtype), narrow), x.dtype)),
        }
        for form, output in outputs.items():
            level = standard_if(narrow in FLOAT8[::3])
            yield from fused(new, output, _IN_RANGE, f"{narrow}-{form}", level, "cast")


def _to(x: Node, dtype: str) -> Node:
    return op("cast", x, dtype=dtype)
