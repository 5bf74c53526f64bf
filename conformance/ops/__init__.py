"""The ops, one record each. They take NumPy's names and meanings, where NumPy has them.

A package can add ops with the names here: see docs/reference/architecture.md.
"""

from ..graph.node import Attributes, evaluate, walk
from ..graph.size import with_sizes
from ..numerics.bounds import formula, ulps
from . import signatures
from .activations import ACTIVATIONS
from .advanced_indexing import INDEX
from .arguments import ARGUMENTS, split_arguments
from .attention import ATTENTION
from .binary import BINARY
from .casts import CASTS
from .constants import ARANGE, TENSOR_CONSTANT, tensor_constant
from .convolutions import CONVOLUTIONS
from .derivatives import Decomposition, Partials, Pullback
from .einsum import EINSUM
from .gradients.backward import GRADIENT
from .indexing import GATHERS, SCATTERS
from .json_form import graph_from_json, graph_to_json
from .kinds.composite import Composite
from .kinds.contraction import Contraction
from .kinds.elementwise import Elementwise
from .kinds.movement import Movement
from .kinds.reduction import Reduction, by_formula
from .layout import LAYOUT, PLACEMENT
from .matmul import MATMULS
from .moments import MOMENTS
from .nodes import bind, op
from .norms import NORMS
from .options import flag
from .pooling import POOLS
from .quantized import QUANTIZED
from .record import Op, Operand, Sample
from .reductions import REDUCTIONS
from .registry import BUNDLED, OPS, bundle, outside_ops, parts_of
from .resizing import RESIZES
from .scans import SCANS
from .softmax import SOFTMAXES
from .sorting import SORTS
from .ternary import TERNARY
from .transcendental import TRANSCENDENTAL
from .unary import PREDICATES, UNARY
from .updates import UPDATES, after, final_states, positions

__all__ = [
    "ELEMENTWISE",
    "OPS",
    "Attributes",
    "Composite",
    "Contraction",
    "Decomposition",
    "Elementwise",
    "Movement",
    "Op",
    "Operand",
    "Partials",
    "Pullback",
    "Reduction",
    "Sample",
    "after",
    "bind",
    "by_formula",
    "evaluate",
    "final_states",
    "flag",
    "formula",
    "graph_from_json",
    "graph_to_json",
    "op",
    "outside_ops",
    "parts_of",
    "positions",
    "signatures",
    "split_arguments",
    "tensor_constant",
    "ulps",
    "walk",
    "with_sizes",
]

bundle([*UNARY, *TRANSCENDENTAL, *PREDICATES, *ACTIVATIONS, *BINARY, *TERNARY])
bundle([*REDUCTIONS, *MOMENTS, *SCANS, *SOFTMAXES, *MATMULS, EINSUM, *CASTS])
bundle([*LAYOUT, TENSOR_CONSTANT, ARANGE, *CONVOLUTIONS, *POOLS, *RESIZES, *NORMS, *ATTENTION])
bundle([*GATHERS, INDEX, *SCATTERS, *SORTS, *QUANTIZED, GRADIENT])
bundle([*PLACEMENT, *ARGUMENTS, *UPDATES])

# The elementwise ops whose bounds a profile can replace: all but the casts.
ELEMENTWISE = {
    name: each
    for name, each in BUNDLED.items()
    if isinstance(each, Elementwise) and each not in CASTS
}
