"""The function `check` itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..oracle.profiles import ProfileSource, find_profile
from ..support.text import counted
from . import message
from .calling import Caller, Outcome
from .dimensions import Allowed, check_names
from .reference import Reference, Trial
from .shrinking import Shrinker
from .tracing import Untraceable
from .trials import Trials

_PROFILE = "fast-idioms"
_LEAST_TRIALS = 12  # that are made however small the budget


@dataclass
class Summary:
    """What a check that passed has covered."""

    trials: int = 0
    judged: int = 0  # trials in which every result was held to a bound that says something
    values: Counter[str] = field(default_factory=Counter)  # how many of each result were compared
    lengths: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    not_judged: Counter[str] = field(default_factory=Counter)  # trials, by the reason

    def add(self, trial: Trial, outcome: Outcome) -> None:
        self.trials += 1
        self.values.update(outcome.compared)
        if outcome.reason:
            self.not_judged[outcome.reason] += 1
            return
        self.judged += 1
        for name, shape in trial.shapes.items():
            for axis, length in enumerate(shape):
                self.lengths[f"{name}.shape[{axis}]"].add(length)

    def __str__(self) -> str:
        lines = [f"{self.judged} of {counted(self.trials, 'trial')} judged, and all right"]
        lines += (f"  {axis}: {', '.join(map(str, sorted(n)))}" for axis, n in self.lengths.items())
        lines += (f"  {n} not judged: {reason}" for reason, n in self.not_judged.most_common())
        return "\n".join(lines)


def check(
    function: Callable[..., Any],
    reference: Callable[..., Any],
    *examples: Any,
    profile: ProfileSource = _PROFILE,
    lengths: Mapping[str, Allowed] | None = None,
    limits: Mapping[str, tuple[float, float]] | None = None,
    contiguous: bool | Collection[str] = False,
    fixed: Collection[str] = (),
    seconds: float = 5,
    seed: int = 0,
    only: Mapping[str, Any] | None = None,
) -> Summary:
    """Raise AssertionError unless `function` computes what `reference` does, on many arguments.

    The examples are the arguments of one call. They give the dtypes, devices and ranks, and the
    lengths, strides and values are varied. Tensors are named as the reference's parameters are.

    Args:
        profile: How much the arithmetic is held to: a name, a file or a `Profile`.
        lengths: What the function supports, as in `{"q.shape[-1]": [64, 128]}`. Each is a length,
            a collection of them or a predicate.
        limits: The least and greatest values of a tensor, as in `{"p": (0, 1)}`.
        contiguous: The tensors that must be laid out as their examples are, or True for all.
        fixed: The tensors that keep their examples' shapes and values.
        seconds: The CPU time to spend, of which the function's own counts for a tenth.
        seed: Another seed gives other trials.
        only: Makes just one trial, as a failure's message gives it.
    """
    __tracebackhide__ = True
    fixed = [fixed] if isinstance(fixed, str) else fixed
    traced = Reference(reference, examples, lengths or {}, limits or {}, fixed)
    if isinstance(contiguous, bool):
        contiguous = list(traced.operands) if contiguous else []
    contiguous = [contiguous] if isinstance(contiguous, str) else contiguous
    check_names("contiguous", contiguous, traced.shapes)
    check_names("only", only or (), traced.shapes)
    results = _results_of(traced)
    # A reference gives NaN where it has no answer, as in a row that is wholly masked.
    held_to = find_profile(profile)
    held_to = replace(held_to, name=f"{held_to} without NaN", nan="optional")
    caller, summary = Caller(function, traced, held_to), Summary()
    deadline = caller.clock() + seconds
    trials = None if only else Trials(traced, contiguous, seconds, seed)
    names = [message.name_of(function, "kernel"), message.name_of(reference, "reference")]
    options = {"profile": profile != _PROFILE and profile, "limits": limits, "fixed": fixed}

    last_right = None
    for trial in trials or [message.from_literal(only or {}, traced.shapes, seed)]:
        outcome = caller.run(trial)
        if failure := outcome.failure:
            conditions: list[str] = []
            # After an illegal access every call on a GPU fails, which would mislead the search.
            is_broken = failure.error and last_right and caller.run(last_right).failure
            if trials and not is_broken:
                shrinker = Shrinker(caller, traced, trials, failure, seconds)
                conditions, failure = shrinker.shrink(), shrinker.best
            text = message.describe(failure, conditions, [*names, *traced.arguments], options)
            raise AssertionError(text) from failure.error
        summary.add(trial, outcome)
        last_right = trial if outcome.compared else last_right
        if summary.trials >= _LEAST_TRIALS and caller.clock() > deadline:
            break
    for name in results:
        if not summary.values[name]:
            reason = next(iter(summary.not_judged), "it has no elements")
            raise AssertionError(f"nothing was checked of {name}: {reason}")
    return summary


def _results_of(reference: Reference) -> Iterable[str]:
    """Traces the examples, so that what is wrong with the reference is said first, and plainly."""
    try:
        trace = reference.trace({name: x.example for name, x in reference.operands.items()})
    except Untraceable as error:
        raise TypeError(f"the reference cannot be traced: it uses {error}") from error
    if not trace.results:
        raise TypeError("the reference returns nothing, and writes none of its arguments")
    return trace.results.keys()
