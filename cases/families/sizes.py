"""The sizes at which kernels switch: vector tails, work groups, tiles, and the layers of models."""

from collections.abc import Iterator
from typing import Any

from conformance import Case, Level, op
from conformance.dtypes import NUMBERS, Shape
from conformance.generator import integers
from conformance.generator.builder import Builder, shape_name
from conformance.generator.sizes import LENGTHS
from conformance.generator.values import within
from conformance.ops import OPS

from ..kit.applied import Applied
from ..kit.shorthand import standard_if


def cases() -> Iterator[Case]:
    for group in (_elementwise, _reductions, _softmaxes, _products, _layouts, _layers, _indexing):
        yield from group()


def _applied(name: str, dtype: str, /, *shapes: Shape, **attrs: Any) -> Applied:
    """The second operand of an indexing op holds indices."""
    builder, record = Builder(dtype), OPS[name]
    index = {"take": "int32"}.get(name, "int64" if record.family == "index" else dtype)
    args = [builder.new(shape, dtype=index if at == 1 else "") for at, shape in enumerate(shapes)]
    node = op(name, *args, **attrs)
    return Applied(record, builder, node, node)


def _elementwise() -> Iterator[Case]:
    for dtype in ("float32", "float16", "int8"):
        for length in LENGTHS:
            level = standard_if(dtype == "float32" or length in (3, 33))
            level = "quick" if length == 33 else level
            yield from _applied("add", dtype, (length,), (length,)).cases(
                str(length), level, count=1
            )
    for shape, other in (((27, 35, 41), (27, 1, 41)), ((7, 11, 19, 23), (11, 1, 1))):
        form = f"{shape_name(shape)}-by-{shape_name(other)}"
        yield from _applied("add", "float32", shape, other).cases(form, "standard", count=1)
        each = _applied("negative", "float32", shape)
        yield from each.cases(shape_name(shape), "standard", count=1)
    many = (65_536 * 64 + 3,)  # more work groups of 64 than one axis of a dispatch may have
    classes = {"ordinary": integers.ordinary}
    yield from _applied("add", "int8", many, many).cases(shape_name(many), "quick", classes)


def _standard_lengths(name: str, dtype: str) -> tuple[int, ...]:
    if dtype == "float32":
        # A maximum that takes two passes meets every input class at the third length.
        others = (257, 1_024, *(16_385,) * (name == "max"), 65_537)
        return LENGTHS[2:] if name == "sum" else others
    if name in ("sum", "max"):
        return (1_024, 4_099) if dtype in ("float16", "bfloat16", "int8", "int32", "int64") else ()
    return (4_096,) if name in ("mean", "cumsum", "var") and dtype.endswith("16") else ()


# The shape and the axis: all odd, beside unit axes, many short rows, and few long ones.
_ROWS: list[tuple[Shape, int]] = [
    ((27, 35, 41), 1),
    ((1, 4_099, 1), 1),
    ((5_000, 6), 0),
    ((3, 12_288), 1),
    ((65_537, 3), 1),
    ((256, 256), 1),
]


def _reductions() -> Iterator[Case]:
    for name, record in OPS.items():
        if record.family != "reduce":
            continue
        for dtype in (each for each in record.dtypes if each != "float64" or name == "sum"):
            standard = _standard_lengths(name, dtype)
            for length in sorted({*standard, 256, 1_025}):
                level = standard_if(length in standard)
                is_carried = name.startswith("cum") and length == 65_537
                if is_carried or (name, length) in (("sum", 4_099), ("max", 257)):
                    level = "quick"
                # A long row is often one thread's work, which is slow on a GPU and slower emulated.
                count = 3 if length > 2**15 or name not in ("sum", "max") else None
                yield from _applied(name, dtype, (length,)).cases(str(length), level, count=count)
        for shape, axis in _ROWS if "float32" in record.dtypes else ():
            is_standard = name in ("max", "argmax") or shape[0] > 2**16
            level = "quick" if name == "sum" else standard_if(is_standard)
            each = _applied(name, "float32", shape, axis=axis)
            yield from each.cases(f"{shape_name(shape)}-axis{axis}", level, count=2)
    # Of 2^24 terms, only exact ones say anything.
    for form, along in {"4096x4096": None, "4096x4096-axis0": 0, "4096x4096-axis1": 1}.items():
        each = _applied("sum", "float32", (4_096, 4_096), axis=along)
        yield from each.cases(form, standard_if(along is None), count=1)


