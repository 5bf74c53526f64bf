"""What every op has."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .signatures import Signature

if TYPE_CHECKING:
    from ..graph import Node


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
