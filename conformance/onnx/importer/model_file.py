"""Reading an ONNX file and its weights."""

import copy
import graphlib
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper

from ...graph.dtypes import Array, Shape
from ...support.errors import UsageError
from ..tensors import numpy_dtype, to_array, to_tensor
from .subgraphs import all_nodes, name_of, reads_of, subgraphs

_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class Declared:
    """What a model says of a value. A length is a number, a name, or None if it has neither."""

    dtype: np.dtype[Any] | None  # None: it is not a tensor
    shape: tuple[int | str | None, ...] | None  # None: even its rank is not given

    def __str__(self) -> str:
        lengths = ", ".join("?" if n is None else str(n) for n in self.shape or ())
        return f"{self.dtype}[{lengths}]" if self.shape is not None else str(self.dtype)

    def admits(self, array: Array) -> bool:
        """Named lengths are not compared, since exporters give one name to different lengths."""
        if self.dtype is not None and self.dtype != array.dtype:
            return False
        if self.shape is None:
            return True
        pairs = zip(self.shape, array.shape, strict=False)
        fixed_agree = all(n == length for n, length in pairs if isinstance(n, int))
        return len(self.shape) == array.ndim and fixed_agree

    def lengths(self, sizes: Mapping[str, int], like: Shape) -> Shape:
        """The shape in numbers. What the file and `sizes` leave open is taken from `like`."""
        if self.shape is None:
            return like
        guesses = [*like, *[1] * len(self.shape)]
        pairs = zip(self.shape, guesses, strict=False)
        return tuple(n if isinstance(n, int) else sizes.get(n or "", guess) for n, guess in pairs)


@dataclass(frozen=True)
class Model:
    path: Path
    ir_version: int
    nodes: list[onnx.NodeProto]  # each after those that it reads
    opsets: dict[str, int]  # by domain; ONNX's own is ""
    initializers: dict[str, Array]
    inputs: dict[str, Declared]  # one that has an initializer is optional
    outputs: list[str]
    declared: dict[str, Declared]  # of the nodes' results, as far as the file says


def load(path: Path) -> Model:
    """Raises UsageError if the file is not an ONNX model, or its weights are missing."""
    return from_proto(_parse(path), path)


def self_contained(path: Path) -> onnx.ModelProto:
    """The model as it is in the file, with any external weights brought inside."""
    proto = _parse(path)
    _read_external([*proto.graph.initializer, *_tensors_in(proto.graph.node)], path)
    return proto


def _parse(path: Path) -> onnx.ModelProto:
    try:
        proto = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        proto = onnx.ModelProto()
    if not proto.ir_version or not proto.graph.output:
        _refuse_lfs_pointer(path, "the model itself")
        raise UsageError(f"{path} is not an ONNX model, or is cut short")
    return proto


def _refuse_lfs_pointer(path: Path, expected: str) -> None:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise UsageError(f"{path} is a Git LFS pointer and not {expected}: run `git lfs pull`")


def from_proto(proto: onnx.ModelProto, path: Path) -> Model:
    """The result holds no part of `proto`, since any part keeps all its weights in memory."""
    if proto.functions:
        proto = onnx.inliner.inline_local_functions(proto)
    graph = proto.graph
    nodes = in_running_order([copy.deepcopy(node) for node in graph.node])
    _read_external(_tensors_in(nodes), path)
    initializers = {tensor.name: _array(tensor, path) for tensor in graph.initializer}
    for sparse in graph.sparse_initializer:
        initializers[sparse.values.name] = _dense(sparse, path)
    return Model(
        path=path,
        ir_version=proto.ir_version,
        nodes=nodes,
        opsets=opsets_of(proto),
        initializers=initializers,
        inputs={value.name: _declared(value) for value in graph.input},
        outputs=[value.name for value in graph.output],
        declared={value.name: _declared(value) for value in [*graph.value_info, *graph.output]},
    )


def in_running_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """ONNX demands this order, but tools break it and runtimes do not mind."""
    makers = {name: number for number, node in enumerate(nodes) for name in node.output if name}
    sorter = graphlib.TopologicalSorter(
        {n: [makers[x] for x in reads_of(node) if x in makers] for n, node in enumerate(nodes)}
    )
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        raise UsageError(f"the node {name_of(nodes[error.args[1][0]])} depends on itself") from None
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for number in sorter.get_ready():
            heapq.heappush(ready, number)
        number = heapq.heappop(ready)  # the earliest in the file, so that a right order is kept
        ordered.append(nodes[number])
        sorter.done(number)
    return ordered


def _tensors_in(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for node in all_nodes(nodes):
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        yield from (tensor for graph in subgraphs(node) for tensor in graph.initializer)


def _read_external(tensors: Iterable[onnx.TensorProto], path: Path) -> None:
    for tensor in filter(external_data_helper.uses_external_data, tensors):
        tensor.CopyFrom(to_tensor(_array(tensor, path), tensor.name))


def opsets_of(proto: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in proto.opset_import}


def domain_of(item: onnx.NodeProto | onnx.OperatorSetIdProto) -> str:
    """ONNX's own domain has two spellings."""
    return "" if item.domain == "ai.onnx" else str(item.domain)


def _array(tensor: onnx.TensorProto, path: Path) -> Array:
    source, folder = path, path.parent
    try:
        if external_data_helper.uses_external_data(tensor):
            tensor = copy.deepcopy(tensor)  # reading fills it in
            location = {entry.key: entry for entry in tensor.external_data}["location"]
            if not (source := folder / location.value).is_file():
                raise UsageError(f"{path} keeps its weights in {source}, which is missing")
            _refuse_lfs_pointer(source, "the weights themselves")
            # A model hub's cache links both files into one folder, and onnx follows no link.
            if source.resolve().parent == path.resolve().parent:
                folder, location.value = source.resolve().parent, source.resolve().name
        return to_array(tensor, str(folder))
    except (OSError, ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
        raise UsageError(f"cannot read the weight {tensor.name!r} from {source}: {error}") from None


def _dense(sparse: onnx.SparseTensorProto, path: Path) -> Array:
    values, indices = _array(sparse.values, path), _array(sparse.indices, path)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    if indices.ndim == 1:
        dense.flat[indices] = values
    else:
        dense[tuple(indices.T)] = values
    return dense


def _declared(value: onnx.ValueInfoProto) -> Declared:
    tensor = value.type.tensor_type
    if tensor.elem_type not in helper.get_all_tensor_dtypes():
        return Declared(None, None)
    lengths = tuple(
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or None
        for d in tensor.shape.dim
    )
    dtype = numpy_dtype(tensor.elem_type)
    return Declared(dtype, lengths if tensor.HasField("shape") else None)
