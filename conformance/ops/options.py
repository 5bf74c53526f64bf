"""The domains of attributes, from which cases are derived. A record lists its own in `options`.

A domain maps a label, which goes into case ids, to a value or to a function `(x, random)` that
gives one. The first label is the usual choice. Values that could be confused, such as the widths
of two axes or of two ends, all differ.
"""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

from ..graph.dtypes import Shape
from ..graph.node import Node
from ..graph.random import Random

Domain = Mapping[str, Any]
Options = Mapping[str, Domain]

# Of an op's main operand. The first two are also used in chains. A compiler unrolls a short axis,
# which multiplies its work, so the usual shape has a long one, with a tail past 32.
SHAPES: Mapping[str, Shape] = {
    "": (2, 3, 37),
    "rank4": (3, 1, 2, 8),
    "matrix": (7, 12),
    "vector": (17,),
    "rank5": (2, 3, 1, 4, 5),
}
AXIS: Domain = {"": 1, "axis0": 0, "last": -1}
AXES: Domain = {**AXIS, "ends": (0, -1), "trailing": (-2, -1), "all": None}
EPSILONS: Domain = {"": 1e-5, "large-eps": 0.25}


def flag(label: str, usual: bool = False) -> Domain:
    """A bool, with the label of its unusual value."""
    return {"": usual, label: not usual}


def cycled(*values: Any, skip: int = 0) -> Callable[[Node, Random], list[Any]]:
    """The values in turn, one for each axis after the first `skip`."""
    return lambda x, _: [value for value, _ in zip(itertools.cycle(values), x.shape[skip:])]
