"""Lengths and offsets that are given with each call of one compiled kernel."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

from conformance import Call, Case, Graph, Level, Node, Size, Update, op, tensor
from conformance.generator.values import Values, distinct

from ..kit.shorthand import (
    Length,
    add,
    carrying_state,
    case,
    flipped,
    inputs,
    multiply,
    part,
    replayed,
    reshape,
    small,
    spread,
    standard_if,
    stored,
    subtract,
    total,
    transposed,
)

_GREATEST = 33
# Up and down, through both ends and both sides of the usual vector widths. The first two differ
# from the ends, so that a JIT which keeps the size that it captured is wrong in both directions.
_VALUES = (17, 3, 33, 0, 1, 16, 4, 5)
_SMOKE = ("add/float32/length", "sum/float32/rows", "slice/float32/offset")

ANY = Size("n", 0, _GREATEST)
FILLED = Size("n", 1, _GREATEST)  # for the ops that have no answer for no values
OTHER = Size("m", 1, _GREATEST)

Program = tuple[str, Node | Sequence[Node], Values]


def cases() -> Iterator[Case]:
    groups = (_elementwise, _reductions, _products, _layouts, _regroupings)
    for number, (name, output, data) in enumerate(each for group in groups for each in group()):
        graph = Graph(output)
        calls = [Call(sizes) for sizes in sweep(graph)]
        level: Level = "smoke" if name in _SMOKE else "standard"
        yield case(f"dynamic/{name}", graph, data, calls, level)
        level = "smoke" if name == _SMOKE[0] else standard_if(number % 4 == 0)
        yield case(f"dynamic/{name}-replayed", replayed(graph), data, calls, level)
    for name, graph in _updates():
        calls = carrying_state(graph, sweep(graph))
        yield case(f"dynamic/{name}", graph, small, calls)
        yield case(f"dynamic/{name}-replayed", replayed(graph), small, calls)


def sweep(graph: Graph) -> list[dict[str, int]]:
    """The sizes for each call. A second size goes through the values in the other direction."""
    orders = zip(graph.sizes, (_VALUES, _VALUES[::-1]), strict=False)
    columns = {s.name: [min(max(n, s.least), s.greatest) for n in order] for s, order in orders}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _elementwise() -> Iterator[Program]:
    for dtype in ("float32", "int8", "float16"):
        a, b = inputs(dtype, (ANY,), (ANY,))
        yield f"add/{dtype}/length", add(multiply(a, 2), b), small
    column, row = inputs("float32", (ANY, 1), (1, OTHER))
    yield "multiply/float32/two-sizes", multiply(column, row), distinct
    (a,) = inputs("float32", (2 * ANY + 1,))
    yield "add/float32/scaled-length", add(a, 1), distinct
    (a,) = inputs("float32", (4 * ANY,))
    yield "add/float32/multiple-of-4", add(a, 1), distinct


def _reductions() -> Iterator[Program]:
    (rows,) = inputs("float32", (4, ANY))
    yield "sum/float32/rows", total(rows, 1), distinct
    yield "sum/float32/all", total(rows), distinct
    yield "sum/float32/of-x-plus-1", total(add(rows, 1), 1), distinct
    yield "sum/float32/with-its-use", [total(rows, 1), subtract(rows, total(rows, 1, True))], small
    (x,) = inputs("int32", (4, 1))
    yield "sum/int32/of-broadcast", total(spread(x, 4, ANY), 1), distinct
    (grid,) = inputs("int32", (ANY, OTHER))
    yield "sum/int32/two-sizes", total(grid, 1), distinct
    (long,) = inputs("int32", (ANY * 1_024,))
    yield "sum/int32/long", total(long), small
    table, indices = tensor(0, (_GREATEST + 4,), "float32"), tensor(1, (ANY,), "int32")
    yield "sum/float32/of-take", total(op("take", table, indices)), distinct
    (rows,) = inputs("float32", (FILLED, 5))
    steps = subtract(part(rows, (0, FILLED), (1, 5)), part(rows, (0, FILLED), (0, 4)))
    yield "sum/float32/of-differences", total(steps, 1), distinct


def _products() -> Iterator[Program]:
    a, b = inputs("float32", (ANY, OTHER), (OTHER, 4))
    yield "matmul/float32/two-sizes", op("matmul", a, b), small
    q, k, v = inputs("float32", (1, 2, 3, 4), (1, 2, FILLED, 4), (1, 2, FILLED, 8))
    yield "attention/float32/keys", op("attention", q, k, v), small
    query, keys, values = inputs("float32", (2, 4), (_GREATEST, 4), (_GREATEST, 8))
    scores = op("matmul", query, transposed(part(keys, (0, ANY))))
    yield "matmul/float32/of-a-cache", op("matmul", scores, part(values, (0, ANY))), small


def _layouts() -> Iterator[Program]:
    (fixed,) = inputs("float32", (_GREATEST + 4, 4))
    (rows,) = inputs("float32", (ANY, 4))
    other, indices = tensor(1, (OTHER, 4), "float32"), tensor(1, (ANY,), "int32")
    pad = partial(op, "pad", value=-1)
    layouts = {
        "slice/float32/prefix": part(fixed, (0, ANY)),
        "slice/float32/suffix": part(fixed, (ANY, _GREATEST + 4)),
        "slice/float32/offset": part(fixed, (ANY, ANY + 4)),
        "slice/float32/offset-from-the-end": part(fixed, (33 - ANY, 36 - ANY), (1, 3)),
        "slice/float32/of-slice": part(part(fixed, (2, ANY + 4)), (1, ANY + 1)),
        "slice/float32/of-flip": part(flipped(fixed), (0, ANY)),
        "slice/float32/of-pad": part(pad(fixed, pad_width=((3, 0), (0, 0))), (ANY, ANY + 4)),
        "slice/float32/strided": part(fixed, (0, ANY, 2)),
        "contiguous/float32/between-kernels": transposed(stored(add(rows, 1))),
        "reshape/float32/flatten": reshape(rows, 4 * ANY),
        "reshape/float32/split": reshape(rows, 2, ANY, 2),
        "reshape/float32/of-transpose": reshape(transposed(rows), ANY, 4),
        "reshape/float32/of-transpose-in-pairs": reshape(transposed(rows), 2, 2 * ANY),
        "reshape/float32/of-two-transposes": reshape(
            transposed(reshape(transposed(rows), 2 * ANY, 2)), ANY, 4
        ),
        "reshape/float32/of-pad": reshape(pad(rows, pad_width=((1, 0), (0, 2))), 3, 2 * ANY + 2),
        "broadcast_to/float32/rows": spread(part(fixed, (2, 3)), ANY, 4),
        "flip/float32/rows": flipped(rows),
        "pad/float32/after": pad(rows, pad_width=((1, 2), (0, 1))),
        "pad/float32/to-a-fixed-length": pad(rows, pad_width=((0, _GREATEST - ANY), (0, 0))),
        "concatenate/float32/two-sizes": op("concatenate", rows, other),
        "concatenate/float32/fixed-axis": op("concatenate", rows, add(rows, 1), axis=1),
        "roll/float32/rows": op("roll", rows, shift=2, axis=0),
        "take/float32/indices": op("take", fixed, indices),
        "tril/float32/diagonal": op("tril", fixed, k=0 - ANY),
    }
    for name, node in layouts.items():
        yield name, node, distinct


def _regroupings() -> Iterator[Program]:
    """Transposes and reshapes in turn, whose indices are divided by multiples of the size."""
    shapes: list[tuple[Length, ...]] = [
        (2 * FILLED, 3),
        (2, 3 * FILLED),
        (FILLED, 6),
        (3, FILLED, 2),
    ]
    for number, (first, second) in enumerate(itertools.permutations(shapes, 2)):
        x = reshape(transposed(tensor(0, first, "int32")), *second)
        yield f"reshape/int32/regrouped{number}", reshape(transposed(x), *first), distinct


def _updates() -> Iterator[tuple[str, Graph]]:
    cache, row = inputs("float32", (_GREATEST + 1, 4), (1, 4))
    append = Update(part(cache, (ANY, ANY + 1)), row)
    yield "slice/float32/cache-append", Graph([], [append])
    yield "sum/float32/cache-append", Graph(total(part(cache, (0, ANY)), 0), [append])
    twice = multiply(row, 2)
    read_back = Graph(total(twice), [Update(append.target, twice)])
    yield "sum/float32/of-what-was-appended", read_back
    prefix = part(cache, (0, ANY))
    yield "add/float32/prefix-update", Graph([], [Update(prefix, add(prefix, row))])
    moved = Update(part(cache, (1, ANY + 1)), prefix)
    yield "slice/float32/overlapping-update", Graph([], [moved])
    two = [append, Update(part(cache, (OTHER, OTHER + 1)), multiply(row, 8))]
    yield "slice/float32/two-offsets-update", Graph([], two)
