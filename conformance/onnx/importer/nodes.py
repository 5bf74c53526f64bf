"""One ONNX node: as formulas by its rule, as the nodes that define it, or by ONNX's evaluator."""

import copy
import inspect
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from ...graph.dtypes import DTYPES, FLOAT8, Array, dtype_of
from ...graph.node import Node, constant, tensor
from .formulas import Formula, formula
from .model_file import domain_of, opsets_of
from .rules import RULES, Context, Declined, Known
from .rules.base import reshape
from .values import Values

_TENSORS = (Node, Node | None, Known, Known | None)


def reads_of(node: onnx.NodeProto) -> list[str]:
    """The node's inputs, and what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in (a.g for a in node.attribute if a.HasField("g")):
        own = {value.name for value in [*graph.input, *graph.initializer]}
        own.update(name for inner in graph.node for name in inner.output)
        names += [name for inner in graph.node for name in reads_of(inner) if name not in own]
    return names


def by_rule(
    node: onnx.NodeProto, opset: int, values: Values, fixed: set[str]
) -> dict[str, Formula]:
    """A formula for each output. Scalars named in `fixed` become constants of the graph."""
    if domain_of(node) or node.op_type not in RULES:
        raise Declined("there is no rule for this operator")
    reads: list[str] = []

    def read(name: str, array: Array) -> Node:
        if dtype_of(array) not in (*DTYPES, *FLOAT8):
            raise Declined(f"there is no dtype {array.dtype}")
        if name in fixed and array.size == 1:
            return reshape(constant(array.item(), dtype_of(array)), array.shape)
        reads.append(name)
        return tensor(len(reads) - 1, array.shape, dtype_of(array))

    def data(array: Array) -> Node:
        name = f"{node.output[0]} table {len(reads)}"
        values[name] = array
        return read(name, array)

    def operand(name: str, annotation: Any) -> Any:
        if not isinstance(array := values[name], np.ndarray):
            raise Declined("an input is not a tensor")
        if annotation not in _TENSORS:
            return array.tolist()
        leaf = read(name, array)
        return Known(leaf, array) if annotation in (Known, Known | None) else leaf

    signature = inspect.signature(RULES[node.op_type])
    parameters = list(_positional(signature, len(node.input)))
    if len(parameters) < len(node.input):
        raise Declined(f"its rule takes only {len(parameters)} inputs")
    operands = [
        operand(name, parameter.annotation) if name else parameter.default
        for name, parameter in zip(node.input, parameters, strict=True)
    ]
    attributes = {attribute.name: _plain(attribute) for attribute in node.attribute}
    passes_on = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    if (unknown := attributes.keys() - signature.parameters.keys()) and not passes_on:
        raise Declined(f"its rule does not know the attribute {min(unknown)}")
    if "context" in signature.parameters:
        attributes["context"] = Context(opset, len(node.output), data)
    made = RULES[node.op_type](*operands, **attributes)
    results = [made] if isinstance(made, Node) else made
    if any(node.output[len(results) :]):
        raise Declined(f"its rule does not give output {len(results)}")
    return {name: formula(y, reads) for name, y in zip(node.output, results, strict=False) if name}


def _positional(signature: inspect.Signature, count: int) -> Iterator[inspect.Parameter]:
    for parameter in list(signature.parameters.values())[:count]:
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield from [parameter] * count
        elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield parameter


def _plain(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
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
        types = [_type(values[name] if name else None).SerializeToString() for name in node.input]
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


def _type(value: Any) -> onnx.TypeProto:
    if not isinstance(value, np.ndarray):
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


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
