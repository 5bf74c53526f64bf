"""The rest of the family `conv`: pooling, resizing, and normalising channels."""

from collections.abc import Iterator

import numpy as np

from conformance import Case, Level, Node, op, tensor
from conformance.dtypes import FLOATS, Shape
from conformance.ops import OPS

from . import integers
from .building import Values
from .covering import Row, pairwise
from .operands import (
    Operands,
    by_level,
    distinct,
    exact,
    one_of,
    ordinary,
    sprinkled,
    within,
    words,
)

# Every length differs from the others, so that two axes cannot be confused.
SPACES = {1: (19,), 2: (9, 11), 3: (8, 7, 5)}
PADDINGS = {"": [(0, 0)] * 3, "padded": [(1, 1)] * 3, "uneven": [(2, 0), (0, 1), (1, 2)]}


def channels_last(index: int, shape: Shape, dtype: str) -> Node:
    stored, last = tensor(index, (shape[0], *shape[2:], shape[1]), dtype), len(shape) - 1
    return op("transpose", stored, axes=(0, last, *range(1, last)))


_VIEWS = {"": tensor, "nhwc": channels_last}
_WINDOWS = {"k3": (3, 3, 3), "k423": (4, 2, 3)}
_STRIDES = {"": None, "s1": (1, 1, 1), "s213": (2, 1, 3)}
# From and to. Unless the ratio is a power of two, no coordinate falls on a boundary.
_RESIZES = {
    "double": ((5, 4, 3), (10, 8, 6)),
    "half": ((8, 6, 4), (4, 3, 2)),
    "up": ((5, 7, 3), (8, 12, 4)),
    "down": ((11, 7, 5), (4, 3, 2)),
    "unit": ((7, 1, 3), (1, 5, 3)),
}
_OPTIONS = {
    "max_pool": "dilated",
    "avg_pool": "uncounted",
    "resize_nearest": "half_pixel",
    "resize_linear": "align_corners",
}
_STANDARD = ("float32", "float16", "int8")


def cases() -> Iterator[Case]:
    for name, option in _OPTIONS.items():
        if name.endswith("pool"):
            build, factors = _pool, {"window": [*_WINDOWS], "stride": [*_STRIDES]}
            factors |= {"padding": [*PADDINGS]}
        else:
            build, factors = _resize, {"size": [*_RESIZES]}
        factors |= {"option": ["", option], "view": [*_VIEWS]}
        first = {factor: values[0] for factor, values in factors.items()}
        yield from build(name, first | {"rank": 2, "dtype": "float32"}, "", "smoke")
        dtypes = OPS[name].dtypes
        for level, chosen in by_level([each for each in _STANDARD if each in dtypes], dtypes):
            ranks = [1, 2, 3] if level == "standard" else [2]
            for row in pairwise({"rank": ranks, **factors, "dtype": chosen}):
                form = words(f"{row['rank']}d", *(row[factor] for factor in factors))
                yield from build(name, row, form, level)
    yield from _global_pools()
    yield from _norms()


def _pool_classes(name: str, dtype: str) -> dict[str, Values]:
    classes: dict[str, Values] = {"exact": distinct if name == "max_pool" else exact}
    if dtype not in FLOATS:
        return classes | {"extremes": integers.extremes}
    # Below zero, padding that takes part as zeros would win.
    classes |= {"ordinary": ordinary, "negative": within(-9, -1)}
    classes |= {"nan": sprinkled(ordinary, one_of(np.nan), 23)}
    if name == "max_pool":
        return classes | {"infinite": sprinkled(one_of(-np.inf), one_of(np.inf, -1, -1), 17)}
    return classes | {"large": within(20_000, 60_000)}


