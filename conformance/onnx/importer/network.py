"""From an ONNX model to formulas, computing the reference activations on the way."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import onnx

from ...graph.dtypes import Array
from ...graph.random import Random
from ...oracle import Oracle
from ...support.errors import UsageError
from ...support.limits import MAX_ELEMENTS
from ...support.text import one_line
from . import nodes
from .formulas import Formula, join
from .model_file import Model, domain_of, in_running_order
from .rules import Declined
from .subgraphs import inlined, name_of, reads_of, subgraphs
from .values import Values

_READING_ONLY_SHAPES = ("Shape", "Size", "EyeLike")
_RANDOM = ("Random", "Bernoulli", "Multinomial")

State = Literal["imported", "folded", "not-imported"]


@dataclass(frozen=True)
class Step:
    """One ONNX node, and what became of it."""

    node: onnx.NodeProto
    state: State
    formulas: Mapping[str, Formula] = field(default_factory=dict)  # if imported: by output
    reason: str = ""  # why it was not imported, or which branch an If took
    is_consequence: bool = False  # not imported only because an earlier node was not

    @property
    def name(self) -> str:
        return name_of(self.node)

    @property
    def op(self) -> str:
        return one_line(str(self.node.op_type))


@dataclass(frozen=True)
class Network:
    model: Model
    steps: list[Step]  # in the order of running, each If followed by the branch that it took
    values: Values  # the weights, the inputs and every reference activation

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        return {name: formula for step in self.steps for name, formula in step.formulas.items()}


def import_model(
    model: Model,
    inputs: Mapping[str, Array],
    sizes: Mapping[str, int],
    after_each: Callable[[Network], None] = lambda so_far: None,
) -> Network:
    """Raises UsageError if the model is malformed, or cannot be computed on these inputs."""
    importer = _Importer(model, inputs, sizes)
    steps: list[Step] = []
    pending = deque(model.nodes)
    while pending:
        node = pending.popleft()
        for read in reads_of(node):
            if read not in importer.values:
                raise UsageError(f"the node {name_of(node)} reads {read!r}, which nothing makes")
        if (node.op_type, domain_of(node)) == ("If", ""):
            step, branch = importer.choose_branch(node)
            pending.extendleft(reversed(branch))
        else:
            step = importer.step(node)
        steps.append(step)
        after_each(Network(model, steps, importer.values))
    return Network(model, steps, importer.values)


class _Misfit(Exception):
    """A node's operands do not fit it."""


