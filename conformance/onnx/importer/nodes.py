"""One ONNX node: as formulas by its rule, as the nodes that define it, or by ONNX's evaluator."""

import copy
import inspect
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, get_args

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from ...graph.dtypes import DTYPES, FLOAT8, Array, dtype_of
from ...graph.node import Node, constant, tensor
from ...ops.steps import reshaped
from ..tensors import to_array, to_tensor, type_of
from .formulas import Formula, formula
from .model_file import domain_of, opsets_of
from .rules import RULES, Context, Declined, WithValues
from .subgraphs import reads_of
from .values import LONGEST_SHAPE, Values

_TENSORS = (Node, Node | None, WithValues, WithValues | None)
# No op takes 4-bit integers, but these operators do the same with the values held in 8 bits.
_READING_4_BITS = ("DequantizeLinear", "GatherBlockQuantized")
_WIDER = {"int4": "int8", "uint4": "uint8"}


def by_rule(
    node: onnx.NodeProto, opset: int, values: Values, used: set[str]
) -> tuple[dict[str, Formula], str]:
    """A formula for each output that is `used`, and the rule's reason not to judge by them, if any.

    An output that nothing reads is often one that runtimes leave undefined, as a Dropout's mask.
    """
    rule = RULES.get(f"{domain_of(node)}.{node.op_type}".removeprefix("."))
    if rule is None:
        raise Declined("there is no rule for this operator")
    leaves = _Leaves(node, values)
    signature = inspect.signature(rule)
    parameters = list(_positional(signature, len(node.input)))
    if any(node.input[len(parameters) :]):
        raise Declined(f"its rule takes only {len(parameters)} inputs")
    operands = [
        leaves.operand(name, parameter.annotation) if name else _left_out(parameter)
        for name, parameter in zip(node.input, parameters, strict=False)
    ]
    attributes = {attribute.name: _plain(attribute) for attribute in node.attribute}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    if (unknown := attributes.keys() - signature.parameters.keys()) and not takes_any:
        raise Declined(f"its rule does not know the attribute {min(unknown)}")
    context = Context(opset, len(node.output), leaves.table)
    if "context" in signature.parameters:
        attributes["context"] = context
    made = rule(*operands, **attributes)

    results = dict(enumerate([made] if isinstance(made, Node) else made))
    wanted = {number: name for number, name in enumerate(node.output) if name in used and name}
    formulas = {}
    for number, name in (wanted or {0: node.output[0]}).items():
        if (result := results.get(number)) is None:
            raise Declined(f"its rule does not give output {number}")
        formulas[name] = formula(result, leaves.reads)
    return formulas, context.not_judged


class _Leaves:
    """Makes the leaves of a node's formulas, and keeps the name of the value behind each input."""

    def __init__(self, node: onnx.NodeProto, values: Values) -> None:
        self._node, self._values = node, values
        self.reads: list[str] = []

    def operand(self, name: str, annotation: Any) -> Any:
        """An input, in the form that the rule's parameter asks for."""
        if not isinstance(array := self._values[name], np.ndarray):
            raise Declined("an input is not a tensor")
        if annotation not in _TENSORS:
            return array.tolist()
        widens = self._node.op_type in _READING_4_BITS and self._values.is_constant(name)
        if widens and array.dtype.name in _WIDER:
            leaf = self.table(array.astype(_WIDER[array.dtype.name]))
        else:
            leaf = self._leaf(name, array)
        return WithValues(leaf, array) if annotation in (WithValues, WithValues | None) else leaf

    def table(self, array: Array) -> Node:
        name = f"{self._node.output[0]} table {len(self.reads)}"
        self._values.add_constant(name, np.asarray(array, order="C"))
        return self._leaf(name, array)

    def _leaf(self, name: str, array: Array) -> Node:
        if dtype_of(array) not in (*DTYPES, *FLOAT8):
            raise Declined(f"there is no dtype {array.dtype}")
        if name in self._values.folded and array.size == 1:
            return reshaped(constant(array.item(), dtype_of(array)), array.shape)
        self.reads.append(name)
        return tensor(len(self.reads) - 1, array.shape, dtype_of(array))