def _pool(name: str, row: Row, form: str, level: Level) -> Iterator[Case]:
    given, rank, stride = Operands(row["dtype"]), row["rank"], _STRIDES[row["stride"]]
    options: Row = {"dilated": {"dilation": (2, 3, 1)[:rank]}}
    options["uncounted"] = {"count_padding": False}
    output = op(
        name,
        given.new((2, 3, *SPACES[rank]), form=_VIEWS[row["view"]]),
        window=_WINDOWS[row["window"]][:rank],
        stride=stride and stride[:rank],
        padding=PADDINGS[row["padding"]][:rank],
        **options.get(row["option"], {}),
    )
    return given.cases(f"conv/{name}", form, output, _pool_classes(name, given.dtype), level)


def _global_pools() -> Iterator[Case]:
    for name in ("max_pool", "avg_pool"):
        for form, shape, window in (
            ("global", (2, 5, 23, 29), (23, 29)),
            ("k2", (1, 16, 32, 32), 2),
        ):
            given = Operands("float32")
            output = op(name, given.new(shape), window=window)
            yield from given.cases(f"conv/{name}", form, output, _pool_classes(name, given.dtype))


def _resize(name: str, row: Row, form: str, level: Level) -> Iterator[Case]:
    given, (old, new) = Operands(row["dtype"]), _RESIZES[row["size"]]
    x = given.new((2, 3, *old[: row["rank"]]), form=_VIEWS[row["view"]])
    output = op(name, x, size=new[: row["rank"]], **{_OPTIONS[name]: bool(row["option"])})
    classes = {"exact": distinct, "ordinary": ordinary}
    return given.cases(f"conv/{name}", form, output, classes, level)


_NORM_SHAPES = {2: (7, 6), 3: (2, 6, 19), 4: (2, 6, 5, 7), 5: (2, 6, 3, 4, 5)}
# A mean far from zero spoils a variance taken in one pass, and a small one shows where eps is.
_NORM_CLASSES = {"ordinary": ordinary, "exact": exact, "offset": within(30, 34)}
_NORM_CLASSES |= {"flat": within(-0.01, 0.01)}
_AFFINE = {"offset": ordinary, "flat": ordinary}
_VARIANCES = {
    "ordinary": within(0.25, 4),
    "exact": one_of(0.25, 1, 4),
    "offset": within(0.25, 4),
    "flat": within(0, 1e-4),
}


def _norms() -> Iterator[Case]:
    for name, kinds in (("batch_norm", ["", "training"]), ("group_norm", ["g3", "g1", "g6"])):
        factors = {"kind": kinds, "eps": ["", "eps"], "view": [*_VIEWS]}
        first = {factor: values[0] for factor, values in factors.items()}
        yield from _norm(name, first | {"rank": 4, "dtype": "float32"}, "", "smoke")
        for level, dtypes in by_level(("float32", "float16"), FLOATS):
            ranks = [2, 3, 4] if level == "standard" else [4, 5]
            ranks = [rank for rank in ranks if rank > 2 or name == "batch_norm"]
            for row in pairwise({"rank": ranks, **factors, "dtype": dtypes}):
                form = words(f"rank{row['rank']}", *(row[factor] for factor in factors))
                yield from _norm(name, row, form, level)


def _norm(name: str, row: Row, form: str, level: Level) -> Iterator[Case]:
    given, attrs = Operands(row["dtype"]), {"eps": 0.125 if row["eps"] else 1e-5}
    x = given.new(_NORM_SHAPES[row["rank"]], form=_VIEWS[row["view"]])
    vector, statistics = x.shape[1:2], []
    if name == "group_norm":
        attrs["groups"] = int(row["kind"][1:])
    elif row["kind"] == "training":
        statistics = [op(each, x, axis=(0, *range(2, row["rank"]))) for each in ("mean", "var")]
    else:
        statistics = [given.new(vector), given.new(vector, _VARIANCES)]
    affine = given.new(vector, _AFFINE), given.new(vector, _AFFINE)
    classes = dict(_NORM_CLASSES)
    if given.dtype == "bfloat16":  # which has too few digits for the deviations from such a mean
        del classes["offset"]
    output = op(name, x, *statistics, *affine, **attrs)
    return given.cases(f"conv/{name}", form, output, classes, level)
