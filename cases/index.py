"""Gathers, scatters and sorts."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from conformance import Case, Level, Random, op, tensor
from conformance.dtypes import FLOATS, FORMATS, Array, Shape
from conformance.ops import OPS

from . import floats, forms, integers
from .building import Values, standard_if
from .covering import Row, pairwise
from .operands import Operands, distinct, exact, one_of, ordinary, sprinkled, within, words

_VIEWS = {"": tensor, "flipped": forms.flipped, "strided": forms.strided}
# The operand's shape and the axis.
_AXES = {
    "rows": ((6, 13), 1),
    "vector": ((33,), 0),
    "columns": ((7, 8), 0),
    "middle": ((3, 5, 4), 1),
}
_STANDARD = ("float32", "float16", "int32")
_SORTS = ("sort", "argsort", "topk", "argtopk")


def cases() -> Iterator[Case]:
    indexing = {"axes": [*_AXES], "count": ["few", "many"], "index": ["int32", "int64"]}
    for name in ("gather", "embedding", "scatter", "scatter_add", "scatter_max", *_SORTS):
        build, factors = _indexing, indexing | {"view": [*_VIEWS]}
        if name in _SORTS:
            build, factors = _sorting, {"axes": [*_AXES], "direction": ["up", "down"]}
        elif name == "embedding":
            factors["axes"] = ["rows"]
        first = {factor: values[0] for factor, values in factors.items()}
        yield from build(name, first | {"dtype": "float32"}, "", "smoke")
        # A sort compiles to many kernels, so few are standard.
        dtypes = _STANDARD[::2] if name in _SORTS else _STANDARD
        for row in pairwise({**factors, "dtype": dtypes}):
            is_extra = name in _SORTS and row["axes"] != ("middle" if "top" in name else "columns")
            yield from build(name, row, words(*map(row.get, factors)), standard_if(not is_extra))
        for dtype in OPS[name].dtypes:
            if dtype not in dtypes:
                axes = "columns" if name in _SORTS else "rows"
                yield from build(name, first | {"axes": axes, "dtype": dtype}, "", "full")
    yield from _large()


def _lanes(shape: Shape, axis: int, length: int, random: Random, dtype: str, count: int) -> Array:
    """Indices that repeat along the axis only if there are more of them than places."""
    others = [n for each, n in enumerate(shape) if each != axis]
    rows = [np.resize(random.permutation(length), shape[axis]) for _ in range(count // shape[axis])]
    return np.moveaxis(np.reshape(rows, (*others, -1)), -1, axis).astype(dtype).ravel()


def _data_classes(name: str, dtype: str) -> dict[str, Values]:
    whole = exact if name == "scatter_add" else distinct
    classes: dict[str, Values] = {"repeated": whole, "distinct": whole, "same": whole}
    classes |= {"ends": whole, "ordinary": ordinary}
    if dtype in FLOATS:
        classes["nan"] = sprinkled(ordinary, one_of(np.nan, np.inf, -np.inf), 7)
    elif dtype != "bool":
        classes["extremes"] = integers.extremes
    if name == "scatter_max" and not dtype.startswith("u"):
        classes["negative"] = within(-9, -1)
    return classes


def _indexing(name: str, row: Row, form: str, level: Level) -> Iterator[Case]:
    (shape, axis), is_many = _AXES[row["axes"]], row["count"] == "many"
    if name == "embedding":
        return _indexed(name, shape, 0, (3, 7) if is_many else (4,), row, form, level)
    count = 3 if not is_many else 14 if name == "scatter" else 40
    return _indexed(name, shape, axis, (*shape[:axis], count, *shape[axis + 1 :]), row, form, level)


def _indexed(
    name: str, shape: Shape, axis: int, picks: Shape, row: Row, form: str, level: Level
) -> Iterator[Case]:
    given, last, view = Operands(row["dtype"]), shape[axis] - 1, _VIEWS[row["view"]]
    classes = _data_classes(name, given.dtype)
    role = {label: within(0, last) for label in classes}
    role |= {"same": one_of(last // 2), "ends": one_of(0, last)}
    role["distinct"] = partial(_lanes, picks, axis, shape[axis])
    operands = [given.new(shape, form=view), given.new(picks, role, row["index"])]
    if name.startswith("scatter"):
        operands.append(given.new(picks, form=view))
    output = op(name, *operands, **({} if name == "embedding" else {"axis": axis}))
    return given.cases(f"index/{name}", form, output, classes, level)


def _in_order(step: int, random: Random, dtype: str, count: int) -> Array:
    return np.sort(ordinary(random, dtype, count).astype(np.float64))[::step].astype(dtype)


def _close(random: Random, dtype: str, count: int) -> Array:
    """Neighbours, which a narrower key cannot tell apart."""
    if dtype in FLOATS:
        return floats.rounded(1 + random.integers(0, 60, count) * FORMATS[dtype].epsilon, dtype)
    return np.asarray(np.iinfo(dtype).max - random.integers(0, 60, count, dtype))


def _sort_classes(dtype: str) -> dict[str, Values]:
    classes: dict[str, Values] = {"exact": distinct, "ordinary": ordinary, "ties": exact}
    classes |= {"rising": partial(_in_order, 1), "falling": partial(_in_order, -1), "close": _close}
    if dtype not in FLOATS:
        return classes | {"extremes": integers.extremes}
    # A sorting network pads its rows with the extremes.
    extremes = one_of(np.inf, -np.inf, 0.0, -0.0, FORMATS[dtype].largest, -1, 1)
    return classes | {"extremes": extremes, "nan": sprinkled(ordinary, one_of(np.nan, -np.nan), 9)}


def _sorting(name: str, row: Row, form: str, level: Level) -> Iterator[Case]:
    shape, axis = _AXES[row["axes"]]
    return _sorted(name, shape, axis, row["direction"] == "down", row["dtype"], form, level)


def _sorted(
    name: str, shape: Shape, axis: int, down: bool, dtype: str, form: str, level: Level
) -> Iterator[Case]:
    given = Operands(dtype)
    attrs = {"k": shape[axis] // 2, "largest": down} if "topk" in name else {"descending": down}
    output = op(name, given.new(shape), axis=axis, **attrs)
    return given.cases(f"index/{name}", form, output, _sort_classes(dtype), level)


def _large() -> Iterator[Case]:
    """Indices beyond 16 bits, many updates to each element, and rows longer than a work group."""
    row = {"dtype": "float32", "index": "int64", "view": ""}
    yield from _indexed("embedding", (70_001, 3), 0, (2, 9), row, "vocabulary", "standard")
    yield from _indexed("embedding", (300, 768), 0, (2, 16), row, "wide", "full")
    yield from _indexed("gather", (2, 70_001), 1, (2, 9), row, "long", "standard")
    yield from _indexed("scatter_add", (17,), 0, (5_000,), row, "histogram", "standard")
    yield from _indexed("scatter_max", (17,), 0, (5_000,), row, "histogram", "full")
    for name in _SORTS:
        yield from _sorted(name, (2, 1_025), 1, "topk" in name, "float32", "long", "full")
    for name in _SORTS[:2]:
        yield from _sorted(name, (5, 1), 1, False, "float32", "single", "standard")
