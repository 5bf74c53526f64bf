"""A graph as an ONNX model. `ops` and `layers` have a rule for each op that ONNX can express."""

from collections.abc import Sequence

import onnx
from onnx import helper

from ...graph.exceptions import Unsupported
from ...graph.graph import Graph
from ...graph.node import Node
from ...graph.size import Size
from ..conventions import DEFAULT_OPSET, OLDEST_OPSET, SIZE_PREFIX
from ..tensors import element_type
from .ops import RULES
from .writer import Writer

__all__ = ["RULES", "chosen_opset", "export"]


def chosen_opset(wanted: int | None) -> int:
    """Raises ValueError for one that cannot be written."""
    newest = int(onnx.defs.onnx_opset_version())
    if wanted is not None and not OLDEST_OPSET <= wanted <= newest:
        limits = f"from {OLDEST_OPSET} to {newest}, the newest that onnx {onnx.__version__} knows"
        raise ValueError(f"the opset must be {limits}, not {wanted}")
    return wanted or min(DEFAULT_OPSET, newest)


def export(graph: Graph, opset: int | None) -> onnx.ModelProto:
    if graph.updates:
        raise Unsupported("ONNX has no updates in place")
    if missing := graph.ops - RULES.keys():
        raise Unsupported(f"ONNX has no {', '.join(sorted(missing))}")
    write = Writer(chosen_opset(opset), graph)
    names: dict[Node, str] = {}
    for node in graph.nodes:
        if node.op == "input":
            names[node] = f"x{node.attrs['index']}"
        elif node.op == "constant":
            names[node] = write.constant(node.attrs["value"], node.dtype)
        else:
            names[node] = RULES[node.op](write, node, *(names[x] for x in node.args), **node.attrs)
    inputs = [_declare(names[x], x.dtype, x.attrs.get("shape", x.shape)) for x in graph.inputs]
    inputs += [_declare(SIZE_PREFIX + size.name, "int64", [1]) for size in graph.sizes]
    # Identity gives each output a name and a buffer of its own. The runtime works out its lengths.
    outputs = [
        _declare(write("Identity", names[y]), y.dtype, [None] * len(y.shape)) for y in graph.outputs
    ]
    model = write.model(inputs, outputs)
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        problem = str(error).strip().splitlines()[0].removeprefix("[ShapeInferenceError] ")
        raise Unsupported(f"not valid in ONNX's opset {write.opset}: {problem}") from None
    return model


def _declare(name: str, dtype: str, shape: Sequence[int | Size | None]) -> onnx.ValueInfoProto:
    lengths = [str(n) if isinstance(n, Size) else n for n in shape]
    return helper.make_tensor_value_info(name, element_type(dtype), lengths)
