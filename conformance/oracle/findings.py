"""What the checks find, before deviations are applied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..graph.node import Node
from ..results import CurvePoint, ErrorMap, Sample
from .compare import SYMPTOMS as SYMPTOMS
from .compare import Comparison


@dataclass(frozen=True)
class Mismatches:
    """The wrong elements of an output. Every array has one entry for each of them."""

    compared: int  # how many elements were compared, right or wrong
    ulp: Array  # float64; for integers, the difference
    absolute: Array  # float64
    symptom: Array  # an index into SYMPTOMS
    operands: tuple[Array, ...]  # float64; empty unless each output has its own input elements
    indices: Array  # into the flattened result
    comparison: Comparison  # of the whole result
    graph: Graph  # with its sizes filled in
    features: frozenset[str]  # of the graph before that
    node: Node  # the result that is wrong
    # Given an `Adjust`: which of the elements are then right, and for which anything would be.
    rejudge: Callable[[Any], tuple[Array, Array]]


class FindingKind(Enum):
    """Findings that need handling of their own, beyond what their check says."""

    EXIT = auto()  # the backend ended its process, perhaps with a status of 0
    LEAK = auto()  # it shows only over many calls


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a result."""

    check: str  # value, shape, dtype, memory, error, crash, timeout or static:<name>
    message: str
    mismatches: Mismatches | None = None  # for the `value` check
    exception: str = ""  # the class of what the backend raised, if it did
    kind: FindingKind | None = None
    symptom: str = ""  # of the wrong value that the message describes
    when: str = ""  # which call it is from, if that is not the first
    notes: Sequence[str] = ()  # what the kernel said of itself, such as the schedule that it chose
    stderr: str = ""  # the end of it, if the backend raised, died or hung


@dataclass(frozen=True)
class Verdict:
    """The oracle's judgement of what one call returned."""

    findings: list[Finding] = field(default_factory=list)
    values: int = 0  # how many were compared
    max_ulp: float | None = None  # the largest finite error of a float output
    meets: str | None = None  # the strictest profile that the output meets
    worst: Sample | None = None
    curve: list[CurvePoint] | None = None
    error_map: ErrorMap | None = None
    position: int = 0  # the result that `worst` and `error_map` are about
    statistical: bool = False  # whether the bound comes from modelled noise
    reason: str = ""  # why no value was compared

    @staticmethod
    def loosest_met(verdicts: Sequence["Verdict"]) -> str | None:
        """The strictest profile that all of them meet."""
        names = [verdict.meets or "" for verdict in verdicts]
        return max(names, key=lambda n: (not n, n == "relaxed", n != "strict")) or None
