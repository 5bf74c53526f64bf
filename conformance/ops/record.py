"""What every op has."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..model.dtypes import Array, FloatFormat
from ..model.protocol import Profile
from ..numerics.bounds import EXACT, Accuracy, Bound
from .signatures import Signature

if TYPE_CHECKING:
    from ..model.graph import Node


@dataclass(frozen=True)
class Op:
    name: str
    family: str
    meaning: str  # a line for the op reference
    dtypes: tuple[str, ...]  # of the operands
    signature: Callable[..., Signature]

    def infer(self, args: Sequence[Node], attrs: Mapping[str, Any]) -> Signature:
        """The result's shape and dtype, and the attributes in normal form."""
        signature = self.signature(*args, **attrs)
        if args[0].dtype not in self.dtypes:
            raise ValueError(f"it is not defined for {args[0].dtype}")
        return signature


@dataclass(frozen=True)
class Elementwise(Op):
    """An op with all that the oracle and the input generators need to know about it."""

    # reference(m, *operands), where `m` has NumPy's functions in float64 or in more precision.
    # None: the function of the op's name.
    reference: Callable[..., Any] | None = None
    strict: Accuracy = EXACT
    relaxed: Accuracy | None = None  # None: the same as strict
    signed_zero: bool = True  # whether the strict profile fixes the sign of a zero answer
    undefined: Callable[..., Array] | None = None  # marks operands that have no one right answer
    # Labels operands by the monotonic piece that they are in. Zero always divides pieces.
    piece: Callable[..., Array] | None = None
    domain: tuple[float, float] = (-8, 8)  # of ordinary float inputs
    landmarks: Callable[[FloatFormat], Sequence[float]] | None = None  # zeros and thresholds

    def bound(self, profile: Profile, dtype: str) -> Bound:
        return ((profile == "relaxed" and self.relaxed) or self.strict).of(dtype)

    def evaluate(self, m: Any, *operands: Any) -> Any:
        if self.reference is None:
            return getattr(m, self.name)(*operands)
        return self.reference(m, *operands)
