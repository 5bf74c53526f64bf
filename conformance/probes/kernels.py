"""matmul, conv and sum, each seen as a way to compute many dot products in one call."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..graph.case import Case
from ..graph.dtypes import FLOAT8, FORMATS, Array
from ..graph.graph import Graph
from ..graph.node import tensor
from ..ops import op

# Calls a graph's kernel. Raises NoAnswer.
Run = Callable[[Graph, Sequence[Array]], Array]
# The terms of one dot product that are not zero: by position, the two factors of each.
Terms = dict[int, tuple[float, float]]

# For each op: how many dot products a call has, and their length. Matrix units take these sizes.
_SIZES = {"matmul": (32, 256), "conv": (16, 144), "sum": (32, 256)}
_MEASURED_AS = {"matmul": "matmul", "matmul_wide": "matmul", "conv": "conv", "sum": "sum"}


class NoAnswer(Exception):
    """The backend declined a probe, or did not return an array of the right form."""


class Subject(NamedTuple):
    """What one record of measurements is about."""

    op: str
    dtype: str


def schedule(cases: Iterable[Case]) -> dict[str, list[Subject]]:
    """What these cases use, under the id of the case after which to measure it.

    Each subject goes with the simplest case that has it, so that one process of a run measures it.
    """
    simplest: dict[Subject, Case] = {}
    for case in sorted(cases, key=lambda case: len(case.graph.nodes), reverse=True):
        for node in case.graph.nodes:
            if node.op in _MEASURED_AS and node.args[0].dtype in FORMATS:
                simplest[Subject(_MEASURED_AS[node.op], node.args[0].dtype)] = case
    subjects: dict[str, list[Subject]] = {}
    for subject, case in simplest.items():
        subjects.setdefault(case.id, []).append(subject)
    return subjects


class DotProducts:
    def __init__(self, subject: Subject, run: Run) -> None:
        self.op, self.dtype = subject
        self.count, self.length = _SIZES[self.op]
        self._run = run

    def __call__(self, experiments: Iterable[Terms]) -> Iterator[float]:
        """The result of each. The backend is called only as far as they are asked for."""
        remaining = iter(experiments)
        while some := list(islice(remaining, self.count)):
            x, y = np.zeros((2, self.count, self.length))
            for row, terms in enumerate(some):
                x[row, list(terms)], y[row, list(terms)] = zip(*terms.values(), strict=True)
            results = self.table(x, y).astype(np.float64)
            yield from (results if self.op == "sum" else results.diagonal()).ravel()[: len(some)]

    def table(self, x: Array, y: Array) -> Array:
        """Each row of x times each row of y. A sum has one column, and multiplies beforehand."""
        if self.op == "sum":
            return self._call("sum", x * y, axis=1, keepdims=True)
        if self.op == "matmul" and self.dtype in FLOAT8:
            return self._call("matmul_wide", x, y.T, dtype="float32")
        if self.op == "matmul":
            return self._call("matmul", x, y.T)
        # Four rows make the four 3x3 quarters of an image, and each row of y is a filter.
        images = x.reshape(-1, 2, 2, self.length // 9, 3, 3).transpose(0, 3, 1, 4, 2, 5)
        result = self._call(
            "conv", images.reshape(len(images), -1, 6, 6), y.reshape(len(y), -1, 3, 3)
        )
        return result[:, :, ::3, ::3].transpose(0, 2, 3, 1).reshape(len(x), len(y))

    @property
    def smallest_batch(self) -> int:
        """How many rows of x make one item of a batch."""
        return 4 if self.op == "conv" else 1

    def _call(self, name: str, *operands: Array, **attrs: object) -> Array:
        nodes = [tensor(index, x.shape, self.dtype) for index, x in enumerate(operands)]
        arrays = [np.ascontiguousarray(x.astype(self.dtype)) for x in operands]
        return self._run(Graph(op(name, *nodes, **attrs)), arrays)
