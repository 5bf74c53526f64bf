"""Choosing among the equivalent ways to write an op, so that the ways users write are all tested.

A choice depends on the node and its neighbours, and never on lengths. It is therefore the same in
every process, and it survives when `conformance repro` shrinks the graph around the node.

`CONFORMANCE_SPELLING=plain` always takes the first way. Any other value is a seed for the choices.
"""

import os
from collections.abc import Sequence
from typing import Any, TypeVar

from conformance import Node, Random

T = TypeVar("T")


def pick(key: str, options: Sequence[T]) -> T:
    """One of the options, of which the first is the plain one."""
    seed = os.environ.get("CONFORMANCE_SPELLING", "")
    return options[0] if seed == "plain" else Random(f"{seed} {key}").pick(options)


class Speller:
    """Makes the choices for one kernel, and lists those that are not plain in `notes`."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def choose(self, node: Node, *ways: str) -> str:
        """One of the ways, each named by a phrase such as "as an operator", or "" for plainly."""
        operands = [(arg.op, arg.dtype, len(arg.shape)) for arg in node.args]
        way = pick(f"{node.op} {node.dtype} {operands} {ways}", ["", *ways])
        if way and (note := f"{node.op} is written {way}") not in self.notes:
            self.notes.append(note)
        return way

    def axes(self, node: Node) -> dict[str, Any]:
        """The node's `axis` or `axes` counted from the end, if that is chosen. Else nothing."""
        name = "axes" if "axes" in node.attrs else "axis"
        axis = node.attrs.get(name)
        if axis in (None, ()) or node.feature or not self.choose(node, "with negative axes"):
            return {}
        rank = len(node.shape if node.op == "stack" else node.args[0].shape)
        return {name: tuple(n - rank for n in axis) if isinstance(axis, tuple) else axis - rank}
