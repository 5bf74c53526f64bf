"""A case: a graph, and the inputs to try it on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

if TYPE_CHECKING:  # the command line reads LEVELS, and its help should wait for no NumPy
    from .dtypes import Array
    from .graph import Graph
    from .random import Random

Level = Literal["smoke", "quick", "standard", "full"]
LEVELS: tuple[Level, ...] = get_args(Level)  # each includes those before it
FAMILIES = (
    *("unary", "binary", "reduce", "matmul", "softmax", "cast", "layout", "fused"),
    *("conv", "attention", "index", "quantized", "gradient", "model"),
    *("state", "replay", "dynamic", "devices", "schedule"),
)

_ID = re.compile(r"[\w.+-]+(/[\w.+-]+){3}", re.ASCII)


class Result(NamedTuple):
    """What an earlier call of the case returned: its place in `Case.calls` and `Graph.results`."""

    call: int
    position: int = 0


@dataclass(frozen=True)
class Call:
    """One call of a kernel. Its inputs are new data, but for those in `reuse`.

    `reuse` maps an input's number to an earlier `Result`, or to the number of another input, so
    that one buffer is given twice. A size that is left out takes its greatest value.
    """

    sizes: Mapping[str, int] = field(default_factory=dict, hash=False)
    reuse: Mapping[int, Result | int] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Case:
    """One thing to check. Cases that share a graph share its compiled kernel.

    A *dataset* is one array for each of the graph's inputs. `inputs` is a function that draws one,
    or a list of datasets that are written out, one for each call.
    """

    id: str  # family/op/dtype/variant
    graph: Graph
    inputs: Callable[[Random], Sequence[Array]] | Sequence[Sequence[Array]] = field(compare=False)
    level: Level = "standard"
    calls: Sequence[Call] = field(default=(), hash=False)  # in order, on one kernel; default: one

    def __post_init__(self) -> None:
        if not _ID.fullmatch(self.id):
            raise ValueError(f"the case id {self.id!r} is not family/op/dtype/variant")
        if self.level not in LEVELS:
            raise ValueError(f"{self.id}: the level {self.level!r} is not one of {LEVELS}")
        if not callable(self.inputs) and not (isinstance(self.inputs, Sequence) and self.inputs):
            raise ValueError(
                f"{self.id}: `inputs` is a function of `random`, or a list of datasets"
            )
        for number, call in enumerate(self.calls):
            if problem := self._problem_with(number, call):
                raise ValueError(f"{self.id}: call {number} {problem}")

    def _problem_with(self, number: int, call: Call) -> str | None:
        inputs, results = dict(enumerate(self.graph.inputs)), dict(enumerate(self.graph.results))
        ranges = {size.name: range(size.least, size.greatest + 1) for size in self.graph.sizes}
        for name, value in call.sizes.items():
            if value not in ranges.get(name, ()):
                return f"gives {name} = {value}, which is not among the graph's sizes"
        for index, source in call.reuse.items():
            if isinstance(source, Result):
                node = results.get(source.position) if 0 <= source.call < number else None
            else:
                node = None if isinstance(call.reuse.get(source), int) else inputs.get(source)
            if node is None or index not in inputs:
                return f"reuses {source} for input {index}, but one of them does not exist"
            if (node.shape, node.dtype) != (inputs[index].shape, inputs[index].dtype):
                return f"reuses {node!r} for {inputs[index]!r}"
        return None

    @property
    def call_count(self) -> int:
        return len(self.calls) or (1 if callable(self.inputs) else len(self.inputs))

    @property
    def datasets(self) -> Sequence[Sequence[Array]]:
        """Each call's inputs, at their greatest sizes."""
        if not callable(self.inputs) and len(self.inputs) == self.call_count:
            return self.inputs
        return [self.arrays(draw) for draw in range(self.call_count)]

    def written_out(self, draws: Sequence[int] = (0,)) -> Case:
        """The same case as plain data, which pickles. Without `calls`, it is called on `draws`."""
        is_drawn_once = callable(self.inputs) and not self.calls
        datasets = list(map(self.arrays, draws)) if is_drawn_once else self.datasets
        return replace(self, inputs=datasets)

    def arrays(self, draw: int = 0) -> list[Array]:
        """The inputs at their greatest sizes, seeded by the id.

        Another `draw` gives other data of the same class. Call number n gets draw n.
        """
        import numpy as np

        from .dtypes import dtype_of
        from .random import Random

        if callable(self.inputs):
            dataset = self.inputs(Random(f"{self.id}#{draw}" if draw else self.id))
        else:
            dataset = self.inputs[draw % len(self.inputs)]
        arrays = [np.asarray(array, order="C") for array in dataset]
        made = [(dtype_of(array), array.shape) for array in arrays]
        wanted = [(node.dtype, node.shape) for node in self.graph.inputs]
        if made != wanted:
            raise ValueError(f"{self.id}: the inputs are {made}, but the graph takes {wanted}")
        return arrays


class CaseGroup(NamedTuple):
    """Cases that are built only if a run may select one of them."""

    prefix: str  # every id begins with this and a slash, as in "unary/exp" or "state"
    level: Level  # no case is below it
    build: Callable[[], Iterable[Case]]
