"""Covering arrays: a few rows in which the values of factors meet in pairs, or in threes.

Most faults that a list of special cases misses need two properties at once, such as a view and a
batch. Every combination of five factors is thousands of graphs, and every pair is a few dozen.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from ..graph.random import Random

T = TypeVar("T")
Row = dict[str, str]
Factors = Mapping[str, Sequence[str]]  # the first value of each factor is its usual one
Group = tuple[str, ...]  # factors whose values are to meet in every combination
_Missing = dict[Group, dict[tuple[str, ...], None]]

_TRIES = 6  # of random rows around a combination that the usual values do not suit


def in_groups_of(strength: int, names: Iterable[str]) -> list[Group]:
    names = list(names)
    return list(itertools.combinations(names, min(strength, len(names))))


def covering(
    factors: Factors, groups: Iterable[Group], build: Callable[[Row], T], seed: str
) -> Iterator[tuple[Row, T]]:
    """Rows that hold every possible combination of each group, and what `build` makes of each.

    `build` raises ValueError for a row that is impossible. A factor that is in no group takes
    random values. The same arguments give the same rows, but one more value may change them all.
    """
    random = Random(seed)
    missing: _Missing = {
        group: dict.fromkeys(itertools.product(*(factors[name] for name in group)))
        for group in groups
    }
    while group := max(missing, key=lambda each: len(missing[each]), default=()):
        if not missing[group]:
            return
        values = next(iter(missing[group]))
        del missing[group][values]
        with suppress(ValueError):
            fixed = dict(zip(group, values, strict=True))
            row, built = _row_around(fixed, factors, missing, build, random)
            for each, combinations in missing.items():
                combinations.pop(tuple(row[name] for name in each), None)
            yield row, built


def _row_around(
    fixed: Row, factors: Factors, missing: _Missing, build: Callable[[Row], T], random: Random
) -> tuple[Row, T]:
    """The row that has the fixed values and adds the most others, or the nearest possible one."""
    names = [name for name in factors if name not in fixed]
    best = dict(fixed)
    for name in (names[at] for at in random.permutation(len(names))):
        values = [factors[name][at] for at in random.permutation(len(factors[name]))]
        best[name] = max(values, key=lambda value: _gain(best | {name: value}, name, missing))
    best = {name: best[name] for name in factors}
    with suppress(ValueError):
        return best, build(best)

    row, built = _any_row(fixed, factors, build, random)
    for name in names:
        with suppress(ValueError):
            row, built = (changed := row | {name: best[name]}), build(changed)
    return row, built


def _gain(row: Row, name: str, missing: _Missing) -> int:
    return sum(
        tuple(row.get(each) for each in group) in combinations
        for group, combinations in missing.items()
        if name in group
    )


def _any_row(
    fixed: Row, factors: Factors, build: Callable[[Row], T], random: Random
) -> tuple[Row, T]:
    for attempt in range(1 + _TRIES):
        row = {name: random.pick(each) if attempt else each[0] for name, each in factors.items()}
        with suppress(ValueError):
            return row | fixed, build(row | fixed)
    raise ValueError(f"no row has {fixed}")
