"""From an ONNX model to formulas, computing the reference activations on the way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import onnx

from ...graph.dtypes import Array
from ...oracle import Oracle
from ...support.errors import UsageError
from . import nodes
from .formulas import Formula, join
from .inputs import plausible
from .model_file import Model
from .rules import Declined
from .values import Values

_READING_ONLY_SHAPES = ("Shape", "Size", "EyeLike")
_FEW = 64  # a constant with more elements is a weight, and not part of the shape arithmetic
_RANDOM = ("Random", "Bernoulli", "Multinomial")


@dataclass(frozen=True)
class Step:
    """What became of one ONNX node."""

    name: str
    op: str
    state: Literal["imported", "folded", "not-imported"]
    reads: tuple[str, ...]
    formulas: Mapping[str, Formula] = field(default_factory=dict)  # if imported: by output
    reason: str = ""  # if not imported


@dataclass(frozen=True)
class Network:
    steps: list[Step]  # one for each of the model's nodes, in order
    outputs: list[str]
    values: Values  # the weights, the inputs and every reference activation

    @property
    def formulas(self) -> dict[str, Formula]:
        return {name: formula for step in self.steps for name, formula in step.formulas.items()}


def import_model(
    model: Model,
    inputs: Mapping[str, Array],
    sizes: Mapping[str, int],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Network:
    """Raises UsageError if the model is malformed, or cannot be computed on these inputs."""
    importer = _Importer(model, inputs, sizes)
    steps = []
    for node in model.nodes:
        steps.append(importer.step(node, model.opsets))
        progress(len(steps), len(model.nodes))
    return Network(steps, model.outputs, importer.values)


def _is_weight(array: Array) -> bool:
    return array.size > (_FEW if array.dtype in (np.int64, np.int32, np.bool_) else 1)


class _Importer:
    def __init__(self, model: Model, inputs: Mapping[str, Array], sizes: Mapping[str, int]) -> None:
        self._model, self._sizes = model, sizes
        self.values = Values({**model.initializers, **inputs})
        # The values that follow from shapes and small constants alone.
        self._fixed = {
            name
            for name, array in model.initializers.items()
            if name not in inputs and not _is_weight(array)
        }
        self._lost: dict[str, str] = {}  # a value that nothing can compute -> the node to blame

    def step(self, node: onnx.NodeProto, opsets: Mapping[str, int]) -> Step:
        name = node.name or next(filter(None, node.output), node.op_type)
        reads = tuple(nodes.reads_of(node))
        for read in reads:
            if read in self._lost:
                self._lost.update(dict.fromkeys(node.output, self._lost[read]))
                reason = f"it comes after {self._lost[read]}, whose result cannot be computed"
                return Step(name, node.op_type, "not-imported", reads, reason=reason)
            if read not in self.values:
                raise UsageError(f"the node {name} reads {read!r}, which nothing before it makes")

        if self._is_shape_arithmetic(node, reads) and not self._evaluate(node, opsets):
            self._fixed.update(node.output)
            return Step(name, node.op_type, "folded", reads)
        misfit = False
        try:
            return Step(name, node.op_type, "imported", reads, self._import(node, opsets))
        except Declined as error:
            reason = str(error)
        except (ValueError, TypeError, LookupError) as error:
            reason, misfit = str(error), True
        if self._evaluate(node, opsets):
            if misfit:
                raise UsageError(
                    f"the node {name} ({node.op_type}) cannot be computed on these inputs: {reason}"
                )
            reason += self._replace_outputs(node, name)
        return Step(name, node.op_type, "not-imported", reads, reason=reason)

    def _is_shape_arithmetic(self, node: onnx.NodeProto, reads: tuple[str, ...]) -> bool:
        if node.op_type == "CastLike":  # which reads only the dtype of its second input
            reads = reads[:1]
        if node.op_type in _READING_ONLY_SHAPES:
            return True
        return self._fixed.issuperset(reads) and not node.op_type.startswith(_RANDOM)

    def _import(self, node: onnx.NodeProto, opsets: Mapping[str, int]) -> dict[str, Formula]:
        try:
            formulas = nodes.by_rule(node, opsets.get("", 1), self.values, self._fixed)
        except Declined:
            if (definition := nodes.definition(node, opsets, self.values)) is None:
                raise
            return self._import_definition(node, *definition)
        for name, formula in formulas.items():
            oracle = Oracle(formula.graph, [self.values[read] for read in formula.reads])
            (self.values[name],) = oracle.answers()
        return formulas

    def _import_definition(
        self, node: onnx.NodeProto, body: list[onnx.NodeProto], opsets: Mapping[str, int]
    ) -> dict[str, Formula]:
        inner: dict[str, Formula] = {}
        for part in body:
            if any(attribute.HasField("g") for attribute in part.attribute):
                raise Declined(f"its definition uses {part.op_type}")
            step = self.step(part, opsets)
            if step.state == "not-imported":
                raise Declined(f"its definition uses {step.op}, and {step.reason}")
            inner.update(step.formulas)
        if not (outputs := [name for name in node.output if name in inner]):
            raise Declined("its definition computes nothing from its inputs")
        return {name: join(inner, [name]) for name in outputs}

    def _evaluate(self, node: onnx.NodeProto, opsets: Mapping[str, int]) -> Exception | None:
        """Store the outputs as ONNX's evaluator has them. Returns its error, if it fails."""
        try:
            results = nodes.evaluate(node, opsets, self.values)
        except Exception as error:
            return error
        for name, value in results.items():
            self.values[name] = value
            self._lost.pop(name, None)
        return None

    def _replace_outputs(self, node: onnx.NodeProto, name: str) -> str:
        """Make up what cannot be computed, if the file gives its shape. Returns a remark."""
        remark = "; nor can ONNX's evaluator compute it, so its result is made up"
        for output in filter(None, node.output):
            declared = self._model.declared.get(output)
            if declared and declared.dtype is not None and declared.shape is not None:
                shape = [
                    n if isinstance(n, int) else self._sizes.get(n or "") for n in declared.shape
                ]
                if None not in shape:
                    lengths = tuple(n or 0 for n in shape)
                    self.values[output] = plausible(self._model, output, lengths, declared.dtype)
                    continue
            self._lost[output] = name
            remark = "; nor can ONNX's evaluator compute it"
        return remark
