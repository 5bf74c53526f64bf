"""From a failure to the smallest trial that shows it, and to what is special about that trial.

The shrinker of `conformance repro` rewrites the graph, which a user's kernel could not follow.
Here only the factors of a trial change: its lengths, its layouts and its input classes.
"""

import bisect
from collections.abc import Iterator
from dataclasses import replace

from .calling import Caller, Failure, Outcome
from .dimensions import Dimension
from .operands import AS_GIVEN
from .reference import Reference, Trial
from .tensors import LAYOUTS
from .trials import Trials

_PLAINEST = ("ones", "small positive integers", "small integers")
_LEAST_SECONDS = 10
_SEEDS = 3
_BLOCKS = (256, 128, 64, 32, 16, 8, 4, 2)


class Shrinker:
    """`best` always shows the failure, so the search can stop when its time is up."""

    def __init__(
        self, caller: Caller, reference: Reference, trials: Trials, first: Failure, seconds: float
    ) -> None:
        self.best = first
        self._caller, self._reference, self._trials = caller, reference, trials
        self._floats = [name for name, x in reference.operands.items() if x.is_float]
        self._deadline = caller.clock() + max(seconds, _LEAST_SECONDS)

    def shrink(self) -> list[str]:
        """Returns the conditions that the failure needs, such as "x.shape[1] is 1"."""
        conditions: list[str] = []
        try:
            for name in self.best.trial.layouts:
                layouts = {k: v for k, v in self.best.trial.layouts.items() if k != name}
                self._accept(replace(self.best.trial, layouts=layouts))
            before = None
            while before != (before := self.best.trial.shapes):
                for dimension in self._reference.dimensions:
                    self._shorten(dimension)
            conditions += self._layout_conditions()
            conditions += self._value_conditions()
            for dimension in self._reference.dimensions:
                conditions += self._length_conditions(dimension)
            self._simplify_values()
        except TimeoutError:
            pass
        return conditions

    def _run(self, trial: Trial) -> Outcome:
        """A failure of another kind than the first counts as not judged."""
        if self._caller.clock() > self._deadline:
            raise TimeoutError
        if trial.shapes != self.best.trial.shapes and not self._trials.fits(trial.shapes):
            return Outcome(reason="too large, or refused")
        outcome = self._caller.run(trial)
        is_other = outcome.failure and outcome.failure.check != self.best.check
        return Outcome(reason="another failure") if is_other else outcome

    def _run_on_several_seeds(self, trial: Trial) -> Outcome:
        """The first failure, or else a pass. One draw of values may miss a bug by chance."""
        outcome = Outcome()
        for seed in range(trial.seed, trial.seed + _SEEDS):
            if (outcome := self._run(replace(trial, seed=seed))).failure or outcome.reason:
                break
        return outcome

    def _accept(self, trial: Trial) -> bool:
        failure = self._run_on_several_seeds(trial).failure
        self.best = failure or self.best
        return failure is not None

    def _with_length(self, dimension: Dimension, length: int) -> Trial:
        return replace(self.best.trial, shapes=dimension.resized(self.best.trial.shapes, length))

    def _shorten(self, dimension: Dimension) -> None:
        """Tries the usual lengths from the shortest, and bisects below the first that fails."""
        length, passed = dimension.length_in(self.best.trial.shapes), 0
        for shorter in sorted(n for n in dimension.lengths() if n < length):
            if self._accept(self._with_length(dimension, shorter)):
                length = shorter
                break
            passed = shorter
        between = [
            n for n in range(0, length, dimension.step) if n > passed and dimension.allows(n)
        ]
        bisect.bisect(between, False, key=lambda n: self._accept(self._with_length(dimension, n)))

    def _layout_conditions(self) -> Iterator[str]:
        layouts = {k: v for k, v in self.best.trial.layouts.items() if v != "dense"}
        yield from (f"{name} {LAYOUTS[layout]}" for name, layout in layouts.items())
        if self.best.is_second_call and not layouts:
            yield "the kernel was called with the same values before"

    def _accept_values(self, name: str, kind: str) -> bool:
        values = self.best.trial.values
        is_so = values.get(name, "ordinary") == kind
        return is_so or self._accept(replace(self.best.trial, values={**values, name: kind}))

    def _value_conditions(self) -> Iterator[str]:
        for name in self._floats:
            kind = self.best.trial.values.get(name)
            if not self._accept_values(name, "ordinary") and kind != AS_GIVEN:
                yield f"the values of {name} are {kind}"

    def _simplify_values(self) -> None:
        for name in self._floats:
            if self.best.trial.values.get(name, "ordinary") == "ordinary":
                any(self._accept_values(name, kind) for kind in _PLAINEST)

    def _length_conditions(self, dimension: Dimension) -> Iterator[str]:
        length = dimension.length_in(self.best.trial.shapes)

        def fails(length: int) -> bool | None:
            """None if that could not be judged."""
            if not dimension.allows(length):
                return None
            outcome = self._run_on_several_seeds(self._with_length(dimension, length))
            return None if outcome.reason else bool(outcome.failure)

        block = None
        for size in _BLOCKS:
            multiple = length + -length % size
            if multiple == length or (verdict := fails(multiple)):
                break
            block = size if verdict is False else block
        multiple = length + -length % (block or 1)
        if block and fails(multiple + dimension.step) and not fails(multiple + block):
            yield f"{dimension} is not a multiple of {block}"
        elif block == 2 and length <= 3:
            yield f"{dimension} is {length}"
            return
        if length > max(2, dimension.step) and fails(length - dimension.step) is False:
            yield f"{dimension} is {length:,} or more"
