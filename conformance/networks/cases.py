"""A part of a model as a case."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..graph.case import Case
from ..graph.dtypes import FLOATS, Array
from ..graph.node import Node
from ..graph.random import Random
from ..onnx import cutting
from ..onnx.importer.formulas import with_constants
from ..onnx.models import FileGraph, Runnable
from ..ops import tensor_constant
from ..support.cache import digest
from . import exact_data
from .parts import Part
from .reading import Reading
from .simplifying import with_squares, with_weights_computed

CALLS = 2  # a kernel that kept its first answer would pass one


class CaseMaker:
    """With `constant_weights` the weights are constants of each graph, and otherwise its inputs.

    With `for_onnx`, a backend that takes ONNX gets the nodes cut from the file, whose weights are
    always constants.
    """

    def __init__(self, reading: Reading, constant_weights: bool, for_onnx: bool) -> None:
        self._network, self._second = reading.network, reading.second
        self._constant_weights, self._for_onnx = constant_weights, for_onnx
        self._constants: dict[str, Node] = {}  # so that the cases share one copy of each weight
        self._computed: dict[Node, Node] = {}

    def case(self, part: Part) -> Case:
        formula = part.formula
        if self._constant_weights:
            names = filter(self._network.values.is_constant, formula.reads)
            formula = with_constants(formula, {name: self._constant(part, name) for name in names})
        graph = formula.graph
        if part.is_deep:
            graph = with_weights_computed(with_squares(graph), self._computed)
        if self._for_onnx:
            cut = partial(self._cut, part, formula.reads)
            graph = FileGraph(graph.outputs, digest(graph.digest, part.id), cut)
        return Case(part.id, graph, _Datasets(partial(self._dataset, part, formula.reads)))

    def _constant(self, part: Part, name: str) -> Node:
        if part.exact:
            return tensor_constant(self._value(part, 0, name))
        if name not in self._constants:
            self._constants[name] = tensor_constant(self._network.values[name])
        return self._constants[name]

    def _cut(self, part: Part, reads: Sequence[str]) -> Runnable:
        network = self._network
        if part.kind == "whole" and all(step.state != "not-imported" for step in network.steps):
            return cutting.whole_file(network, reads, part.outputs)
        value = partial(self._value, part, 0)
        return cutting.cut(network, set(part.nodes), reads, part.outputs, value, part.is_deep)

    def _dataset(self, part: Part, reads: Sequence[str], call: int) -> list[Array]:
        call = call if part.exact or self._suits_second_inputs(part) else 0
        return [self._value(part, call, name) for name in reads]

    def _value(self, part: Part, call: int, name: str) -> Array:
        call = 0 if self._network.values.is_constant(name) else call
        if part.exact and name in part.formula.reads:
            graph, index = part.formula.graph, part.formula.reads.index(name)
            if graph.inputs[index].dtype in FLOATS:  # integers keep the model's own values
                random = Random(f"{part.id} {index} {call}")
                return np.asarray(exact_data.draw(graph, index, part.exact, random))
            call = 0
        return np.asarray((self._second if call else self._network).values[name])

    def _suits_second_inputs(self, part: Part) -> bool:
        """Not if the graph or its constants depend on the data, as after a NonZero."""
        first, second = self._network, self._second
        names = (name for number in part.nodes for name in first.steps[number].formulas)
        if any(first.formulas[name] != second.formulas.get(name) for name in names):
            return False
        constants = filter(first.values.is_constant, part.formula.reads)
        pairs = ((first.values[name], second.values[name]) for name in constants)
        return all(x is y or x.tobytes() == y.tobytes() for x, y in pairs)


class _Datasets(Sequence[Sequence[Array]]):
    """Read when they are needed, since a run keeps all its cases. They pickle as a list."""

    def __init__(self, read: Callable[[int], list[Array]]) -> None:
        self._read = read

    def __len__(self) -> int:
        return CALLS

    def __getitem__(self, call: Any) -> Any:
        chosen = range(CALLS)[call]
        return list(map(self._read, chosen)) if isinstance(call, slice) else self._read(chosen)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
