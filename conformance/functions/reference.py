"""The reference and its examples: what arguments it takes, and its trace for each."""

import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..graph.dtypes import Array, bits
from ..graph.random import Random
from .dimensions import Allowed, Dimension, Shapes, check_names, find_dimensions, parse_rules
from .operands import AS_GIVEN, Operand
from .tensors import TorchTensors, tensors_like
from .tracing import Trace, array_api


@dataclass(frozen=True)
class Trial:
    """One call of the kernel. By default an argument is dense, and has ordinary values."""

    shapes: Shapes
    values: Mapping[str, str] = field(default_factory=dict)  # the name of each input class
    layouts: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0


class Reference:
    """Raises ValueError or TypeError if the user's arguments do not fit each other."""

    def __init__(
        self,
        function: Callable[..., Any],
        examples: Sequence[Any],
        lengths: Mapping[str, Allowed],
        limits: Mapping[str, tuple[float, float]],
        fixed: Collection[str],
    ) -> None:
        self._function, self._fixed = function, fixed
        self.arguments = dict(zip(_parameters(function, len(examples)), examples, strict=True))
        self.operands = {
            name: Operand.of(name, x, tensors, limits.get(name))
            for name, x in self.arguments.items()
            if (tensors := tensors_like(x))
        }
        if not self.operands:
            raise TypeError("`check` needs an example tensor after the kernel and the reference")
        self.shapes = {name: x.example.shape for name, x in self.operands.items()}
        check_names("limits", limits, self.shapes)
        check_names("fixed", fixed, self.shapes)
        self._rules = parse_rules(lengths, self.shapes)
        self._rules += [
            ((name, axis), n) for name in fixed for axis, n in enumerate(self.shapes[name])
        ]
        self._work: dict[str, int | None] = {}

    def trace(self, arrays: Mapping[str, Array]) -> Trace:
        return self._tracer({**self.arguments, **arrays})

    @cached_property
    def _tracer(self) -> Callable[[Mapping[str, Any]], Trace]:
        if not any(isinstance(x.tensors, TorchTensors) for x in self.operands.values()):
            return partial(array_api.trace, self._function)
        from .tracing import pytorch

        return partial(pytorch.trace, pytorch.on_cpu(self._function))

    def trace_if_valid(self, arrays: Mapping[str, Array]) -> Trace | None:
        """None if the reference refuses these arguments, which it may do by any exception."""
        try:
            trace = self.trace(arrays)
        except Exception:
            return None
        # Lengths that make no sense, such as fewer heads than key heads, can broadcast to nothing.
        is_empty = not any(node.size for node in trace.results.values())
        return None if is_empty and all(x.size for x in arrays.values()) else trace

    def arrays(self, trial: Trial) -> dict[str, Array]:
        """Raises ValueError if the shapes leave no valid integers."""
        return {name: self._draw(x, trial) for name, x in self.operands.items()}

    def _draw(self, x: Operand, trial: Trial, is_probe: bool = False) -> Array:
        shape, kind = trial.shapes[x.name], trial.values.get(x.name, "ordinary")
        random = Random(f"{x.name} {trial.seed}")
        if kind == AS_GIVEN or x.name in self._fixed:
            return np.resize(x.example, shape)
        if not x.is_integer:
            return x.floats(kind, random, shape) if x.is_float else x.booleans(random, shape)
        if total := self._total_of(x, trial.shapes):
            return x.offsets(random, shape[0], total)
        if x.limits:
            return x.integers(random, shape, int(x.limits[0]), int(x.limits[1]))
        if is_probe or not x.example.size:
            return np.full(shape, _least_index(x), x.dtype)
        return x.integers(random, shape, *self._range_of(x, trial.shapes))

    def _probe(self, shapes: Shapes, floats: str = "ordinary") -> dict[str, Array]:
        """Arguments whose integers are valid for any shapes."""
        trial = Trial(shapes, {name: floats for name, x in self.operands.items() if x.is_float})
        return {name: self._draw(x, trial, is_probe=True) for name, x in self.operands.items()}

    def work(self, shapes: Shapes) -> int | None:
        """That of the trace. None if the reference refuses these shapes."""
        if (key := repr(shapes)) not in self._work:
            try:
                trace = self.trace_if_valid(self._probe(shapes, AS_GIVEN))
            except ValueError:
                trace = None
            self._work[key] = trace.work if trace else None
        return self._work[key]

    def takes(self, shapes: Shapes) -> bool:
        """Whether it has an answer for these shapes, and they leave room for valid integers."""
        try:
            for x in filter(lambda x: x.is_integer, self.operands.values()):
                self._draw(x, Trial(shapes))
        except ValueError:
            return False
        return self.work(shapes) is not None

    @cached_property
    def dimensions(self) -> list[Dimension]:
        return find_dimensions(self.shapes, self._rules, self.work)

    def _total_of(self, x: Operand, shapes: Shapes) -> int | None:
        """If x holds offsets from 0 to the length of some axis: that axis's length now."""
        if x.is_sorted and x.example[0] == 0:
            for name, shape in self.shapes.items():
                if name != x.name and x.example[-1] in shape:
                    return shapes[name][shape.index(x.example[-1])]
        return None

    def _range_of(self, x: Operand, shapes: Shapes) -> tuple[int, int]:
        """Indices and lengths keep the share of their axes that the example's take."""
        low, high = int(x.example.min()), int(x.example.max())
        if not (bounding := self._bounding_dimensions[x.name]):
            return low, high
        ratio = math.prod(each.length_in(shapes) / each.example for each in bounding)
        # The first suits a length, which may equal its axis's. The second suits an index.
        high = min(int(high * ratio), int((high + 1) * ratio) - 1, np.iinfo(x.dtype).max)
        return _least_index(x), max(_least_index(x), high)

    @cached_property
    def _bounding_dimensions(self) -> dict[str, list[Dimension]]:
        """For each integer operand, the dimensions with which its useful values grow."""
        found = {}
        for x in filter(lambda x: x.is_integer and x.example.size, self.operands.values()):
            beyond = [(max(int(x.example.max()), 0) + 1) << n for n in range(8)]
            end = next((n for n in beyond if self._is_past_the_end(x, n, self.shapes)), None)
            found[x.name] = [
                each
                for each in self.dimensions
                if end
                and not self._is_past_the_end(x, end, each.resized(self.shapes, 2 * each.example))
            ]
        return found

    def _is_past_the_end(self, x: Operand, value: int, shapes: Shapes) -> bool:
        """Whether the reference refuses this value for x, or treats a larger one just the same."""

        def answers(value: int) -> list[Array] | None:
            try:
                arrays = self._probe(shapes) | {x.name: np.full(shapes[x.name], value, x.dtype)}
            except (OverflowError, ValueError):
                return None
            trace = self.trace_if_valid(arrays)
            return [bits(answer) for answer in trace.answers.values()] if trace else None

        if (near := answers(value)) is None:
            return True
        far = answers(2 * value + 1)
        return far is not None and all(map(np.array_equal, near, far))


def _least_index(x: Operand) -> int:
    """0, unless the example has none: a length of 0 is rarely supported."""
    return int(x.example.min(initial=1) > 0)


def _parameters(function: Callable[..., Any], count: int) -> list[str]:
    """The names of the first parameters. Those that have none are called arg0, arg1 and so on."""
    try:
        found = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except ValueError:  # a builtin has no signature
        return [f"arg{n}" for n in range(count)]
    names = [each.name for each in found if each.kind < inspect.Parameter.VAR_POSITIONAL]
    return [*names, *(f"arg{n}" for n in range(len(names), count))][:count]
