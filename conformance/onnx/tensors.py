"""Between ONNX's element types and tensors, and NumPy's dtypes and arrays.

Before onnx 1.19, its own helpers do not know the dtypes of ml_dtypes.
"""

from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, TypeProto, helper, numpy_helper

from ..graph.dtypes import RECORDS, Array

_ONNX_NAMES = {"float32": "FLOAT", "float64": "DOUBLE"}
_ELEMENT_TYPES = {
    name: int(TensorProto.DataType.Value(_ONNX_NAMES.get(name, name.replace("_", "").upper())))
    for name in (*RECORDS, "int4", "uint4")
}
_DTYPE_NAMES = {number: name for name, number in _ELEMENT_TYPES.items()}


def element_type(dtype: str) -> int:
    return _ELEMENT_TYPES[dtype]


def type_of(value: object) -> TypeProto:
    """Empty for what is not a tensor."""
    if not isinstance(value, np.ndarray):
        return TypeProto()
    kind = _ELEMENT_TYPES.get(value.dtype.name) or helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_type_proto(kind, value.shape)


def numpy_dtype(element: int) -> np.dtype[Any]:
    return np.dtype(_DTYPE_NAMES.get(element) or helper.tensor_dtype_to_np_dtype(element))


def input_and_output_names(serialized: bytes) -> tuple[list[str], list[str]]:
    graph = ModelProto.FromString(serialized).graph
    return [x.name for x in graph.input], [y.name for y in graph.output]


def to_tensor(array: Array, name: str = "") -> TensorProto:
    if array.dtype.name not in RECORDS:  # strings, or packed values of under 8 bits
        return numpy_helper.from_array(array, name)
    kind = element_type(array.dtype.name)
    return TensorProto(name=name, dims=array.shape, data_type=kind, raw_data=array.tobytes())


def to_array(tensor: TensorProto, folder: str = "") -> Array:
    """`folder` is where the tensor's external data is, if it has any."""
    array = np.asarray(numpy_helper.to_array(tensor, folder), order="C")
    return array if array.dtype.hasobject else array.view(numpy_dtype(tensor.data_type))
