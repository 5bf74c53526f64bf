from .graph.case import Call, Case, CaseGroup, Level, Result
from .graph.exceptions import Unavailable, Unsupported, Violation
from .graph.graph import Graph, Update
from .graph.node import Node, constant, tensor
from .graph.profile import Profile
from .graph.protocol import Backend, Capabilities, Check, Kernel, Kind
from .graph.random import Random
from .graph.size import Size
from .ops import bind, op

__all__ = [
    "Backend",
    "Call",
    "Capabilities",
    "Case",
    "CaseGroup",
    "Check",
    "Graph",
    "Kernel",
    "Kind",
    "Level",
    "Node",
    "Profile",
    "Random",
    "Result",
    "Size",
    "Unavailable",
    "Unsupported",
    "Update",
    "Violation",
    "bind",
    "check",
    "constant",
    "op",
    "tensor",
]
from .functions.checking import check
