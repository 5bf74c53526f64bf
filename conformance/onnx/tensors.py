"""Between ONNX's element types and tensors, and NumPy's dtypes and arrays.

Before onnx 1.19, its own helpers do not know the dtypes of ml_dtypes.
"""

import numpy as np
from onnx import TensorProto, numpy_helper

from ..graph.dtypes import RECORDS, Array

_ONNX_NAMES = {"float32": "FLOAT", "float64": "DOUBLE"}
_ELEMENT_TYPES = {
    name: int(TensorProto.DataType.Value(_ONNX_NAMES.get(name, name.replace("_", "").upper())))
    for name in (*RECORDS, "int4", "uint4")
}
DTYPE_NAMES = {number: name for name, number in _ELEMENT_TYPES.items()}


def element_type(dtype: str) -> int:
    return _ELEMENT_TYPES[dtype]


def to_tensor(array: Array, name: str = "") -> TensorProto:
    if array.dtype.name not in RECORDS:  # strings, or packed values of under 8 bits
        return numpy_helper.from_array(array, name)
    kind = element_type(array.dtype.name)
    return TensorProto(name=name, dims=array.shape, data_type=kind, raw_data=array.tobytes())


def to_array(tensor: TensorProto, folder: str = "") -> Array:
    """`folder` is where the tensor's external data is, if it has any."""
    array = np.asarray(numpy_helper.to_array(tensor, folder), order="C")
    name = DTYPE_NAMES.get(tensor.data_type)
    return array if name is None else array.view(name)
