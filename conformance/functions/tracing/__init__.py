"""Tracing: running a reference function once, and writing down what it computes as nodes.

A trace is of one call with real values, which it holds as constants. So the reference may loop,
branch and slice by its data. Each value that it reads into Python for that is a *decision*. The
trace describes a right kernel only if rounding could not have changed any decision.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...graph.dtypes import Array
from ...graph.node import Node, walk

_WORK_OF_A_NODE = 500
_MOST_ELEMENTS = 2**24


class Untraceable(Exception):
    """The reference uses an operation that the oracle has no rule for."""


def check_size(elements: int) -> None:
    if elements > _MOST_ELEMENTS:
        raise ValueError(
            f"a tensor of the reference has {elements:,} elements, and the limit is "
            f"{_MOST_ELEMENTS:,}. Give smaller examples: `check` tries long axes by itself."
        )


@dataclass(frozen=True)
class Trace:
    """Results are named as in `named_results`. An argument that was written is one too."""

    results: Mapping[str, Node]
    answers: Mapping[str, Array]  # what the reference's own library computed for each
    decisions: Sequence[Node]
    # Holds the reference's tensors. If they were freed, a kernel's uninitialised output could
    # get their memory, with the right answer already in it.
    memory: object = None

    @property
    def work(self) -> int:
        """About how long the oracle takes, counted in elements."""
        return sum(_WORK_OF_A_NODE + node.size for node in walk(self.results.values()))


def named_results(returned: Any, name: str = "the result") -> dict[str, Any]:
    """Everything in what a function returned, by names such as "the result[1]"."""
    if isinstance(returned, tuple | list):
        returned = dict(enumerate(returned))
    if not isinstance(returned, Mapping):
        return {} if returned is None else {name: returned}
    parts = [named_results(value, f"{name}[{key!r}]") for key, value in returned.items()]
    return {key: value for part in parts for key, value in part.items()}
