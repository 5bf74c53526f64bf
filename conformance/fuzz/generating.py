"""From a seed and an index to a case.

Each graph has a theme. A deep one draws on only a few ops, so that the same ones meet again and
again, as a rewrite needs. A wide one holds many pairs of ops side by side.
Every third graph begins with the next pair of ops, in a seeded order.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..graph.dtypes import INTEGERS, Shape
from ..graph.protocol import Capabilities
from ..graph.random import Random
from ..ops import Op
from .growing import Growth
from .programs import program
from .trial import Trial
from .values import Data
from .vocabulary import Vocabulary


class _Theme(NamedTuple):
    kinds: str  # an op is drawn of each
    integers: bool = False
    constant_odds: int = 2
    wide: bool = False  # many short branches, in which no later op can hide a wrong value


_ARITHMETIC = "arithmetic " * 4 + "comparison"
_THEMES = [
    *[_Theme(_ARITHMETIC, integers=True, constant_odds=5, wide=True)] * 4,
    _Theme("reduction arithmetic", constant_odds=5, wide=True),
    _Theme("reduction layout layout", wide=True),
    _Theme(f"{_ARITHMETIC} piecewise cast", integers=True, constant_odds=4),
    _Theme("arithmetic arithmetic piecewise comparison selection cast", constant_odds=3),
    _Theme("reduction reduction arithmetic arithmetic piecewise layout", constant_odds=3),
    _Theme("reduction reduction layout layout layout arithmetic selection"),
    _Theme("layout layout layout layout layout arithmetic"),
    _Theme("contraction layout layout arithmetic reduction cast"),
    _Theme("other other function layout arithmetic reduction"),
]
_DATA_ODDS: dict[Data, int] = {"exact": 12, "ordinary": 2, "edges": 1}
_DATA = [data for data, odds in _DATA_ODDS.items() for _ in range(odds)]
_LENGTHS = (2, 3, 4, 4, 5, 6, 6, 8, 8, 10, 12, 16, 26)
_SIDES = (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16, 17, 31, 32, 33)
_LONG_SIDES = (64, 127, 255, 256, 257, 513, 1_024, 2_053)
_FLAT = (127,)  # enough values for every remainder, in a kernel that is quick to compile
_COMMON_DTYPES = ("float32", "float32", "float32", "int32", "int32", "int32")
_ATTEMPTS = 40
_BRANCHES = 4


class Generator:
    """The same claims, seed and index give the same case, whatever was generated before."""

    def __init__(self, claims: Capabilities, seed: int) -> None:
        self._vocabulary, self._seed = Vocabulary(claims), seed
        self._pairs = Random(f"pairs {seed}").permutation(len(self._vocabulary.ops) ** 2)

    def trial(self, index: int) -> Trial | None:
        """None if the claims are too few to make a graph of two ops."""
        random = Random(f"fuzz {self._seed} {index}")
        with np.errstate(all="ignore"):
            for attempt in range(_ATTEMPTS if self._vocabulary.ops else 0):
                pair = self._pair(index // 3) if index % 3 == 2 and attempt < 2 else []
                data = random.pick(_DATA)
                with suppress(ValueError):
                    growth = self._grown(pair, data, random)
                    name = f"seed{self._seed}-{index}"
                    return program(growth, self._vocabulary.features, name, random)
        return None

    def _pair(self, number: int) -> list[Op]:
        ops = self._vocabulary.ops
        return [ops[at] for at in divmod(int(self._pairs[number % len(self._pairs)]), len(ops))]

    def _grown(self, pair: Sequence[Op], data: Data, random: Random) -> Growth:
        """Raises ValueError if nothing came of it."""
        theme, growth = random.pick(_THEMES), Growth(self._vocabulary, data, random)
        dtype = self._dtype(theme, pair, random)
        growth.constant_odds = theme.constant_odds
        is_flat = theme.integers and not pair and random.pick([False, True, True])
        growth.start(_FLAT if is_flat else _shape(dtype, random), dtype)
        for record in pair:
            if not any(growth.apply(record, growth.nodes[-1]) for _ in range(2)):
                raise ValueError("the pair does not suit this input")

        (self._widen if theme.wide else self._deepen)(growth, theme.kinds.split(), random)
        if max(map(growth.count, growth.nodes)) < 2:
            raise ValueError("no op suited")
        return growth

    def _deepen(self, growth: Growth, kinds: Sequence[str], random: Random) -> None:
        palette = [self._op(kind, growth.nodes[0].dtype, random) for kind in kinds]
        length, last = random.pick(_LENGTHS), palette[0]
        for _ in range(3 * length):
            if growth.count(*growth.nodes) >= length:
                break
            x = growth.nodes[-1]
            if not random.pick(range(2 if x.dtype == "bool" or x.size == 1 else 5)):
                x = random.pick(growth.nodes)
            options = [record for record in (*palette, last) if x.dtype in record.dtypes]
            if x.dtype == "bool" or not options:  # or the graph would stay among the bools
                options += [self._op(kind, x.dtype, random) for kind in ("selection", "cast") * 2]
            if growth.apply(record := random.pick(options), x):
                last = record

    def _widen(self, growth: Growth, kinds: Sequence[str], random: Random) -> None:
        """A few ops on the first node, and a few on each of those. An op often follows itself."""
        root = growth.nodes[-1]
        for _ in range(_BRANCHES):
            first = self._op(random.pick(kinds), root.dtype, random)
            if growth.count(*growth.nodes) < _LENGTHS[-1] - _BRANCHES and growth.apply(first, root):
                x = growth.nodes[-1]
                others = [self._op(random.pick(kinds), x.dtype, random) for _ in range(_BRANCHES)]
                for second in (first, *others) if x.dtype != "bool" else ():
                    growth.apply(second, x)

    def _dtype(self, theme: _Theme, pair: Sequence[Op], random: Random) -> str:
        claimed = self._vocabulary.dtypes
        dtypes = [dtype for dtype in (*_COMMON_DTYPES, *claimed) if dtype in claimed]
        for record in pair:
            dtypes = [dtype for dtype in dtypes if dtype in record.dtypes] or dtypes
        if theme.integers:
            dtypes = [dtype for dtype in dtypes if dtype in INTEGERS] or dtypes
        return random.pick(dtypes)

    def _op(self, kind: str, dtype: str, random: Random) -> Op:
        suited = [each for each in self._vocabulary.kinds.get(kind, ()) if dtype in each.dtypes]
        return random.pick(suited or self._vocabulary.ops)


def _shape(dtype: str, random: Random) -> Shape:
    """Small, and often with an awkward side."""
    sides = [random.pick(_SIDES) for _ in range(random.pick([1, 2, 2, 2, 3, 3, 4]))]
    most = 48 if dtype == "float64" else 600
    if dtype != "float64" and not random.pick(range(10)):
        sides[random.pick(range(len(sides)))], most = random.pick(_LONG_SIDES), 5_000
    while math.prod(sides) > most:
        shortened = random.pick(range(len(sides)))
        sides[shortened] = -(-sides[shortened] // 2) if sides[shortened] < 64 else sides[shortened]
    return tuple(sides) if math.prod(sides) > 3 else (*sides[:-1], 40)
