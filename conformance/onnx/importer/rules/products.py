"""Matrix products."""

import math
from collections import Counter

from ....graph.node import Node
from ....ops import op
from ....ops.steps import reshaped, swapped
from .base import Declined, apply, rule, transpose


@rule("MatMul")
def matmul(a: Node, b: Node) -> Node:
    return op("matmul", a, b)


@rule("Gemm")
def gemm(
    a: Node,
    b: Node,
    c: Node | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Node:
    y = op("matmul", swapped(a) if transA else a, swapped(b) if transB else b)
    if alpha != 1:
        y = apply("multiply", y, alpha)
    if c is None or beta == 0:
        return y
    return op("add", y, c if beta == 1 else apply("multiply", c, beta))


@rule("Einsum")
def einsum(*xs: Node, equation: str) -> Node:
    """Operands are multiplied from the left, each pair as one batched matrix product."""
    terms, wanted = _labels(equation, xs)
    if any(len(set(term)) < len(term) for term in terms):
        raise Declined("it takes a diagonal")
    result, labels = xs[0], terms[0]
    for index in range(1, len(xs)):
        needed = wanted + "".join(terms[index + 1 :])
        result, labels = _contract(result, labels, xs[index], terms[index], needed)
    result, labels = _sum_except(result, labels, wanted)
    return transpose(result, [labels.index(label) for label in wanted])


def _labels(equation: str, xs: tuple[Node, ...]) -> tuple[list[str], str]:
    """One character for each axis of each operand, and of the result. An ellipsis gets digits."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    spans = [len(x.shape) - len(t.replace("...", "")) for x, t in zip(xs, terms, strict=True)]
    digits = "0123456789"[: max(spans)]
    if not arrow:
        once = [label for label, count in Counter(left).items() if count == 1 and label.isalpha()]
        right = "..." + "".join(sorted(once))
    terms = [t.replace("...", digits[len(digits) - n :]) for t, n in zip(terms, spans, strict=True)]
    return terms, right.replace("...", digits)


def _sum_except(x: Node, labels: str, kept: str) -> tuple[Node, str]:
    axes = [axis for axis, label in enumerate(labels) if label not in kept]
    remaining = "".join(label for label in labels if label in kept)
    return op("sum", x, axis=axes) if axes else x, remaining


def _contract(a: Node, first: str, b: Node, second: str, needed: str) -> tuple[Node, str]:
    a, first = _sum_except(a, first, second + needed)
    b, second = _sum_except(b, second, first + needed)
    batch = "".join(label for label in first if label in second and label in needed)
    inner = "".join(label for label in first if label in second and label not in needed)
    rows = "".join(label for label in first if label not in second)
    columns = "".join(label for label in second if label not in first)

    def lengths(x: Node, labels: str, chosen: str) -> list[int]:
        return [x.shape[labels.index(label)] for label in chosen]

    def matrices(x: Node, labels: str, *sides: str) -> Node:
        ordered = transpose(x, [labels.index(label) for label in batch + "".join(sides)])
        merged = [math.prod(lengths(x, labels, side)) for side in sides]
        return reshaped(ordered, [*lengths(x, labels, batch), *merged])

    product = op("matmul", matrices(a, first, rows, inner), matrices(b, second, inner, columns))
    shape = [*product.shape[:-2], *lengths(a, first, rows), *lengths(b, second, columns)]
    return reshaped(product, shape), batch + rows + columns
