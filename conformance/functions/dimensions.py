"""Which lengths can change, found by trying the reference on other shapes.

A **dimension** is a set of axes whose lengths change together. For `rms_norm(x, weight)` with
examples of shapes (4, 256) and (256,) there are two: the first axis of x, and the other two axes.
Axes that are equally long in the examples stay so, unless they are axes of one tensor. Axes that
can change only in proportion, as a rotary table and a head do, are one dimension too.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ..generator.sizes import LENGTHS
from ..graph.dtypes import Shape
from ..support.discovery import suggestion

T = TypeVar("T")
Axis = tuple[str, int]  # an argument's name, and one of its axes
Shapes = Mapping[str, Shape]
Allowed = int | Collection[int] | Callable[[int], bool]  # the lengths that a kernel supports
Work = Callable[[Shapes], int | None]  # of the reference's trace. None if it refuses the shapes.

# The lengths that find the most bugs come first: a tail after whole blocks, 1, and long rows.
_FIRST = (99, 1, 257, 1_025, 65, 128, 4_097, 129, 64)
_LONGEST = 4_097
_AXIS = re.compile(r"(\w+)\.shape\[(-?\d+)\]")


@dataclass(frozen=True)
class Dimension:
    """Its length is that of its first axis, and the others keep their proportion to that."""

    axes: Mapping[Axis, int]  # each with its length in the example
    step: int = 1  # the reference takes only multiples of it
    power: int = 1  # of the length, to which the work grows
    rules: Sequence[tuple[Axis, Allowed]] = ()

    def __str__(self) -> str:
        return "{}.shape[{}]".format(*next(iter(self.axes)))

    @property
    def example(self) -> int:
        return next(iter(self.axes.values()))

    def length_in(self, shapes: Shapes) -> int:
        name, axis = next(iter(self.axes))
        return shapes[name][axis]

    def resized(self, shapes: Shapes, length: int) -> Shapes:
        changed = {name: list(shape) for name, shape in shapes.items()}
        for name, axis in self.axes:
            changed[name][axis] = self._scaled((name, axis), length)
        return {name: tuple(shape) for name, shape in changed.items()}

    def allows(self, length: int) -> bool:
        is_whole = all(length * n % self.example == 0 for n in self.axes.values())
        return is_whole and all(_is_in(self._scaled(x, length), rule) for x, rule in self.rules)

    def at_least(self, length: int) -> int | None:
        """The shortest length from this one on that both the user and the reference allow."""
        lengths = range(length + -length % self.step, length + 2 * _LONGEST, self.step)
        return next(filter(self.allows, lengths), None)

    def lengths(self) -> list[int]:
        """Those worth trying, the most telling first."""
        wanted = [*_FIRST, *(n for n in LENGTHS if n < _LONGEST), self.example]
        for axis, rule in self.rules:  # a few lengths that the user lists are all tried
            listed = rule if isinstance(rule, Collection) and len(rule) <= len(wanted) else ()
            wanted += [n * self.example // self.axes[axis] for n in listed]
        found = [n if n == 1 and self.allows(n) else self.at_least(n) for n in wanted]
        return [n for n in dict.fromkeys(found) if n]

    def _scaled(self, axis: Axis, length: int) -> int:
        return self.axes[axis] * length // self.example


def _is_in(length: int, allowed: Allowed) -> bool:
    if callable(allowed):
        return allowed(length)
    return length in allowed if isinstance(allowed, Collection) else length == allowed


def check_names(option: str, names: Collection[str], shapes: Shapes) -> None:
    """Raises ValueError if an option of `check` names a tensor that is not among the examples."""
    for name in set(names) - shapes.keys():
        hint = suggestion(name, shapes) or f" It has {', '.join(shapes)}."
        raise ValueError(f"`{option}`: the reference has no tensor named {name!r}.{hint}")


def parse_rules(lengths: Mapping[str, Allowed], shapes: Shapes) -> list[tuple[Axis, Allowed]]:
    """From the user's `{"q.shape[-1]": 64}`. Raises ValueError."""
    rules = []
    for key, allowed in lengths.items():
        if not (match := _AXIS.fullmatch(str(key).replace(" ", ""))):
            raise ValueError(f"a key of `lengths` is such as 'x.shape[-1]', not {key!r}")
        name, axis = match[1], int(match[2])
        check_names("lengths", [name], shapes)
        if not -len(shapes[name]) <= axis < len(shapes[name]):
            raise ValueError(f"`lengths`: {name} has the shape {shapes[name]}, so no axis {axis}")
        if not _is_in(shapes[name][axis], allowed):
            raise ValueError(f"`lengths` rules out the example's own {key}, {shapes[name][axis]}")
        rules.append(((name, axis % len(shapes[name])), allowed))
    return rules


