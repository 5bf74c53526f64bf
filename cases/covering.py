"""Covering arrays: a few rows in which every two factors meet with every two of their values.

Most faults that a list of special cases misses need two properties at once, such as a view and a
batch. Every combination of five factors is thousands of graphs, and every pair is a few dozen.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance import Level

Row = dict[str, Any]
Factors = Mapping[str, Sequence[Any]]
Allowed = Callable[[Row], bool]


def pairwise(factors: Factors, allowed: Allowed | None = None) -> list[Row]:
    """Rows, each with one value of every factor, that hold every pair that any allowed row holds.

    `allowed` is asked about every whole row, so keep the product of the factors' lengths below
    about 20,000. The same arguments always give the same rows, but one more value may change them
    all. So make a case's id from the values in its row, and never from the row's position.
    """
    rows, lengths = list(_every_row(factors)), [len(values) for values in factors.values()]
    usable = np.flatnonzero([allowed is None or allowed(row) for row in rows])
    if len(factors) < 3 or not usable.size:
        return [rows[index] for index in usable]

    # One line for each two factors, which numbers the pair of values that each row has there.
    places = np.array(np.unravel_index(usable, lengths), np.int32)
    pairs = np.array([a * max(lengths) + b for a, b in itertools.combinations(places, 2)])
    missing = np.ones(pairs.shape, bool)
    gains = missing.sum(axis=0, dtype=np.int16)
    chosen = []
    while gains[best := int(gains.argmax())]:  # the first row that adds the most pairs
        chosen.append(usable[best])
        for line in np.flatnonzero(missing[:, best]):
            met = pairs[line] == pairs[line, best]
            missing[line] ^= met
            gains -= met
    return [rows[index] for index in sorted(chosen)]


def _every_row(factors: Factors) -> Iterator[Row]:
    return (dict(zip(factors, row, strict=True)) for row in itertools.product(*factors.values()))


@dataclass(frozen=True)
class Grid:
    """Factors whose values are names, and how their combinations are shared between the levels.

    `full` has every pair. `standard` has every pair of the factors as each mapping in `usual`
    narrows them, and each value that this leaves out once, beside the first values that suit it.
    """

    factors: Mapping[str, Sequence[str]]
    usual: Sequence[Mapping[str, Sequence[str]]] = ({},)
    allowed: Allowed = lambda row: True

    def rows(self) -> Iterator[tuple[Row, Level]]:
        standard = [row for few in self.usual for row in self._pairs_of(few)]
        for name, values in self.factors.items():
            for value in values:
                if all(row[name] != value for row in standard):
                    having = _every_row({**self.factors, name: [value]})
                    standard.append(next(filter(self.allowed, having)))
        levels: dict[tuple[str, ...], Level] = {tuple(row.values()): "standard" for row in standard}
        for row in self._pairs_of({}):
            levels.setdefault(tuple(row.values()), "full")
        for values, level in levels.items():
            yield dict(zip(self.factors, values, strict=True)), level

    def _pairs_of(self, narrowed: Factors) -> list[Row]:
        return pairwise({**self.factors, **narrowed}, self.allowed)