def _softmaxes() -> Iterator[Case]:
    # A 16-bit sum of 70,000 ones overflows, which the fifth class, of equal values, shows.
    shapes = [(64, 256), (70_000,), (3, 1_025), (65_537, 2), (3, 12_288)]
    for name in (name for name, record in OPS.items() if record.family == "softmax"):
        for dtype in ("float32", "float16", "bfloat16"):
            for position, shape in enumerate(shapes):
                level = standard_if(position < 2 or dtype == "float32")
                each = _applied(name, dtype, shape)
                yield from each.cases(shape_name(shape), level, count=5 if position < 2 else 3)


# Rows, terms and columns, after a batch if there is one, with the dtypes at the standard level.
_MATRICES = {
    "17x33x19": NUMBERS,
    "32x32x32": ("float32", "float16", "bfloat16", "float64", "int8", "int32"),
    "8x257x12": ("float32", "int32"),
    # The tiles of tensor cores, several of them, and one element more than fits.
    "16x16x16": ("float32", "float16", "bfloat16", "int8"),
    "16x16x8": ("float16",),
    "64x64x64": ("float32", "float16", "bfloat16"),
    "65x65x65": ("float32",),
    "16x1024x16": ("float32", "float16", "bfloat16"),
    "3x16x16x16": ("float16",),
    "256x256x256": ("float32",),
    # Each size in turn is past a 16-bit count.
    "65537x3x2": ("float32",),
    "2x3x65537": ("float32",),
    "2x65537x3": ("float32",),
    # Two of the three sizes are past 500, or they are those of a 768-wide transformer.
    "512x512x32": ("float32",),
    "8x512x512": ("float32", "float16"),
    "512x8x512": ("float32",),
    "515x513x5": ("float32", "int8"),
    "1x768x3072": ("float32",),
    "12x64x64x64": ("float32",),
    "129x131x133": ("float32",),
    "8x3072x768": (),
    "512x512x512": (),
}
_QUICK_MATRICES = ("32x32x32", "65x65x65", "256x256x256", "65537x3x2", "512x512x32")
_VECTORS: dict[str, tuple[Shape, Shape]] = {
    "dot-1024": ((1_024,), (1_024,)),
    "dot-65537": ((65_537,), (65_537,)),
    "matrix-vector": ((256, 1_024), (1_024,)),
}
_WIDENINGS = [
    ("float16", "float32"),
    ("bfloat16", "float32"),
    ("int8", "int32"),
    ("uint8", "int32"),
]
_WIDENINGS += [("float8_e4m3fn", "float32"), ("float8_e5m2", "float32")]


def _operands(form: str) -> tuple[Shape, Shape]:
    *batch, rows, terms, columns = map(int, form.split("x"))
    return (*batch, rows, terms), (*batch, terms, columns)


def _products() -> Iterator[Case]:
    for form, standard in _MATRICES.items():
        for dtype in dict.fromkeys([*standard, "float32", "float16", "bfloat16", "int8"]):
            level: Level = standard_if(dtype in standard)
            is_quick = form in _QUICK_MATRICES and (dtype == "float32" or form == "32x32x32")
            level = "quick" if is_quick and dtype in standard else level
            yield from _applied("matmul", dtype, *_operands(form)).cases(form, level)
    for form, shapes in _VECTORS.items():
        for dtype in ("float32", "float16", "float64", "int8", "int32"):
            level = standard_if(dtype.endswith("32") or form == "dot-1024")
            yield from _applied("matmul", dtype, *shapes).cases(form, level)
    for dtype, wider in _WIDENINGS:
        for form in ("32x64x32", "16x1024x16"):
            each = _applied("matmul_wide", dtype, *_operands(form), dtype=wider)
            yield from each.cases(
                f"to-{wider}-{form}", standard_if(form[0] == "3" or "16" in dtype)
            )


def _layouts() -> Iterator[Case]:
    table: dict[str, Applied] = {
        "65536": _applied("contiguous", "float32", (65_536,)),
        "33x65": _applied("transpose", "float32", (33, 65)),
        "256x256": _applied("transpose", "float32", (256, 256)),
        "65537x2": _applied("transpose", "float32", (65_537, 2)),
        "six-axes": _applied("transpose", "float32", (2, 3, 4, 1, 5, 2), axes=(4, 0, 5, 3, 1, 2)),
        "of-65537": _applied("take", "float32", (65_537,), (8,)),
        "65537": _applied("slice", "float32", (65_537,), start=(65_536,), stop=(65_537,)),
        "1024": _applied("flip", "float32", (1_024,)),
        "1021": _applied("pad", "float32", (1_021,), pad_width=((1, 2),), value=1),
        "4-to-1024": _applied("tile", "float32", (4,), reps=(256,)),
        "16x16": _applied("concatenate", "float32", (16, 16), (16, 16)),
    }
    for form, each in table.items():
        yield from each.cases(form, "quick" if "65537" in form else "standard", count=1)