class _Importer:
    def __init__(self, model: Model, inputs: Mapping[str, Array], sizes: Mapping[str, int]) -> None:
        self._model, self._sizes = model, sizes
        self.values = Values()
        for name, array in model.initializers.items():
            if name not in inputs:
                self.values.add_constant(name, array)
        for name, array in inputs.items():
            self.values[name] = array
        self._used = {*model.outputs, *(name for node in model.nodes for name in reads_of(node))}
        # For each value that was made up, or that follows from one: the node that nobody knows.
        self._unknown_behind: dict[str, str] = {}

    def choose_branch(self, node: onnx.NodeProto) -> tuple[Step, list[onnx.NodeProto]]:
        branches = {attribute.name: attribute.g for attribute in node.attribute}
        order = ("then_branch", "else_branch")
        try:
            taken, other = order if self.values[node.input[0]].item() else order[::-1]
            body = in_running_order(inlined(node, branches[taken]))
        except (ValueError, LookupError, AttributeError) as error:
            raise UsageError(f"the node {name_of(node)} (If) is malformed: {error}") from None
        self._used.update(name for inner in body for name in reads_of(inner))
        return Step(node, "folded", reason=f"these inputs take its {taken}, not its {other}"), body

    def step(self, node: onnx.NodeProto) -> Step:
        unknown = next(filter(None, map(self._unknown_behind.get, reads_of(node))), None)
        if unknown:
            self._unknown_behind.update(dict.fromkeys(node.output, unknown))
        try:
            step = self._translate(node, self._model.opsets, self._used)
        except _Misfit as error:
            if not unknown:
                which = f"the node {name_of(node)} ({node.op_type})"
                raise UsageError(f"{which} cannot be computed on these inputs: {error}") from None
            self._make_up_outputs(node)
            reason = f"it does not fit the result that was made up for {unknown}"
            return Step(node, "not-imported", reason=reason, is_consequence=True)
        if not all(name in self.values for name in self._used.intersection(node.output)):
            self._unknown_behind.update(dict.fromkeys(node.output, step.name))
            self._make_up_outputs(node)
            remark = "nor can ONNX's evaluator compute it, so its result is made up"
            return replace(step, reason=f"{step.reason}; {remark}")
        if not unknown and (disagreement := self._disagreement(step)):
            return Step(node, "not-imported", reason=disagreement)
        return step

    def _translate(self, node: onnx.NodeProto, opsets: Mapping[str, int], used: set[str]) -> Step:
        """Store the node's outputs, if they can be computed. Raises _Misfit."""
        if self._is_shape_arithmetic(node) and (results := self._evaluate(node, opsets)):
            for name, value in results.items():
                if node.op_type == "Constant":
                    self.values.add_constant(name, value)
                else:
                    self.values[name] = value
                    self.values.folded.add(name)
            return Step(node, "folded")
        try:
            return Step(node, "imported", self._formulas(node, opsets, used))
        except (Declined, ValueError, TypeError, LookupError) as error:
            results = self._evaluate(node, opsets)
            if not results and not isinstance(error, Declined):
                raise _Misfit(error) from None
            for name, value in results.items():
                self.values[name] = value
            return Step(node, "not-imported", reason=str(error))

    def _is_shape_arithmetic(self, node: onnx.NodeProto) -> bool:
        if node.op_type in _READING_ONLY_SHAPES:
            return True
        reads = reads_of(node)[: 1 if node.op_type == "CastLike" else None]  # not the `like`
        is_plain = not node.op_type.startswith(_RANDOM) and not subgraphs(node)
        return is_plain and self.values.folded.issuperset(reads)

    def _formulas(
        self, node: onnx.NodeProto, opsets: Mapping[str, int], used: set[str]
    ) -> dict[str, Formula]:
        try:
            formulas, caveat = nodes.by_rule(node, opsets.get("", 1), self.values, used)
        except Declined:
            if (definition := nodes.definition(node, opsets, self.values)) is None:
                raise
            return self._by_definition(node, *definition)
        for name, formula in formulas.items():
            self._refuse_large(node, (x.shape for x in formula.graph.nodes))
            oracle = Oracle(formula.graph, [self.values[read] for read in formula.reads])
            (self.values[name],) = oracle.answers()
        if caveat:
            raise Declined(caveat)
        return formulas

    def _by_definition(
        self, node: onnx.NodeProto, body: list[onnx.NodeProto], opsets: Mapping[str, int]
    ) -> dict[str, Formula]:
        inner: dict[str, Formula] = {}
        used = {*node.output, *(name for each in body for name in each.input)}
        for each in body:
            if subgraphs(each):
                raise Declined(f"its definition uses {each.op_type}")
            step = self._translate(each, opsets, used)
            if step.state == "not-imported":
                raise Declined(f"its definition uses {step.op}, and {step.reason}")
            inner.update(step.formulas)
        if not (outputs := [name for name in node.output if name in inner]):
            raise Declined("its definition computes nothing from its inputs")
        return {name: join(inner, [name]) for name in outputs}

    def _evaluate(self, node: onnx.NodeProto, opsets: Mapping[str, int]) -> dict[str, Array]:
        """The outputs as ONNX's evaluator has them. Empty if it fails."""
        self._refuse_large(node, nodes.inferred_shapes(node, opsets, self.values))
        try:
            return nodes.evaluate(node, opsets, self.values)
        except Exception:
            return {}

    def _refuse_large(self, node: onnx.NodeProto, shapes: Iterable[Iterable[int]]) -> None:
        for shape in map(list, shapes):
            if math.prod(shape) > MAX_ELEMENTS:
                raise UsageError(
                    f"the node {name_of(node)} ({node.op_type}) has a tensor of the shape {shape}, "
                    f"over the limit of {MAX_ELEMENTS:,} elements"
                )

    def _disagreement(self, step: Step) -> str | None:
        """A result that is not of the declared form may be a misreading of the node.

        Files often declare shapes that an edit has made stale, so ONNX's evaluator has the say.
        """
        for name in step.formulas:
            declared, ours = self._model.declared.get(name), self.values[name]
            if declared and not declared.admits(ours):
                theirs = self._evaluate(step.node, self._model.opsets).get(name)
                if theirs is None or (theirs.shape, theirs.dtype) != (ours.shape, ours.dtype):
                    if theirs is not None:
                        self.values[name] = theirs
                    return f"the file declares {declared}, not {ours.dtype}{list(ours.shape)}"
        return None

    def _make_up_outputs(self, node: onnx.NodeProto) -> None:
        """Each has the form that the file declares, or else that of the node's first input."""
        operands = [self.values[name] for name in reads_of(node)]
        like = next((x for x in operands if isinstance(x, np.ndarray)), np.zeros((), np.float32))
        for name in filter(None, node.output):
            shape, dtype = like.shape, like.dtype
            if (declared := self._model.declared.get(name)) and declared.dtype is not None:
                shape, dtype = declared.lengths(self._sizes, like.shape), declared.dtype
            self._refuse_large(node, [shape])
            # Integers become 0, which is a valid index. Floats suit a logarithm or a root.
            self.values[name] = np.asarray(Random(name).uniform(0.1, 0.9, shape).astype(dtype))
