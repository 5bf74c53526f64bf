"""A tinygrad device whose primitives are about as wrong as the strict profile allows.

It stands for a stranger's GPU: it has its own exp2, log2, sin and sqrt, multiplies by a reciprocal
to divide, and rounds float16 after every op. Whatever else it gets wrong is the front end's doing.

    conformance run -b tests/backends/tinygrad/barely_conforming.py:BarelyConforming unary
"""

from pathlib import Path

from conformance.backends.tinygrad.ctypes import CtypesBackend

# For each primitive, its answer in more precision, and by how many ULP the rounded answer is
# moved in float16, float32 and float64.
PRIMITIVES = {
    "EXP2": ("__builtin_exp2l({})", (1, 2, 2)),
    "LOG2": ("__builtin_log2l({})", (1, 2, 2)),
    "SIN": ("__builtin_sinl({})", (1, 3, 3)),
    "SQRT": ("__builtin_sqrt({})", (1, 2, 0)),
    "RECIPROCAL": ("1.0 / {}", (0, 2, 0)),
}

# The direction is a hash of the answer. An exact answer stays, as does one at a binade's edge.
ROUGHEN = """
#ifndef ROUGHEN
#define ROUGHEN(T, U, DIGITS) \\
  __attribute__((noinline)) static T roughen_##T(long double exact, int steps) { \\
    T near = exact; \\
    U bits = __builtin_bit_cast(U, near); \\
    U moved = bits + (bits * 0x9e3779b97f4a7c15ul >> 63 ? steps : -steps); \\
    int at_edge = (bits - 1 ^ bits) >> DIGITS || (bits ^ moved) >> DIGITS; \\
    return near == exact || near != near || at_edge ? near : __builtin_bit_cast(T, moved); \\
  }
typedef _Float16 half;
ROUGHEN(half, unsigned short, 10) ROUGHEN(float, unsigned, 23) ROUGHEN(double, unsigned long, 52)
#endif
"""


class BarelyConforming(CtypesBackend):
    sources = (*CtypesBackend.sources, Path(__file__))

    def register_device(self):
        super().register_device()
        from conformance.backends.tinygrad import ops_ctypes

        ops_ctypes.CtypesRenderer = renderer(ops_ctypes.CtypesRenderer)


def renderer(base):
    from tinygrad import dtypes
    from tinygrad.uop import Ops

    def rough(answer, steps):
        moves = dict(zip((dtypes.half, dtypes.float, dtypes.double), steps, strict=True))
        return lambda x, dtype: f"roughen_{dtype.name}({answer.format(x)}, {moves[dtype]})"

    def stored(render):
        """C would otherwise keep a float16 in a float until the end of the expression."""
        return lambda *args: (
            f"((half){render(*args)})" if args[-1] == dtypes.half else render(*args)
        )

    plain = {op: stored(render) for op, render in base.code_for_op.items() if op is not Ops.FDIV}

    class Renderer(base):
        known_to_lack = ("FDIV",)
        type_map = base.type_map | {dtypes.half: "half"}
        code_for_op = plain | {Ops[name]: rough(*row) for name, row in PRIMITIVES.items()}

        def render_kernel(self, *args, **kwargs):
            return ROUGHEN + super().render_kernel(*args, **kwargs)

    return Renderer
