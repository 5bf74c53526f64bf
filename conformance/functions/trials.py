"""Which trials to make. They come in order of worth, since a time budget ends the list."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ..generator.covering import covering, in_groups_of
from ..graph.random import Random
from .dimensions import Dimension, Shapes
from .operands import AS_GIVEN, CLASSES
from .reference import Reference, Trial
from .tensors import LAYOUTS, positions_in

# In the units of `Trace.work`: the most for one trial, for each second of the budget. Only the
# length that a trial is about may take that much, and the others are kept to `_QUICK`.
_WORK_PER_SECOND = 150_000
_QUICK = 30_000
_SHORT, _WITH_A_TAIL = 7, 99  # lengths for trials that are about something else
# For the rounds of lengths. In the second, no term cancels another, and a stray zero is a maximum.
_ROUNDS = ("ordinary", "far below zero", "small positive integers", "mixed with outliers")


class Trials:
    def __init__(
        self, reference: Reference, contiguous: Collection[str], seconds: float, seed: int
    ) -> None:
        self._reference, self._seed = reference, seed
        self._random = Random(f"trials {seed}")
        self._floats = [name for name, x in reference.operands.items() if x.is_float]
        self._layouts = {
            name: ["dense", *self._layouts_of(name)] if name not in contiguous else ["dense"]
            for name in reference.operands
        }
        self._least, self._short = self._near(1), self._near(_SHORT)
        # Lengths that cannot change may need more than the usual limit.
        self._least_work = reference.work(self._least) or 0
        self._most_work = max(_WORK_PER_SECOND * max(seconds, 1), 8 * self._least_work)

    def __iter__(self) -> Iterator[Trial]:
        reference = self._reference
        # These need only one oracle between them. Each operand has each of its layouts.
        for turn in range(1, max(2, *map(len, self._layouts.values()))):
            layouts = {name: each[turn % len(each)] for name, each in self._layouts.items()}
            yield Trial(self._short, layouts=layouts, seed=self._seed)
        if self.fits(reference.shapes):
            yield Trial(reference.shapes, dict.fromkeys(reference.operands, AS_GIVEN))
        lengths = self._of_lengths()
        turns = itertools.zip_longest(self._of_values(), lengths, lengths)
        for number, trial in enumerate(filter(None, itertools.chain.from_iterable(turns)), 1):
            layouts = {name: self._random.pick(each) for name, each in self._layouts.items()}
            yield replace(trial, layouts=layouts, seed=1_000 * self._seed + number)

    def fits(self, shapes: Shapes, most_work: float | None = None) -> bool:
        """Whether the reference takes the shapes, and the oracle would be quick enough on them."""
        reference, most_work = self._reference, most_work or self._most_work
        # This estimate spares us from running the reference on shapes that are far too large.
        growth = math.prod(
            (each.length_in(shapes) / each.length_in(self._least)) ** each.power
            for each in reference.dimensions
        )
        if growth * max(map(math.prod, self._least.values())) > 64 * most_work:
            return False
        return reference.takes(shapes) and (reference.work(shapes) or 0) <= most_work

    def _of_lengths(self) -> Iterator[Trial]:
        """Each length of each dimension, with random short lengths for the others."""
        dimensions = self._reference.dimensions
        columns = [[(each, length) for length in each.lengths()] for each in dimensions]
        for kind in _ROUNDS:
            for pair in itertools.chain.from_iterable(itertools.zip_longest(*columns)):
                if shapes := pair and self._around(*pair):
                    yield Trial(shapes, dict.fromkeys(self._floats, kind))

    def _around(self, focus: Dimension, length: int) -> Shapes | None:
        """Shapes that give one dimension this length, and the others as much as is cheap."""
        others = [each for each in self._reference.dimensions if each is not focus]
        alone = focus.resized(self._least, length)
        # Another dimension may have to grow with it, as heads do with key heads.
        pairs = [(each, n) for n in (length, 2 * length) for each in others if each.allows(n)]
        options = [alone, *(each.resized(alone, n) for each, n in pairs)]
        if not (shapes := next(filter(self.fits, options), None)):
            return None
        most_work = min(self._most_work, _QUICK + 2 * (self._reference.work(shapes) or 0))
        for each in (others[n] for n in self._random.permutation(len(others))):
            short = [n for n in each.lengths() if n <= max(_WITH_A_TAIL, each.example)]
            for n in (self._random.pick(short), each.length_in(self._short), 2):
                if each.allows(n) and self.fits(wider := each.resized(shapes, n), most_work):
                    shapes = wider
                    break
        return shapes

    def _of_values(self) -> Iterator[Trial]:
        """Each input class for all operands, then the classes in pairs."""
        special = [name for name in CLASSES if name not in ("ordinary", "ones")]
        rows: list[Mapping[str, str]] = [dict.fromkeys(self._floats, kind) for kind in special]
        if len(self._floats) > 1:
            factors = dict.fromkeys(self._floats, ("ordinary", *special))
            pairs = covering(factors, in_groups_of(2, factors), dict, str(self._seed))
            rows += (row for row, _ in pairs)
        dimensions = self._reference.dimensions
        longer = [
            each.resized(self._short, each.at_least(_WITH_A_TAIL) or each.example)
            for each in dimensions
        ]
        most_work = min(self._most_work, 4 * _QUICK + 2 * self._least_work)
        options = [shapes for shapes in longer if self.fits(shapes, most_work)] or [self._short]
        return (Trial(self._random.pick(options), row) for row in rows)

    def _layouts_of(self, name: str) -> list[str]:
        """Those that differ from each other at the operand's rank."""
        operand, found = self._reference.operands[name], dict[bytes, str]()
        shape = tuple(range(2, 2 + operand.example.ndim))
        for layout in LAYOUTS if operand.tensors.has_strides and operand.example.size else ():
            try:
                found.setdefault(positions_in(layout, shape, operand.order).tobytes(), layout)
            except ValueError:
                continue
        return list(found.values())

    def _near(self, length: int) -> Shapes:
        """The examples' shapes, with each dimension shortened toward a length if it can be."""
        shapes: Shapes = self._reference.shapes
        for each in [*self._reference.dimensions] * 2:  # one may be held up by another
            shorter = sorted(n for n in each.lengths() if length <= n < each.length_in(shapes))
            options = (each.resized(shapes, n) for n in shorter)
            shapes = next(filter(self._reference.takes, options), shapes)
        return shapes
