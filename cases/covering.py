"""Covering arrays: a few rows in which every two factors meet with every two of their values.

Most faults that a list of special cases misses need two properties at once, such as a view and a
batch. Every combination of five factors is thousands of graphs, and every pair is a few dozen.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Row = dict[str, Any]
Factors = Mapping[str, Sequence[Any]]


def pairwise(factors: Factors, allowed: Callable[[Row], bool] | None = None) -> list[Row]:
    """Rows, each with one value of every factor, that hold every pair that any allowed row holds.

    `allowed` is asked about every whole row, so keep the product of the factors' lengths below
    about 20,000. The same arguments always give the same rows, but one more value may change them
    all. So make a case's id from the values in its row, and never from the row's position.
    """

    def named(places: Sequence[int]) -> Row:
        return {name: factors[name][at] for name, at in zip(factors, places, strict=True)}

    lengths = [len(values) for values in factors.values()]
    candidates = [
        places
        for places in itertools.product(*map(range, lengths))
        if allowed is None or allowed(named(places))
    ]
    if len(factors) < 3 or not candidates:
        return [named(places) for places in candidates]

    # Number the values of all factors together, and then the pairs of those numbers.
    values = (np.array(candidates) + np.cumsum([0, *lengths[:-1]])).T
    count = sum(lengths)
    pairs = np.array([a * count + b for a, b in itertools.combinations(values, 2)])
    missing = np.zeros(count * count, np.int16)
    missing[pairs] = 1
    chosen = []
    while missing.any():
        best = int(missing[pairs].sum(axis=0).argmax())  # the first row that adds the most pairs
        missing[pairs[:, best]] = 0
        chosen.append(best)
    return [named(candidates[index]) for index in sorted(chosen)]