def find_dimensions(
    shapes: Shapes, rules: Sequence[tuple[Axis, Allowed]], work: Work
) -> list[Dimension]:
    """An axis of length 1 may be there to broadcast, so it changes only if a rule names it."""
    by_length: dict[int, list[Axis]] = defaultdict(list)
    for name, shape in shapes.items():
        for axis, length in enumerate(shape):
            if length > 1 or (length and any((name, axis) == named for named, _ in rules)):
                by_length[length].append((name, axis))

    def together(axes: Collection[Axis]) -> Dimension:
        lengths = {(name, axis): shapes[name][axis] for name, axis in axes}
        return Dimension(lengths, rules=[rule for rule in rules if rule[0] in lengths])

    def can_change(axes: Collection[Axis]) -> bool:
        return _growth(together(axes), shapes, work) is not None

    groups = [group for axes in by_length.values() for group in _split(axes, can_change)]
    free = [group for group in groups if can_change(group)]
    stuck = [group for group in groups if group not in free]
    for parts in _disjoint_subsets(stuck, lambda parts: can_change(_joined(parts)), range(2, 4)):
        free.append(_joined(parts))
    return [_measured(together(axes), shapes, work) for axes in free]


def _joined(groups: list[list[Axis]]) -> list[Axis]:
    return [axis for group in groups for axis in group]


def _split(axes: list[Axis], can_change: Callable[[Collection[Axis]], bool]) -> list[list[Axis]]:
    """Equally long axes, in groups: first by their order in each tensor, and else by trying."""
    by_place: dict[int, list[Axis]] = defaultdict(list)
    for name, axis in axes:
        by_place[sum(other == name and later > axis for other, later in axes)].append((name, axis))
    if len(by_place) == 1 or all(map(can_change, by_place.values())):
        return list(by_place.values())
    found = list(_disjoint_subsets(axes, can_change, range(1, 4)))
    rest = [axis for axis in axes if not any(axis in group for group in found)]
    return [*found, rest] if rest else found


def _disjoint_subsets(
    items: Sequence[T], accepts: Callable[[list[T]], bool], sizes: range
) -> Iterator[list[T]]:
    """Those that are accepted, the smallest first."""
    left = list(items)
    for size in sizes:
        for subset in itertools.combinations(list(left), size):
            if all(item in left for item in subset) and accepts(list(subset)):
                left = [item for item in left if item not in subset]
                yield list(subset)


def _growth(dimension: Dimension, shapes: Shapes, work: Work) -> float | None:
    """The factor by which the work grows when the length doubles. None if it cannot change."""
    example = work(shapes) or 1
    if doubled := work(dimension.resized(shapes, 2 * dimension.example)):
        return doubled / example
    can_halve = all(length % 2 == 0 and length > 2 for length in dimension.axes.values())
    halved = work(dimension.resized(shapes, dimension.example // 2)) if can_halve else None
    return example / halved if halved else None


def _measured(dimension: Dimension, shapes: Shapes, work: Work) -> Dimension:
    length = dimension.example
    least = length // math.gcd(*dimension.axes.values())
    steps = [n for n in range(least, length, least) if length % n == 0]
    # A shorter axis is tried as well, since a longer one may pass the limit on a tensor's size.
    options = ((n, other) for n in steps for other in (length - n, length + n))
    step = next((n for n, other in options if work(dimension.resized(shapes, other))), length)
    power = 2 if (_growth(dimension, shapes, work) or 1) > 2.05 else 1
    return replace(dimension, step=step, power=power)
