"""Ops that only move data. Each result is made contiguous, and must come back bit for bit."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from conformance import Case, Graph, Level, Node, Random, op, tensor
from conformance.dtypes import DTYPES, FLOATS, Array, Shape, integer_range

from . import floats, forms, integers, view_chains
from .building import Values, on_graph, standard_if

Build = Callable[[str], Node]  # from the dtype


def _of(name: str, *shapes: Shape, **attrs: Any) -> Build:
    return lambda dtype: op(name, *(tensor(i, s, dtype) for i, s in enumerate(shapes)), **attrs)


def _then(first: Build, name: str, **attrs: Any) -> Build:
    return lambda dtype: op(name, first(dtype), **attrs)


def _reshape(before: Shape, after: Shape) -> Build:
    return lambda dtype: op("reshape", tensor(0, before, dtype), shape=after)


def _broadcast(before: Shape, after: Shape) -> Build:
    return lambda dtype: op("broadcast_to", tensor(0, before, dtype), shape=after)


def _take(shape: Shape, indices: Shape, axis: int) -> Build:
    return lambda dtype: op("take", tensor(0, shape, dtype), tensor(1, indices, "int32"), axis=axis)


def _pad_with_extreme(dtype: str) -> Node:
    value = -math.inf if dtype in FLOATS else integer_range(dtype)[1]
    return op("pad", tensor(0, (5, 7), dtype), pad_width=((0, 3), (2, 0)), value=value)


def _twice(dtype: str) -> Node:
    x = tensor(0, (3, 5), dtype)
    return op("concatenate", x, op("flip", x), x, axis=1)


_TRANSPOSED = _of("transpose", (6, 10))
_PADDED = _of("pad", (5, 7), pad_width=((1, 2), (3, 1)))

# By op, then by form. An op's first form is tried on every dtype at the standard level.
_LAYOUTS: dict[str, dict[str, Build]] = {
    "contiguous": {
        "1021": _of("contiguous", (1_021,)),
        "65536": _of("contiguous", (65_536,)),
        "scalar": _of("contiguous", ()),
        "empty": _of("contiguous", (0, 3)),
        "offset": partial(forms.offset_contiguous, 0, (64,)),
    },
    "reshape": {
        "of-transpose": _then(_TRANSPOSED, "reshape", shape=(4, 15)),
        "flatten": _reshape((3, 5, 7), (105,)),
        "unit-axes": _reshape((12, 1), (1, 3, 1, 4)),
        "to-scalar": _reshape((1, 1), ()),
        "of-strided": _then(partial(forms.strided, 0, (6, 10)), "reshape", shape=(5, 12)),
        "of-broadcast": _then(_broadcast((3, 1), (3, 8)), "reshape", shape=(4, 6)),
        "of-pad": _then(_PADDED, "reshape", shape=(4, 22)),
    },
    "transpose": {
        "33x65": _of("transpose", (33, 65)),
        "256x256": _of("transpose", (256, 256)),
        "65537x2": _of("transpose", (65_537, 2)),
        "cycle": _of("transpose", (4, 6, 8), axes=(1, 2, 0)),
        "six-axes": _of("transpose", (2, 3, 4, 1, 5, 2), axes=(4, 0, 5, 3, 1, 2)),
        "empty": _of("transpose", (0, 4)),
    },
    "broadcast_to": {
        "middle": _broadcast((3, 1, 5), (2, 3, 4, 5)),
        "scalar": _broadcast((), (33,)),
        "row": _broadcast((32,), (17, 32)),
        "column": _broadcast((17, 1), (17, 32)),
    },
    "slice": {
        "steps": _of("slice", (19, 37), start=(1, 2), stop=(18, 37), step=(2, 3)),
        "offset": _of("slice", (65,), start=(1,), stop=(65,)),
        "window": _of("slice", (16, 32), start=(3, 5), stop=(11, 21)),
        "last": _of("slice", (65_537,), start=(65_536,), stop=(65_537,)),
        "long-step": _of("slice", (10,), start=(3,), stop=(10,), step=(64,)),
        "empty": _of("slice", (5, 4), start=(2, 0), stop=(2, 4)),
        "of-flip": _then(_of("flip", (9, 14)), "slice", start=(1, 0), stop=(9, 13), step=(3, 2)),
        "of-pad": _then(_PADDED, "slice", start=(0, 2), stop=(7, 11), step=(1, 2)),
    },
    "flip": {
        "both": _of("flip", (7, 12)),
        "1024": _of("flip", (1_024,)),
        "middle": _of("flip", (3, 5, 8), axis=1),
        "of-pad": _then(_PADDED, "flip", axis=1),
    },
    "pad": {
        "zeros": _PADDED,
        "extreme": _pad_with_extreme,
        "ones-1024": _of("pad", (1_021,), pad_width=((1, 2),), value=1),
        "of-empty": _of("pad", (0, 3), pad_width=((1, 1), (0, 1)), value=1),
        "of-pad": _then(_PADDED, "pad", pad_width=((1, 0), (0, 5)), value=1),
        "of-transpose": _then(_TRANSPOSED, "pad", pad_width=((1, 1), (1, 1))),
    },
    "concatenate": {
        "uneven": _of("concatenate", (4, 3), (4, 1), (4, 9), axis=1),
        "axis0": _of("concatenate", (16, 16), (16, 16), axis=0),
        "with-empty": _of("concatenate", (5,), (0,), (2,)),
        "same": _twice,
    },
    "stack": {
        "last": _of("stack", (5, 7), (5, 7), (5, 7), axis=2),
        "first": _of("stack", (32,), (32,)),
        "scalars": _of("stack", (), (), ()),
    },
    "tile": {"both": _of("tile", (3, 5), reps=(2, 3)), "1024": _of("tile", (4,), reps=(256,))},
    "roll": {
        "forward": _of("roll", (5, 13), shift=4),
        "backward": _of("roll", (32, 8), shift=-3, axis=0),
        "past-the-end": _of("roll", (17,), shift=40),
    },
    "take": {
        "rows": _take((19, 6), (33,), 0),
        "columns": _take((5, 32), (3, 4), 1),
        "scalar-index": _take((7, 8), (), 0),
        "of-65537": _take((65_537,), (8,), 0),
    },
    **{
        name: {
            "wide": _of(name, (9, 14)),
            "above": _of(name, (16, 16), k=2),
            "batched-below": _of(name, (3, 7, 5), k=-1),
        }
        for name in ("triu", "tril")
    },
}


def cases() -> Iterator[Case]:
    for name, layouts in _LAYOUTS.items():
        for dtype in DTYPES:
            for position, (form, build) in enumerate(layouts.items()):
                level: Level = standard_if(dtype == "float32" or position == 0)
                if dtype == "float32" and position == 0:
                    level = "smoke"
                moved = build(dtype)
                output = moved if moved.op == "contiguous" else op("contiguous", moved)
                inputs = {
                    kind: partial(_inputs, moved, values)
                    for kind, values in _classes(dtype).items()
                }
                yield from on_graph(f"layout/{name}/{dtype}", form, output, inputs, level)
    yield from view_chains.cases()


def _classes(dtype: str) -> dict[str, Values]:
    """Moving data by arithmetic, such as adding a padded zero, spoils only the unusual values."""
    if dtype in FLOATS:
        return {
            "ordinary": floats.uniform,
            "special": floats.special,
            "subnormal": floats.subnormal,
        }
    if dtype == "bool":
        return {"ordinary": integers.ordinary}
    return {"ordinary": integers.ordinary, "wide": integers.anything}


def _inputs(moved: Node, values: Values, random: Random) -> list[Array]:
    nodes = Graph(moved).inputs
    if moved.op != "take":
        return [values(random, x.dtype, x.size).reshape(x.shape) for x in nodes]
    x, indices = nodes
    last = x.shape[moved.attrs["axis"]] - 1
    chosen = random.integers(0, last, indices.size, "int32")
    chosen[0], chosen[-1] = 0, last
    return [values(random, x.dtype, x.size).reshape(x.shape), chosen.reshape(indices.shape)]
