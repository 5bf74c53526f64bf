"""Cutting some nodes out of a user's model, with their own operators, opsets and weights."""

from collections.abc import Callable, Collection, Sequence

import onnx
from google.protobuf.message import EncodeError
from onnx import helper

from ..graph.dtypes import Array
from .importer.model_file import self_contained
from .importer.network import Network
from .importer.subgraphs import reads_of
from .models import Runnable
from .tensors import to_tensor, type_of

_OLDEST_IR = 4  # before it, every initializer had to be an input as well


def cut(
    network: Network,
    steps: Collection[int],
    reads: Sequence[str],
    outputs: Sequence[str],
    value: Callable[[str], Array],
    with_shapes: bool,
) -> Runnable:
    """A model of those `steps` that lead to `outputs`. `reads` are the inputs of their graph.

    Shape arithmetic becomes constants. `with_shapes` keeps it, and the named lengths of the file's
    inputs, so that a runtime optimises the nodes as it does in the whole file.
    """
    needed, nodes = dict.fromkeys(outputs), []
    for number, step in reversed(list(enumerate(network.steps))):
        may_be_kept = number in steps or (with_shapes and step.state == "folded")
        if may_be_kept and step.op != "If" and not needed.keys().isdisjoint(step.node.output):
            nodes.append(step.node)
            needed |= dict.fromkeys(reads_of(step.node))
    made = {name for node in nodes for name in node.output}
    outside = [name for name in needed if name not in made]
    inputs = [name for name in outside if not network.values.is_constant(name)]

    def declared(name: str, lengths: Sequence[int | str | None] | None = None) -> object:
        array = value(name)
        element = type_of(array).tensor_type.elem_type
        return helper.make_tensor_value_info(name, element, lengths or array.shape)

    named_lengths = {name: x.shape for name, x in network.model.inputs.items() if with_shapes}
    graph = helper.make_graph(
        nodes[::-1],
        network.model.path.stem or "model",
        [declared(name, named_lengths.get(name)) for name in inputs],
        [declared(name, [None] * value(name).ndim) for name in outputs],
        [to_tensor(value(name), name) for name in outside if name not in inputs],
    )
    model = helper.make_model(
        graph,
        ir_version=max(network.model.ir_version, _OLDEST_IR),
        opset_imports=[helper.make_opsetid(*each) for each in network.model.opsets.items()],
    )
    return _runnable(model, inputs, reads, outputs, value)


def whole_file(network: Network, reads: Sequence[str], outputs: Sequence[str]) -> Runnable:
    """The user's model as it is."""
    inputs = [name for name in network.model.inputs if not network.values.is_constant(name)]
    model = self_contained(network.model.path)
    return _runnable(model, inputs, reads, outputs, network.values.__getitem__)


def _runnable(
    model: onnx.ModelProto,
    inputs: Sequence[str],
    reads: Sequence[str],
    outputs: Sequence[str],
    value: Callable[[str], Array],
) -> Runnable:
    """The graph leaves out an input that only gives a shape, and may take a weight as an input."""
    try:
        serialized = model.SerializeToString()
    except (ValueError, EncodeError):  # over protobuf's limit of 2 GB
        serialized = b""
    names = [y.name for y in model.graph.output]
    return Runnable(
        serialized,
        [name if name in inputs else None for name in reads],
        [names.index(name) for name in outputs],
        {name: value(name) for name in inputs if name not in reads},
    )