def _left_out(parameter: inspect.Parameter) -> Any:
    if parameter.default is not parameter.empty:
        return parameter.default
    if type(None) not in get_args(parameter.annotation):
        raise ValueError(f"its input {parameter.name} is missing")
    return None


def _positional(signature: inspect.Signature, count: int) -> Iterator[inspect.Parameter]:
    for parameter in list(signature.parameters.values())[:count]:
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield from [parameter] * count
        elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield parameter


def _plain(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return to_array(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def definition(
    node: onnx.NodeProto, opsets: Mapping[str, int], values: Values
) -> tuple[list[onnx.NodeProto], dict[str, int]] | None:
    """The nodes in which the ONNX standard defines this one, and their opsets, if it does."""
    domain = domain_of(node)
    if not onnx.defs.has(node.op_type, opsets.get(domain, 0), domain):
        return None
    schema = onnx.defs.get_schema(node.op_type, opsets[domain], domain)
    if schema.has_context_dependent_function:
        types = [type_of(values[name] if name else None).SerializeToString() for name in node.input]
        source = schema.get_context_dependent_function(node.SerializeToString(), types)
        body = onnx.FunctionProto.FromString(source)
    elif schema.has_function:
        body = schema.function_body
    else:
        return None
    if not body.node:
        return None

    names = (
        {"": ""} | dict.fromkeys(body.input, "") | dict(zip(body.input, node.input, strict=False))
    )
    names |= {inner: outer for inner, outer in zip(body.output, node.output, strict=False) if outer}
    given = {name: spec.default_value for name, spec in schema.attributes.items()}
    given |= {attribute.name: attribute for attribute in node.attribute}
    scope = next(name for name in node.output if name)
    nodes = [copy.deepcopy(inner) for inner in body.node]
    for inner in nodes:
        for listed in (inner.input, inner.output):
            listed[:] = [names.get(name, f"{scope} in {name}") for name in listed]
        for attribute in [a for a in inner.attribute if a.ref_attr_name]:
            name, actual = attribute.name, given[attribute.ref_attr_name]
            if actual.type:
                attribute.CopyFrom(actual)
                attribute.name = name
            else:
                inner.attribute.remove(attribute)
    return nodes, dict(opsets) | opsets_of(body)


def inferred_shapes(
    node: onnx.NodeProto, opsets: Mapping[str, int], values: Values
) -> list[list[int]]:
    """The outputs' shapes, as far as ONNX can tell without computing them."""
    given = {name: values[name] for name in node.input if name}
    try:
        schema = onnx.defs.get_schema(node.op_type, opsets[domain_of(node)], domain_of(node))
        types = {name: type_of(x) for name, x in given.items()}
        small = {name: to_tensor(x, name) for name, x in given.items() if x.size <= LONGEST_SHAPE}
        outputs = onnx.shape_inference.infer_node_outputs(schema, node, types, small)
    except Exception:
        return []
    return [[n.dim_value for n in y.tensor_type.shape.dim] for y in outputs.values()]


def evaluate(node: onnx.NodeProto, opsets: Mapping[str, int], values: Values) -> dict[str, Any]:
    """The node's outputs by ONNX's reference evaluator, which may raise anything."""
    feeds = {name: values[name] for name in reads_of(node)}
    outputs = [name for name in node.output if name]
    untyped = helper.make_empty_tensor_value_info
    graph = helper.make_graph([node], "node", [*map(untyped, feeds)], [*map(untyped, outputs)])
    graph.node[0].domain = domain_of(node)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        results = ReferenceEvaluator(graph, opsets=dict(opsets)).run(None, feeds)
    return {
        name: np.asarray(y, order="C") if isinstance(y, np.ndarray | np.generic) else y
        for name, y in zip(outputs, results, strict=True)
    }
