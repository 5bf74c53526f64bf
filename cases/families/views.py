"""Operands that overlap in one buffer, views of views, and views that hide a whole operand."""

from collections.abc import Iterator
from itertools import product

from conformance import Case, op
from conformance.dtypes import Shape
from conformance.generator.builder import Builder, words
from conformance.generator.values import exact, ordinary
from conformance.generator.views import corner

from ..kit.shorthand import add, part

_ORDINARY = {"ordinary": ordinary}
_OVERLAPPING: dict[str, tuple[str, Shape, Shape]] = {
    "matrices": ("matmul", (7, 12), (12, 8)),
    "matrix-vector": ("matmul", (7, 12), (12,)),
    "vector-matrix": ("matmul", (12,), (12, 7)),
    "batched": ("matmul", (3, 5, 8), (3, 8, 6)),
    "rank3": ("subtract", (5, 6, 8), (5, 6, 8)),
}


def cases() -> Iterator[Case]:
    for form, (name, left, right) in _OVERLAPPING.items():
        builder = Builder()
        stored = builder.new((13,) * max(len(left), len(right)))
        output = op(name, corner(stored, left), corner(stored, right, far=True))
        family = "matmul" if name == "matmul" else "binary"
        yield from builder.cases(
            f"{family}/{name}", f"{form}-shared", output, {"exact": exact}, "quick"
        )
    builder = Builder()
    x = builder.new((16, 32))
    gram = op("matmul", x, op("transpose", x))
    yield from builder.cases("matmul/matmul", "by-its-transpose", gram, {"exact": exact})

    for name, family, form in (("tanh", "unary", "nested"), ("add", "binary", "nested-by-nested")):
        builder = Builder()
        output = op(name, *(builder.view("nested", (5, 6, 8)) for _ in form.split("-by-")))
        yield from builder.cases(f"{family}/{name}", f"rank3-{form}", output, _ORDINARY, "quick")
    builder = Builder()
    output = op("sum", builder.view("offset", (3, 4, 5, 2)), axis=(2, 3), keepdims=True)
    yield from builder.cases("reduce/sum", "rank4-axes23-keepdims-offset", output, _ORDINARY)

    yield from _slices_of_padding()

    # A kernel that drops the middle operand must still find the last.
    for name, shape in (("stack", (3, 36)), ("concatenate", (3, 1, 36))):
        builder = Builder()
        joined = op(name, *(builder.new(shape) for _ in range(3)), axis=1)
        output, form = part(joined, (0, 3), (0, 3, 2)), f"of-{name}-without-its-middle"
        yield from builder.cases("layout/slice", form, output, {"exact": exact}, "quick")


def _slices_of_padding() -> Iterator[Case]:
    """A slice may hold only padding, only data, or the seam, and be as short as one element."""
    spans = {"before": (0, 2), "first": (0, 1), "last": (6, 7), "inside": (3, 4), "seam": (5, 7)}
    for (form, span), value in product(spans.items(), (0, 7)):
        builder = Builder()
        output = part(op("pad", builder.new((4,)), pad_width=[(2, 1)], value=value), span)
        # Zeros alone would also be the answer of a kernel that never ran.
        output = output if value else add(output, builder.new(output.shape))
        name = words("of-pad", "filled" if value else "", form)
        yield from builder.cases("layout/slice", name, output, {"exact": exact})
