"""What every op has, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Protocol

from ..graph.dtypes import Array, Shape
from ..graph.node import Node
from ..graph.profile import Profile
from ..graph.random import Random
from ..numerics.estimate import ErrorModel
from ..numerics.expected import Expected
from .signatures import Signature
from .windows import Box, Crop, Windows


class Operand(NamedTuple):
    """An operand that a sample needs, and the values that it may hold if not all will do."""

    shape: Shape
    dtype: str
    limits: tuple[float, float] | None = None


class Sample(NamedTuple):
    """One way to apply an op."""

    operands: Sequence[Node | Operand]
    attrs: Mapping[str, Any] = {}


Sampler = Callable[[Node, Random], Sample]


class Context(Protocol):
    """What an op's oracle may ask about the graph that it is in."""

    profile: Profile

    def model(self, dtype: str) -> ErrorModel: ...

    def is_intermediate(self, node: Node) -> bool:
        """Whether another op reads the node."""

    def feeds_an_addition(self, node: Node) -> bool: ...

    def expect(
        self, roots: Sequence[Node], given: Mapping[Node, Expected] | None = None
    ) -> list[Expected]:
        """The expectations of other nodes, computed from those `given` or else from the inputs."""


@dataclass(frozen=True)
class Op(ABC):
    """An op. Each kind of op is a subclass, and must have every abstract method."""

    name: str
    family: str
    meaning: str  # a line for the op reference
    dtypes: tuple[str, ...]  # of the first operand
    signature: Callable[..., Signature]
    _: KW_ONLY
    parts: str = ""  # the ops that backends often build it from; it only orders failures
    held_to: str = ""  # its bound in words, for the op reference and for failures
    feature: str = ""  # that a backend must claim to be given it
    adds: bool = False  # whether it adds to an operand, so that a product before it may fuse
    keeps_values: bool = False  # whether it passes values on unrounded, as a view or a sign does
    writable: bool = False  # whether an update can be written through it

    def infer(self, args: Sequence[Node], attrs: Mapping[str, Any]) -> Signature:
        """The result's shape and dtype, and the attributes in normal form."""
        signature = self.signature(*args, **attrs)
        dtype = args[0].dtype if args else signature[1]
        if dtype not in self.dtypes:
            raise ValueError(f"it is not defined for {dtype}")
        return signature

    @abstractmethod
    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        """The oracle: the answer and its bounds, for any operands within theirs."""

    @abstractmethod
    def sample(self, x: Node, random: Random) -> Sample:
        """A way to apply the op to `x`. Raises ValueError if `x` does not suit it."""

    @abstractmethod
    def crop(self, node: Node, box: Box, inner: Windows) -> Crop:
        """How to compute only a window of the result. Raises ValueError if there is no way."""

    @abstractmethod
    def cost(self, node: Node) -> int:
        """About how many arithmetic operations it takes."""

    def inner_axes(self, node: Node) -> Sequence[int]:
        """The axes of the first operand that no window on the result can shorten."""
        return ()

    def index_limits(self, node: Node) -> Mapping[int, int]:
        """For each operand that holds indices, by position: the length of the indexed axis."""
        return {}

    def align(self, node: Node, array: Array) -> Array | None:
        """An operand laid out like the result, if each element comes from just one of its own."""
        return None
