"""Reading an ONNX file and its weights."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from ...graph.dtypes import Array
from ...support.errors import UsageError

_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class Declared:
    """What a model says of a value. A length is a number, a name, or None if it has neither."""

    dtype: np.dtype[Any] | None  # None: it is not a tensor
    shape: tuple[int | str | None, ...] | None  # None: even its rank is not given


@dataclass(frozen=True)
class Model:
    nodes: list[onnx.NodeProto]
    opsets: dict[str, int]  # by domain; ONNX's own is ""
    initializers: dict[str, Array]
    inputs: dict[str, Declared]  # one that has an initializer is optional
    outputs: list[str]
    declared: dict[str, Declared]  # of the nodes' results, as far as the file says


def load(path: Path) -> Model:
    """Raises UsageError if the file is not an ONNX model, or its weights are missing."""
    try:
        proto = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise UsageError(_not_onnx(path)) from None
    if not proto.ir_version or not proto.graph.output:
        raise UsageError(_not_onnx(path))
    return from_proto(proto, path)


def _not_onnx(path: Path) -> str:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            return f"{path} is a Git LFS pointer and not the model itself: run `git lfs pull`"
    return f"{path} is not an ONNX model, or is cut short"


def from_proto(proto: onnx.ModelProto, path: Path) -> Model:
    """The result holds no part of `proto`, since any part keeps all its weights in memory."""
    if proto.functions:
        proto = onnx.inliner.inline_local_functions(proto)
    graph = proto.graph
    nodes = [copy.deepcopy(node) for node in graph.node]
    for attribute in (a for node in nodes for a in node.attribute if a.HasField("t")):
        if external_data_helper.uses_external_data(attribute.t):
            attribute.t.CopyFrom(numpy_helper.from_array(_array(attribute.t, path)))
    initializers = {tensor.name: _array(tensor, path) for tensor in graph.initializer}
    for sparse in graph.sparse_initializer:
        initializers[sparse.values.name] = _dense(sparse, path)
    return Model(
        nodes=nodes,
        opsets=opsets_of(proto),
        initializers=initializers,
        inputs={value.name: _declared(value) for value in graph.input},
        outputs=[value.name for value in graph.output],
        declared={value.name: _declared(value) for value in [*graph.value_info, *graph.output]},
    )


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
            # A model hub's cache links both files into one folder, and onnx follows no link.
            if source.resolve().parent == path.resolve().parent:
                folder, location.value = source.resolve().parent, source.resolve().name
        return np.asarray(numpy_helper.to_array(tensor, str(folder)), order="C")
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
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return Declared(dtype, lengths if tensor.HasField("shape") else None)
