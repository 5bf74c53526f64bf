"""One graph under many seeds, each of which asks the backend for another legal schedule.

A ragged size is what padding and remainders are for. A round one allows the most tiles and groups.
"""

from collections.abc import Container, Iterator

from conformance import Call, Case, Graph, Node, Size, Update, constant, op, tensor
from conformance.generator.builder import shape_name
from conformance.generator.values import Values, distinct

from ..kit.shorthand import (
    add,
    below_zero,
    case,
    factors,
    flipped,
    inputs,
    less,
    maximum,
    multiply,
    part,
    small,
    spread,
    standard_if,
    subtract,
    total,
    transposed,
)

_SEEDS = 20
_RAGGED, _ROUND = (17, 17), (24, 32)
_SMOKE = (
    "matmul/float32/32x32x32-seed0",
    "matmul/float16/32x32x32-seed5",
    "max/float32/17x17-seed7",
)

Program = tuple[str, Node, Values]


def cases() -> Iterator[Case]:
    for number, program in enumerate(_matmuls()):
        yield from _under_seeds(program, range(10) if number in (1, 7) else (0, 3, 5, 7))
    # The bundled backends pad under seeds that end in 2, 3 and 7, and use tensor cores under 5.
    for number, program in enumerate(_others(_RAGGED)):
        yield from _under_seeds(program, (7, (2, 3, 0)[number % 3]))
    for number, program in enumerate(_others(_ROUND)):
        yield from _under_seeds(program, ((0, 1, 8, 4, 6, 9)[number % 6],))
    yield from _with_other_features()


def _under_seeds(program: Program, standard: Container[int]) -> Iterator[Case]:
    name, node, data = program
    for seed in range(_SEEDS):
        variant = f"{name}-seed{seed}"
        level = "smoke" if variant in _SMOKE else standard_if(seed in standard)
        yield case(f"schedule/{variant}", Graph(node, seed=seed), data, level=level)


def _matmuls() -> Iterator[Program]:
    """Tensor cores take 16-bit operands."""
    for dtype, wide, (m, k, n) in (
        ("float32", "", (17, 17, 17)),
        ("float32", "", (32, 32, 32)),
        ("float16", "", (32, 32, 32)),
        ("float16", "float32", (17, 23, 20)),
        ("bfloat16", "float32", (16, 32, 48)),
        ("int32", "", (1, 48, 30)),
    ):
        a, b = inputs(dtype, (m, k), (k, n))
        node = op("matmul_wide", a, b, dtype=wide) if wide else op("matmul", a, b)
        yield f"{node.op}/{dtype}/{m}x{k}x{n}", node, small
    a, b = inputs("float16", (3, 16, 16), (3, 16, 16))
    yield "matmul/float16/batched", op("matmul", a, op("transpose", b, axes=(0, 2, 1))), small
    a, b, bias = inputs("float16", (16, 32), (32, 16), (16,))
    yield "matmul/float16/then-bias", maximum(subtract(op("matmul", a, b), bias), 125), small
    a, b = inputs("float16", (18, 21), (21, 19))
    yield "matmul/float16/of-x-plus-1", op("matmul", add(a, 1), add(b, 1)), small
    a, b = inputs("float16", (16, 1), (32, 16))
    yield "matmul/float16/of-a-broadcast", op("matmul", spread(a, 16, 32), b), small


def _others(shape: tuple[int, int]) -> Iterator[Program]:
    size = shape_name(shape)
    a, b = inputs("float32", shape, shape)
    (i,) = inputs("int32", shape)
    selected = op("where", less(a, b), a, constant(-3, "float32"))
    padded = op("pad", a, pad_width=((0, 0), (2, 2)), value=5)
    product = op("matmul", a, transposed(b))
    programs = {
        f"sum/float32/{size}": (total(a, 1), distinct),
        f"sum/int32/{size}-columns": (total(i, 0), distinct),
        f"sum/float16/{size}": (total(tensor(0, shape, "float16"), 1), small),
        f"prod/int32/{size}": (op("prod", i, axis=1), factors),
        f"max/float32/{size}": (op("max", a, axis=1), below_zero),
        f"min/int32/{size}": (op("min", i, axis=0), distinct),
        f"all/int32/{size}": (op("all", less(i, i.size - 8), axis=1), distinct),
        f"sum/float32/{size}-of-x-plus-1": (total(add(a, 1), 1), distinct),
        f"sum/float32/{size}-of-selection": (total(selected, 1), distinct),
        f"sum/float32/{size}-of-pad": (total(padded, 1), distinct),
        f"sum/float32/{size}-beside-max": (add(total(a, 1), op("max", b, axis=1)), below_zero),
        f"max/float32/{size}-of-matmul": (op("max", subtract(product, 400), axis=1), small),
        f"matmul/float32/{size}-then-bias": (
            maximum(subtract(product, part(transposed(a), (0, 1))), 70),
            small,
        ),
        f"add/float32/{size}": (add(multiply(a, 2), flipped(b)), distinct),
        f"pad/float32/{size}": (add(transposed(padded), 1), distinct),
    }
    for name, (node, data) in programs.items():
        yield name, node, data


def _with_other_features() -> Iterator[Case]:
    a, b = inputs("float32", (18, 20), (14, 15))
    window = part(a, (1, 15), (2, 17))
    (rows,) = inputs("float32", (Size("n", 1, 20), 12))
    calls = [Call({"n": n}) for n in (5, 20, 1, 16)]
    for seed in range(10):
        level = standard_if(seed in (0, 2, 6))
        graph = Graph([], [Update(window, add(window, b))], seed=seed)
        yield case(f"schedule/add/float32/update-seed{seed}", graph, level=level)
        graph = Graph(total(rows, 1), seed=seed)
        yield case(f"schedule/sum/float32/dynamic-seed{seed}", graph, calls=calls, level=level)
