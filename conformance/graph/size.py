"""Sizes that are given with each call of a kernel, and not when it is compiled."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Size:
    """A length or an offset from `least` to `greatest`, both included.

    It can stand in a tensor's shape or an op's attributes, and so can `2 * size + 1`.
    """

    name: str
    least: int
    greatest: int
    scale: int = 1
    offset: int = 0

    def __post_init__(self) -> None:
        if not self.name.isidentifier():
            raise ValueError(f"a size is passed by keyword, so {self.name!r} cannot name one")
        if not 0 <= self.least <= self.greatest:
            raise ValueError(f"the size {self.name} cannot be from {self.least} to {self.greatest}")

    def __add__(self, number: int) -> "Size":
        return replace(self, offset=self.offset + int(number))

    def __mul__(self, number: int) -> "Size":
        return replace(self, scale=self.scale * int(number), offset=self.offset * int(number))

    def __sub__(self, number: int) -> "Size":
        return self + -number

    def __rsub__(self, number: int) -> "Size":
        return self * -1 + number

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        scaled = self.name if self.scale == 1 else f"{self.scale} * {self.name}"
        return f"{scaled} + {self.offset}" if self.offset else scaled

    def at(self, value: Any) -> Any:
        """The result for this value of the variable: an integer, or a backend's own symbol."""
        scaled = value if self.scale == 1 else value * self.scale
        return scaled + self.offset if self.offset else scaled


def sizes_in(value: object) -> Iterator[Size]:
    """The sizes in an attribute."""
    if isinstance(value, Size):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            if type(item) is not int:  # a short cut, since nearly all are ints
                yield from sizes_in(item)


def with_sizes(value: Any, sizes: Mapping[str, Any]) -> Any:
    """An attribute with its sizes filled in. One that is not given takes its greatest value."""
    if isinstance(value, Size):
        return value.at(sizes.get(value.name, value.greatest))
    if isinstance(value, tuple | list):
        return tuple(with_sizes(item, sizes) for item in value)
    return value
