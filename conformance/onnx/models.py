"""The model that an ONNX runtime is given for a graph, and how to call it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..graph.dtypes import Array
from ..graph.exceptions import Unavailable, Unsupported
from ..graph.graph import Graph
from ..graph.node import Node
from ..support.errors import UsageError
from ..support.importing import library_problem
from .conventions import SIZE_PREFIX

_OLDEST_ONNX = "1.17"


@dataclass(frozen=True)
class Runnable:
    """A serialized model, and how its inputs and outputs match those of a graph."""

    model: bytes
    inputs: Sequence[str | None]  # for each of the graph's inputs, its name in the model, if any
    outputs: Sequence[int]  # for each of the graph's outputs, its position among the model's
    other_inputs: Mapping[str, Array] = field(default_factory=dict)  # the same in every call

    def feed(self, arrays: Sequence[Array], sizes: Mapping[str, int]) -> dict[str, Array]:
        """All the model's inputs for one call, by name."""
        feed = {name: x for name, x in zip(self.inputs, arrays, strict=True) if name}
        feed |= {SIZE_PREFIX + name: np.array([n], np.int64) for name, n in sizes.items()}
        return {**feed, **self.other_inputs}


class FileGraph(Graph):
    """The graph of some nodes of a user's file, with a way to cut those nodes from the file.

    A runtime that takes ONNX runs the cut, and the oracle and any other backend read the graph.
    The cut holds the weights again, so it is made only when it is needed.
    """

    cut: Callable[[], Runnable]

    def __init__(self, outputs: Sequence[Node], digest: str, cut: Callable[[], Runnable]) -> None:
        super().__init__(outputs)
        vars(self).update(digest=digest, cut=cut)

    def __reduce__(self) -> tuple[Any, ...]:
        # Under one node, so that the nodes which the outputs share are pickled once.
        return _unpickled, (Node("", self.outputs, {}, (), "bool"), self.digest, self.cut())


def _unpickled(holder: Node, digest: str, cut: Runnable) -> FileGraph:
    return FileGraph(holder.args, digest, lambda: cut)


def require_onnx() -> str:
    """The version of the onnx package. Raises Unavailable if it is missing or too old."""
    if problem := library_problem("onnx", _OLDEST_ONNX):
        raise Unavailable(problem, "pip install 'backend-conformance[onnx]'")
    import onnx

    return str(onnx.__version__)


def require_onnx_for_command() -> None:
    try:
        require_onnx()
    except Unavailable as error:
        raise UsageError(f"{error.reason}; {error.remedy}") from None


def to_onnx(graph: Graph, opset: int | None = None) -> Any:
    """The graph as an `onnx.ModelProto` that passes onnx's full check. Raises Unsupported.

    Its inputs are x0, x1 and so on, and then `size_NAME` for each of `graph.sizes`. The opset is
    by default `DEFAULT_OPSET`, or the newest that the onnx package knows if that is older.
    """
    from .exporter import export

    return export(graph, opset)


def runnable(graph: Graph, opset: int | None = None) -> Runnable:
    """Raises Unsupported."""
    if isinstance(graph, FileGraph):
        if not (cut := graph.cut()).model:
            raise Unsupported("it is over the 2 GB that ONNX can hold in one message")
        return cut
    model = to_onnx(graph, opset)
    inputs = [value.name for value in model.graph.input][: len(graph.inputs)]
    return Runnable(model.SerializeToString(), inputs, range(len(graph.outputs)))
