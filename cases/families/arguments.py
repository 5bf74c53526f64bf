"""Numbers that each call gives, used as data or as a shift, some of them past 32 bits."""

from collections.abc import Iterator

from conformance import Call, Case, Graph, Level, Size, op
from conformance.dtypes import DTYPES, FLOATS, ITEMSIZE
from conformance.generator import integers
from conformance.generator.builder import Builder
from conformance.generator.values import Values, distinct, exact, ordinary, whole

from ..kit.shorthand import add, case, inputs, multiply

_CALLS = [Call()] * 4


def cases() -> Iterator[Case]:
    for dtype in DTYPES:
        wide: Values = ordinary if dtype in FLOATS else integers.anything
        level: Level = "quick" if dtype in ("float32", "int64") else "standard"
        yield from _with_scalar("bitwise_xor", dtype, wide, level) if dtype not in FLOATS else ()
        yield from _with_scalar("multiply", dtype, wide, level) if dtype in FLOATS else ()
    for dtype in ("int32", "int64", "uint8", "uint64"):
        widths = whole(0, 8 * ITEMSIZE[dtype] - 1)
        yield from _with_scalar("left_shift", dtype, widths, "standard")
        yield from _with_scalar("right_shift", dtype, widths, "standard")
    yield from _with_scalar("add", "int64", whole(2**32, 2**40), "standard")
    yield from _with_scalar("floor_divide", "int32", exact, "standard")

    for form, size in {"size": Size("n", 0, 1_000), "64-bit-size": Size("n", 0, 2**40)}.items():
        calls = [Call({"n": min(n, size.greatest)}) for n in (17, 2**33 + 5, 0, 2**31, 3)]
        (x,) = inputs("int64", (7,))
        positions = op("arange", start=size, stop=size + 7, dtype="int64")
        level = "quick" if size.greatest > 2**32 else "standard"
        yield case(
            f"dynamic/arange/int64/from-a-{form}",
            Graph(add(multiply(positions, 3), x)),
            distinct,
            calls,
            level,
        )
        yield case(
            f"dynamic/roll/int64/by-a-{form}", Graph(op("roll", x, shift=size)), distinct, calls
        )


def _with_scalar(name: str, dtype: str, values: Values, level: Level) -> Iterator[Case]:
    builder = Builder(dtype)
    output = op(name, builder.new((33,)), op("scalar_argument", builder.new((), values)))
    classes = {
        "ordinary": ordinary
        if dtype in FLOATS
        else integers.wide
        if name != "add" and dtype != "bool"
        else ordinary
    }
    return builder.cases(f"dynamic/{name}", "scalar-argument", output, classes, level, _CALLS)
