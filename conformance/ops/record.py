"""The record of an op, whatever its kind."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from ..graph.dtypes import Array, Shape
from ..graph.node import Node
from ..graph.profile import Profile
from ..graph.random import Random
from ..numerics.estimate import ErrorModel
from ..numerics.expected import Expected
from ..numerics.trials import Trial
from .crops import Cropper, no_crop
from .derivatives import Derivative
from .options import SHAPES, Options
from .signatures import Signature


class Operand(NamedTuple):
    """An operand that a sample needs, and the values that it may hold if not all will do."""

    shape: Shape
    dtype: str
    limits: tuple[float, float] | None = None


class Sample(NamedTuple):
    """One way to apply an op."""

    operands: Sequence[Node | Operand]
    attrs: Mapping[str, Any] = {}


Sampler = Callable[..., Sample]  # of (x, random, **the value of each option)


class Context(Protocol):
    """What an op's oracle may ask about the graph that it is in."""

    profile: Profile
    trial: Trial | None  # see numerics/trials.py

    def model(self, dtype: str) -> ErrorModel: ...

    def is_intermediate(self, node: Node) -> bool:
        """Whether another op reads the node."""

    def feeds_an_addition(self, node: Node) -> bool: ...

    def adjusted_slope(self, node: Node, args: Sequence[Expected], slope: Expected) -> Expected:
        """An elementwise op's derivative, with any fault that is recorded for it."""

    def expect(
        self, roots: Sequence[Node], given: Mapping[Node, Expected] | None = None
    ) -> list[Expected]:
        """The expectations of other nodes, computed from those `given` or else from the inputs."""


Rule = Callable[[Node, Sequence[Expected], Context], Expected]


@dataclass(frozen=True)
class Op:
    """All that the suite knows of one op.

    The subclasses in `kinds/` fill in most of the rules. An op of no kind gives its own `oracle`.
    """

    name: str
    family: str
    meaning: str  # a line for the op reference
    dtypes: tuple[str, ...]  # of the first operand
    signature: Callable[..., Signature]
    _: KW_ONLY
    oracle: Rule | None = None  # overrides that of its kind; see `expect`
    derivative: Derivative | None = None
    # The domain of each attribute, and of any other choice that `samples` makes.
    options: Options = field(default_factory=dict, hash=False)
    shapes: Mapping[str, Shape] = field(default_factory=lambda: SHAPES, hash=False)  # of x
    samples: Sampler | None = None  # needed only if it has other operands than x
    # How to compute only a part of the result. Raises ValueError if there is no way.
    crop: Cropper = no_crop
    # About how many arithmetic operations it takes.
    cost: Callable[[Node], int] = lambda node: node.size
    # The axes of the first operand that cropping the result does not shorten.
    inner_axes: Callable[[Node], Sequence[int]] = lambda node: ()
    # For each operand that holds indices, by position: the length of the indexed axis.
    index_limits: Callable[[Node], Mapping[int, int]] = lambda node: {}
    # An operand laid out like the result, if each result element comes from just one of its own.
    align: Callable[[Node, Array], Array | None] = lambda node, array: None
    parts: str = ""  # the ops that backends often build it from, for grouping failures
    bound_text: str = ""  # its bound in words, for the op reference and for failures
    feature: str = ""  # that a backend must claim to be given it
    adds: bool = False  # whether it adds to an operand, so that a product before it may fuse
    jumps: bool = False  # whether a tiny change in a float operand can make a large one in it
    keeps_values: bool = False  # whether it passes values on unrounded, as a view or a sign does
    writable: bool = False  # whether an update can be written through it

    def __post_init__(self) -> None:
        if self.oracle is None and type(self).expect is Op.expect:
            raise ValueError(f"{self.name} is of no kind, so it needs an `oracle`")

    @cached_property
    def arity(self) -> int:
        """How many operands it needs. Optional ones and `*operands` are not counted."""
        parameters = inspect.signature(self.signature).parameters.values()
        return sum(p.kind < p.VAR_POSITIONAL and p.default is p.empty for p in parameters)

    @property
    def differentiable(self) -> bool:
        return self.derivative is not None

    def infer(self, args: Sequence[Node], attrs: Mapping[str, Any]) -> Signature:
        """The result's shape and dtype, and the attributes in normal form."""
        signature = self.signature(*args, **attrs)
        dtype = args[0].dtype if args else signature[1]
        if dtype not in self.dtypes:
            raise ValueError(f"it is not defined for {dtype}")
        return signature

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        """The answer and its bounds, for any operands within theirs."""
        assert self.oracle
        return self.oracle(node, args, context)

    def sample(self, x: Node, random: Random, labels: Mapping[str, str] = {}) -> Sample:
        """A way to apply the op to `x`. Raises ValueError if `x` does not suit it.

        `labels` chooses values of options. The others are random.
        """
        values = {}
        for name, domain in self.options.items():
            value = domain[labels[name] if name in labels else random.pick(list(domain))]
            values[name] = value(x, random) if callable(value) else value
        if self.samples:
            return self.samples(x, random, **values)
        others = [Operand(values.pop("other", x.shape), x.dtype)] * (self.arity - 1)
        return Sample([x, *others], values)
