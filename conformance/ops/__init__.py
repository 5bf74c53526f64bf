"""The ops, one record each. They take NumPy's names and meanings, where NumPy has them.

A package can add ops with the names here: see docs/reference/architecture.md.
"""

from ..graph.node import Attributes, evaluate, walk
from ..graph.size import with_sizes
from . import signatures
from .activations import ACTIVATIONS
from .attention import ATTENTION
from .binary import BINARY
from .building import bind, op
from .casts import CASTS
from .constants import TENSOR_CONSTANT, tensor_constant
from .convolutions import CONVOLUTIONS
from .first_release import FIRST_DTYPES, FIRST_OPS
from .gradients import GRADIENT
from .indexing import GATHERS, SCATTERS
from .json_form import graph_from_json, graph_to_json
from .kinds.composite import Composite
from .kinds.contraction import Contraction
from .kinds.elementwise import Elementwise
from .kinds.movement import Movement
from .kinds.reduction import Reduction, by_formula
from .layout import LAYOUT, PLACEMENT
from .matmul import MATMULS
from .norms import NORMS
from .pooling import POOLS
from .quantized import QUANTIZED
from .record import Op, Operand, Sample
from .reductions import NORMALISATIONS, REDUCTIONS
from .registry import BUNDLED, OPS, bundle, outside_ops, parts_of
from .resizing import RESIZES
from .scans import SCANS
from .sorting import SORTS
from .unary import UNARY

__all__ = [
    "ELEMENTWISE",
    "FIRST_DTYPES",
    "FIRST_OPS",
    "OPS",
    "Attributes",
    "Composite",
    "Contraction",
    "Elementwise",
    "Movement",
    "Op",
    "Operand",
    "Reduction",
    "Sample",
    "bind",
    "by_formula",
    "evaluate",
    "graph_from_json",
    "graph_to_json",
    "op",
    "outside_ops",
    "parts_of",
    "signatures",
    "tensor_constant",
    "walk",
    "with_sizes",
]

bundle([*UNARY, *ACTIVATIONS, *BINARY, *REDUCTIONS, *SCANS, *MATMULS, *NORMALISATIONS, *CASTS])
bundle([*LAYOUT, TENSOR_CONSTANT, *CONVOLUTIONS, *POOLS, *RESIZES, *NORMS, *ATTENTION])
bundle([*GATHERS, *SCATTERS, *SORTS, *QUANTIZED, GRADIENT, *PLACEMENT])

ELEMENTWISE = {name: each for name, each in BUNDLED.items() if isinstance(each, Elementwise)}