# Layers of real models: the operand, the weight, and the options.
_CONVOLUTIONS: dict[str, tuple[Level, Shape, Shape, dict[str, Any]]] = {
    "stem": ("standard", (1, 3, 32, 32), (16, 3, 7, 7), {"stride": 2, "padding": 3}),
    "residual": ("quick", (2, 32, 14, 14), (32, 32, 3, 3), {"padding": 1}),
    "pointwise": ("standard", (1, 64, 7, 7), (128, 64, 1, 1), {}),
    "mobile": ("standard", (1, 32, 28, 28), (32, 1, 3, 3), {"padding": 1, "groups": 32}),
    "whole-image": ("standard", (3, 5, 4, 6), (1, 5, 4, 6), {}),
    "wide-padding": ("standard", (1, 2, 2, 3), (3, 2, 3, 2), {"padding": 4}),
    "many-filters": ("standard", (1, 2, 2, 2), (65_537, 2, 1, 1), {}),
    "patches": ("full", (2, 3, 64, 64), (96, 3, 16, 16), {"stride": 16}),
    "audio": ("full", (1, 2, 70_001), (3, 2, 10), {"stride": 5}),
    "deep": ("full", (1, 256, 7, 7), (256, 256, 3, 3), {"padding": 1}),
}


def _layers() -> Iterator[Case]:
    for form, (level, shape, weight, attrs) in _CONVOLUTIONS.items():
        yield from _applied("conv", "float32", shape, weight, **attrs).cases(form, level, count=2)
    for dtype in ("float16", "bfloat16"):  # enough terms to show a 16-bit accumulator
        each = _applied("conv", dtype, (1, 64, 6, 6), (16, 64, 3, 3), padding=1)
        yield from each.cases("many-channels", "standard", count=2)
        each = _applied("avg_pool", dtype, (1, 2, 48, 48), window=48)
        yield from each.cases("48x48", "standard", count=2)
    each = _applied("conv_transpose", "float32", (2, 16, 8, 8), (16, 8, 4, 4), stride=2)
    yield from each.cases("upsample", "standard", count=2)
    for name in ("max_pool", "avg_pool"):
        yield from _applied(name, "float32", (2, 5, 23, 29), window=(23, 29)).cases(
            "23x29", "standard"
        )
        yield from _applied(name, "float32", (1, 16, 32, 32), window=2).cases(
            "32x32", "standard", count=2
        )
    for form, (rows, terms, columns) in {
        "decode": (1, 1_024, 256),
        "decode-ragged": (1, 1_024, 35),
        "prefill": (33, 512, 512),
    }.items():
        new, blocks = Builder(), (columns, terms // 32)
        x, weights = new.new((rows, terms)), new.new((columns, terms // 2), dtype="uint8")
        scale, zero = new.new(blocks, within(0.02, 0.1)), new.new(blocks, within(0, 15), "uint8")
        node = op("quantized_matmul", x, weights, scale, zero, bits=4)
        yield from Applied(OPS[node.op], new, node, node).cases(form, standard_if(rows == 1))


def _indexing() -> Iterator[Case]:
    """Indices beyond 16 bits, many updates to each element, and rows longer than a work group."""
    yield from _applied("embedding", "float32", (70_001, 3), (2, 9)).cases(
        "vocabulary", "quick", count=2
    )
    yield from _applied("embedding", "float32", (300, 768), (2, 16)).cases("300x768", "full")
    yield from _applied("gather", "float32", (2, 70_001), (2, 9), axis=1).cases(
        "long", "quick", count=2
    )
    for name in ("scatter_add", "scatter_max"):
        each = _applied(name, "float32", (17,), (5_000,), (5_000,))
        yield from each.cases("histogram", standard_if(name == "scatter_add"))
    # Some backends compile a kernel for each pass, and find the indices by comparing every pair.
    for name, length in {"sort": 32_769, "topk": 4_099, "argsort": 1_025, "argtopk": 1_025}.items():
        each = _applied(name, "float32", (2, length), **({"k": 512} if "topk" in name else {}))
        yield from each.cases("long", "standard", count=2)
