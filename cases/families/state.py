"""Several outputs, copies, writes in place, and buffers that outlive a call."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from conformance import Call, Case, Graph, Node, Result, Update, constant, op, tensor
from conformance.generator.values import distinct

from ..kit.shorthand import (
    add,
    carrying_state,
    case,
    flipped,
    inputs,
    less,
    maximum,
    multiply,
    part,
    reshape,
    small,
    spread,
    standard_if,
    stored,
    subtract,
    total,
    transposed,
)
from . import stateful

_SMOKE = {
    "state/sum/float32/outputs-with-its-use",
    "state/contiguous/int8/copies-257",
    "state/slice/float32/window-accumulated",
    "state/flip/float32/own-buffer-33",
    "state/slice/float32/overlap-up-7",
    "state/update/int32/old-value-in-another-update",
    "state/multiply/float32/optimiser",
}
_QUICK = ("state/contiguous/int8", "state/add/int32", "state/update/int32/read", "state/transpose")


def cases() -> Iterator[Case]:
    groups = (_outputs, _copies, _targets, _own_buffer, _overlaps, _orders, _many_calls)
    for each in (each for group in groups for each in group()):
        is_quick = each.level == "standard" and each.id.startswith(_QUICK)
        yield replace(
            each, level="smoke" if each.id in _SMOKE else "quick" if is_quick else each.level
        )


def _outputs() -> Iterator[Case]:
    for dtype in ("float32", "int32"):
        a, b = inputs(dtype, (9, 20), (9, 20))
        shared, rows = add(a, b), total(a, 1, keepdims=True)
        product = op("matmul", a, transposed(b))
        threes = spread(constant(3, dtype), 2)
        groups = {
            ("add", "sharing-work"): [multiply(shared, a), subtract(shared, 1)],
            ("add", "sharing-a-buffer"): [stored(shared), flipped(stored(shared))],
            ("add", "twice"): [shared, shared],
            ("broadcast_to", "constant-twice"): [threes, shared, threes],
            ("add", "with-an-input"): [a, shared, transposed(b)],
            ("add", "with-an-empty-one"): [part(shared, (0, 0)), shared],
            ("cast", "of-three-dtypes"): [shared, less(a, b), op("cast", shared, dtype="int8")],
            ("sum", "with-its-use"): [rows, subtract(a, rows)],
            ("sum", "of-both-axes"): [total(shared, 0), total(shared, 1), total(shared)],
            ("sum", "moments"): [total(a, 1), total(multiply(a, a), 1)],
            ("sum", "combined"): [add(total(a, 1), op("max", b, axis=1)), total(b, 1)],
            ("argmax", "with-max"): [op("max", a, axis=1), op("argmax", a, axis=1)],
            ("matmul", "with-its-uses"): [product, maximum(product, 80), total(product, 0)],
        }
        for (name, variant), outputs in groups.items():
            level = standard_if(dtype == "float32")
            yield case(
                f"state/{name}/{dtype}/outputs-{variant}", Graph(outputs), small, level=level
            )


def _copies() -> Iterator[Case]:
    """Most of these need no kernel, so they try only the copies in and out, and views."""
    for dtype in ("bool", "int8", "float16", "float32", "int64"):
        for length in (1, 3, 257, 4_099, 65_537, 2_100_001):
            (a,) = inputs(dtype, (length,))
            spans = [(length // 2, length), (length // 3, length - length // 4), (0, 1)]
            graph = Graph([stored(a), *(stored(part(a, span)) for span in spans)])
            level = standard_if(dtype == "int8" or length in (3, 257))
            yield case(f"state/contiguous/{dtype}/copies-{length}", graph, level=level)
    for dtype in ("int8", "float32"):
        (a,) = inputs(dtype, (300,))
        view = stored(part(a, (4, 260)))
        inner = stored(part(view, (8, 72)))
        yield case(
            f"state/contiguous/{dtype}/views-of-views",
            Graph([flipped(view), flipped(inner), inner]),
        )
        odd = stored(part(a, (3, 67)))
        yield case(f"state/contiguous/{dtype}/odd-offset", Graph([add(odd, 1), odd]))


def _views(a: Node) -> dict[tuple[str, str], Node]:
    """Places to write in a 12x20 input."""
    return {
        ("update", "whole"): a,
        ("slice", "rows"): part(a, (3, 8)),
        ("slice", "window"): part(a, (2, 9), (5, 18)),
        ("slice", "column"): part(a, (0, 12), (19, 20)),
        ("slice", "of-each-batch"): reshape(part(reshape(a, 3, 4, 20), (0, 3), (2, 3)), 3, 20),
        ("slice", "element"): part(a, (11, 12), (7, 8)),
        ("slice", "strided"): part(a, (1, 12, 2), (0, 20, 3)),
        ("slice", "of-reshape"): part(reshape(a, 240), (17, 101)),
        ("slice", "of-transpose"): part(transposed(a), (3, 11), (1, 12)),
        ("slice", "of-slice"): part(part(a, (2, 11), (4, 20)), (1, 5), (3, 11)),
        ("transpose", "whole"): transposed(a),
        ("flip", "of-slice"): flipped(part(a, (1, 6))),
        ("reshape", "whole"): reshape(a, 4, 60),
        ("bitcast", "whole"): op("bitcast", a, dtype="int32"),
        ("bitcast", "of-slice"): op("bitcast", part(a, (4, 9)), dtype="int32"),
        ("bitcast", "then-slice"): part(op("bitcast", a, dtype="int32"), (2, 7), (1, 9)),
        ("take", "rows"): op("take", a, tensor(2, (5,), "int32"), axis=0),
        ("take", "columns"): op("take", a, tensor(2, (2, 3), "int32"), axis=1),
        ("take", "of-slice"): op("take", part(a, (2, 9)), tensor(2, (3,), "int32")),
    }


def _targets() -> Iterator[Case]:
    for (name, place), target in _views(tensor(0, (12, 20), "float32")).items():
        b = tensor(1, target.shape, target.dtype)
        values = {"accumulated": add(target, b)}
        if name != "bitcast":  # a small integer's bits would be a subnormal float
            values["copied"] = b
        if name in ("update", "slice"):
            values["filled"] = spread(constant(-7, target.dtype), *target.shape)
        for how, value in values.items():
            level = standard_if(how != "filled" or place in ("whole", "window"))
            graph = Graph([], [Update(target, value)])
            yield case(f"state/{name}/float32/{place}-{how}", graph, level=level)
    bits = op("bitcast", tensor(0, (12, 20), "int32"), dtype="float32")
    for place, target in {"whole": bits, "then-slice": part(bits, (2, 7), (1, 9))}.items():
        update = Update(target, add(tensor(1, target.shape, "float32"), 1))
        yield case(f"state/bitcast/int32/{place}-copied", Graph([], [update]))
    bits = op("bitcast", part(tensor(0, (67,), "float32"), (8, 40)), dtype="int32")
    yield case("state/bitcast/float32/of-a-span", Graph([], [Update(bits, add(bits, 5))]))
    for dtype in ("bool", "int8", "float16", "bfloat16", "int64"):
        a, b = inputs(dtype, (67,), (29,))  # a wide store would reach the neighbours
        yield case(f"state/slice/{dtype}/odd-offset", Graph([], [Update(part(a, (3, 32)), b)]))
    a, b = inputs("float32", (5, 4), (0, 4))
    yield case("state/slice/float32/empty", Graph([], [Update(part(a, (2, 2)), b)]))


def _rearrangements(n: int) -> dict[tuple[str, str], Callable[[Node], Node]]:
    """From an n x n matrix to another, in which elements come from other places."""

    def shifted(before: int, after: int, a: Node) -> Node:
        return part(op("pad", a, pad_width=((before, after), (0, 0)), value=1), (after, after + n))

    return {
        ("flip", ""): flipped,
        ("transpose", ""): transposed,
        ("transpose", "added-"): lambda a: add(a, transposed(a)),
        ("reshape", ""): lambda a: reshape(transposed(reshape(a, 3, n * n // 3)), n, n),
        ("roll", "forward-"): partial(op, "roll", shift=1, axis=1),
        ("roll", "backward-"): partial(op, "roll", shift=-2, axis=0),
        ("pad", "down-"): partial(shifted, 1, 0),
        ("pad", "up-"): partial(shifted, 0, 1),
        ("broadcast_to", "row-"): lambda a: add(a, part(a, (1, 2))),
        ("broadcast_to", "column-"): lambda a: add(a, part(a, (0, n), (1, 2))),
        ("concatenate", ""): lambda a: op("concatenate", part(a, (2, n)), part(a, (0, 2))),
        ("stack", ""): lambda a: reshape(op("stack", *[add(part(a, (0, n // 3)), 1)] * 3), n, n),
        ("tile", ""): lambda a: op("tile", add(part(a, (0, n // 3)), 1), reps=(3, 1)),
        ("take", ""): lambda a: op("take", a, tensor(1, (n,), "int32")),
        ("triu", ""): lambda a: add(op("triu", a), op("tril", transposed(a), k=-1)),
        ("sum", "rows-"): lambda a: subtract(a, total(a, 1, keepdims=True)),
        ("max", "columns-"): lambda a: add(a, op("max", a, axis=0)),
        ("cumsum", ""): partial(op, "cumsum", axis=0),
        ("matmul", ""): lambda a: op("matmul", a, a),
        ("contiguous", ""): lambda a: add(a, stored(part(a, (1, 2)))),
    }


def _own_buffer() -> Iterator[Case]:
    """A small kernel may load everything before it stores anything, and be right by luck."""
    for n in (33, 6, 96):
        (a,) = inputs("float32", (n, n))
        level = standard_if(n == 33)
        for (name, variant), rearranged in _rearrangements(n).items():
            graph = Graph([], [Update(a, rearranged(a))])
            data = small if name == "matmul" else distinct
            yield case(f"state/{name}/float32/own-buffer-{variant}{n}", graph, data, level=level)
        for name in ("flip", "transpose"):
            graph = Graph([], [Update(op(name, a), add(a, 1))])
            yield case(f"state/{name}/float32/own-buffer-target-{n}", graph, level=level)
        bits = op("bitcast", a, dtype="int32")
        graph = Graph([], [Update(bits, flipped(bits))])
        yield case(f"state/bitcast/float32/own-buffer-{n}", graph, level=level)


def _overlaps() -> Iterator[Case]:
    (a,) = inputs("float32", (301,))
    (grid,) = inputs("float32", (17, 19))
    writes = {
        "up-1": (part(a, (1, 301)), part(a, (0, 300))),
        "up-7": (part(a, (7, 301)), part(a, (0, 294))),
        "down-7": (part(a, (0, 294)), part(a, (7, 301))),
        "by-one-element": (part(a, (150, 301)), part(a, (0, 151))),
        "none": (part(a, (151, 301)), part(a, (0, 150))),
        "reversed": (part(a, (50, 250)), flipped(part(a, (0, 200)))),
        "spreading": (part(a, (0, 300, 2)), part(a, (0, 150))),
        "gathering": (part(a, (150, 300)), part(a, (0, 300, 2))),
        "both-sides": (part(a, (1, 300)), add(part(a, (0, 299)), part(a, (2, 301)))),
        "with-itself": (part(a, (5, 301)), add(part(a, (5, 301)), part(a, (0, 296)))),
        "stored": (part(a, (4, 300)), stored(part(a, (0, 296)))),
        "diagonal": (part(grid, (1, 17), (2, 19)), part(grid, (0, 16), (0, 17))),
        "row-to-column": (part(grid, (0, 17), (9, 10)), transposed(part(grid, (2, 3), (0, 17)))),
    }
    for name, (target, value) in writes.items():
        yield case(f"state/slice/float32/overlap-{name}", Graph([], [Update(target, value)]))


def _orders() -> Iterator[Case]:
    """Programs whose reads and writes a backend has to put in the right order."""
    a, b, c = inputs("int32", (40,), (40,), (40,))
    low, middle, high = (part(a, (start, start + 20)) for start in (0, 10, 20))
    x, y, new = part(b, (0, 20)), part(b, (20, 40)), add(a, b)
    slow = stored(flipped(stored(multiply(flipped(stored(add(b, 1))), 2))))  # ready last
    first_ten = op("pad", spread(constant(True, "bool"), 10), pad_width=((0, 30),))
    programs: dict[str, tuple[list[Node], list[tuple[Node, Node]]]] = {
        "read-before": ([multiply(a, 2)], [(a, new)]),
        "read-after": ([flipped(new)], [(a, new)]),
        "read-before-and-after": ([total(a), total(new), subtract(new, a)], [(a, new)]),
        "read-late": ([add(a, slow)], [(a, b)]),
        "written-late": ([total(add(a, slow))], [(a, add(a, slow))]),
        "old-value-returned": ([a, middle], [(a, new)]),
        "read-around-a-slice": (
            [total(a), multiply(add(middle, x), 2)],
            [(middle, add(middle, x))],
        ),
        "diamond": ([], [(a, add(stored(multiply(a, 2)), stored(flipped(a))))]),
        "two-slices": ([], [(low, x), (high, y)]),
        "overlapping-slices": ([], [(low, x), (middle, y)]),
        "slice-and-whole": ([], [(middle, x), (a, new)]),
        "one-place-twice": ([], [(a, b), (a, multiply(b, 3))]),
        "one-write-twice": ([], [(a, b), (a, b)]),
        "with-itself": ([], [(a, a), (x, x), (c, new)]),
        "in-part-with-itself": ([], [(a, op("where", first_ten, b, a))]),
        "one-value-twice": ([], [(a, new), (c, new)]),
        "chained-slices": ([], [(low, add(x, 1)), (high, multiply(add(x, 1), 2))]),
        "halves-swapped": ([], [(low, high), (high, low)]),
        "old-value-in-another-update": ([], [(a, add(a, 1)), (b, add(b, flipped(a)))]),
        "new-value-in-another-update": ([], [(a, new), (c, add(c, flipped(new)))]),
        "old-value-in-a-slice": ([], [(a, add(a, 1)), (x, middle)]),
        "shifted-along": ([], [(a, b), (b, c), (c, add(c, 1))]),
        "swapped": ([], [(a, b), (b, a)]),
        "crossed": ([], [(a, new), (b, subtract(a, b))]),
        "crossed-by-a-copy": ([], [(a, new), (b, stored(subtract(a, b)))]),
    }
    for name, (outputs, writes) in programs.items():
        updates = [Update(*write) for write in writes]
        yield case(f"state/update/int32/{name}", Graph(outputs, updates))
        if len(updates) > 1 or len(outputs) > 1:
            yield case(f"state/update/int32/{name}-reversed", Graph(outputs[::-1], updates[::-1]))


def _many_calls() -> Iterator[Case]:
    for name, graph in stateful.steps():
        yield case(f"state/{name}", graph, calls=carrying_state(graph, [{}] * 6))

    a, b = inputs("int32", (40,), (40,))
    graph = Graph([add(flipped(a), b), subtract(a, b)])
    late = [Call(reuse={0: Result(0), 1: Result(2, 1)}), Call(reuse={0: Result(1), 1: Result(0)})]
    yield case("state/add/int32/results-survive", graph, calls=[Call()] * 4 + late)
    yield case(
        "state/add/int32/one-buffer-twice", graph, calls=[Call(), Call(reuse={1: 0}), Call()]
    )
    graph = Graph([], [Update(a, add(a, flipped(b)))])
    yield case("state/add/int32/updated-buffer-twice", graph, calls=[Call(reuse={1: 0})])
    two_states = [Call(), Call(), *(Call(reuse={0: Result(number)}) for number in range(4))]
    yield case("state/add/int32/two-states-in-turn", graph, calls=two_states)
    for seed in range(8):
        calls = [Call(), Call(), Call()]
        graph = Graph(stateful.tangle(seed))
        yield case(
            f"state/add/int32/lifetimes{seed}", graph, calls=calls, level=standard_if(seed < 3)
        )
