"""Questions about a node, which its op's record helps to answer."""

import math

from ..graph.dtypes import FLOATS, FORMATS, ITEMSIZE
from ..graph.node import Node
from .kinds.elementwise import Elementwise
from .kinds.movement import Movement
from .registry import OPS


def only_moves_data(node: Node) -> bool:
    return bool(node.args) and isinstance(OPS[node.op], Movement)


def computes(node: Node) -> bool:
    return not node.is_leaf and not only_moves_data(node)


def widens(node: Node) -> bool:
    """Whether it casts a float to a wider one, which changes no value."""
    is_float_cast = node.op == "cast" and node.dtype in FLOATS and node.args[0].dtype in FORMATS
    return is_float_cast and ITEMSIZE[node.dtype] > ITEMSIZE[node.args[0].dtype]


def is_elementwise(node: Node) -> bool:
    return not node.is_leaf and isinstance(OPS[node.op], Elementwise)


def is_derivative(node: Node) -> bool:
    return "derivative" in node.attrs


def length_of(node: Node) -> int:
    """How many elements lie along the op's axes: the terms of a sum or of a matrix product."""
    axes = node.attrs.get("axis")
    if axes is None:
        axes = OPS[node.op].inner_axes(node)
    shape = node.args[0].shape if node.args and node.op != "stack" else node.shape
    return math.prod(shape[axis] for axis in ([axes] if isinstance(axes, int) else axes))


def operand_dtype(node: Node) -> str:
    """The dtype that the op works on, which is not that of a condition or of an index."""
    dtypes = [arg.dtype for arg in node.args] or [node.dtype]
    return next((dtype for dtype in dtypes if dtype != "bool"), "bool")
