"""Habits that many backends have, and finding which of them explain some wrong values."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..graph.dtypes import Array
from ..oracle.findings import Finding, Mismatches
from .entry import Deviation, Rule
from .excusing import account, rules_for
from .loading import Table, rule_of
from .scenario import MOST_TRIES, judgements, work_of_a_pass
from .selector import Scope

# Each habit gets as many passes of the oracle as this much work allows, and at least one.
_WORK = 2_000_000  # elements, summed over the nodes and the passes


class Habit(NamedTuple):
    """A cause's heading, and the keys of its entry."""

    title: str
    selector: Table
    effect: dict[str, str]


def _behaviour(title: str, name: str, **selector: str | list[str]) -> Habit:
    return Habit(title, selector, {"behaviour": name})


def _computes_in(dtypes: str, other: str) -> Habit:
    title = f"{dtypes.lstrip('*')} is computed in {other}"
    return Habit(title, {"dtypes": dtypes}, {"computes_in": other})


_INT32_IN_FLOAT32 = _computes_in("*int32", "float32")

# Where two explain the same values the first is named, so the narrower come first.
HABITS = [
    _computes_in("float64", "float32"),
    *(
        _behaviour(f"{dtype} subnormals are flushed to zero", "flushes-subnormals", dtypes=dtype)
        for dtype in ("float16", "bfloat16", "float32", "float64")
    ),
    _behaviour("maxima and minima skip NaN", "skips-nan", ops=["*max*", "*min*"], dtypes="*float*"),
    _behaviour("casts to 16-bit floats do not round", "does-not-round", result_dtypes="*float16"),
    Habit(
        "casts round twice, by way of float32",
        {"ops": "cast", "result_dtypes": ["*float16", "float8*"]},
        {"becomes": "float32(x)"},
    ),
    Habit("x / y is x * (1 / y)", {"ops": "divide"}, {"becomes": "x * reciprocal(y)"}),
    _behaviour(
        "8- and 16-bit arithmetic does not wrap", "does-not-wrap", result_dtypes="*int{8,16}"
    ),
    _behaviour(
        "8- and 16-bit integers do not wrap, even in a cast",
        "does-not-wrap",
        ops="*",
        result_dtypes="*int{8,16}",
    ),
    _behaviour("32-bit arithmetic does not wrap", "does-not-wrap", result_dtypes="*int32"),
    *(
        _behaviour(f"{bits}-bit arithmetic saturates", "saturates", result_dtypes=f"*int{bits}")
        for bits in (8, 16, 32)
    ),
    _computes_in("*int64", "int32"),
    _computes_in("*int64", "float64"),
    _computes_in("*int64", "float32"),
    _computes_in("uint32", "int32"),
    _INT32_IN_FLOAT32,
]


@functools.cache
def _rules() -> dict[Rule, Habit]:
    return {rule_of(habit.selector | habit.effect): habit for habit in HABITS}


def find_habits(
    finding: Finding, case_id: str, entries: Sequence[Deviation]
) -> tuple[list[str], Array]:
    """The titles of the habits that explain what the entries do not, and what is still left."""
    if not (wrong := finding.mismatches):
        return [], np.zeros(0, bool)
    left, scope = account(finding, case_id, entries).left, Scope.of(wrong)
    assert left is not None
    known = [rule for rule in rules_for(finding, case_id, entries) if rule.is_about_ops]
    tries = min(max(_WORK // work_of_a_pass(wrong), 1), MOST_TRIES)

    found: list[Rule] = []
    suspects = [rule for rule in _rules() if rule.selector.has_op_in(scope)]
    for group in _groups([rule for rule in suspects if _is_plausible(rule, wrong)]):
        if left.any():
            explained = _whole_symptoms(wrong, left, _explained(wrong, left, group, known, tries))
            found += group if explained.any() else ()
            left = left & ~explained
    return [_rules()[rule].title for rule in dict.fromkeys(found)], left


def _groups(suspects: Sequence[Rule]) -> Iterator[list[Rule]]:
    """Each habit alone. Then each that leads to int32, with the habit that int32 often has."""
    yield from ([rule] for rule in suspects)
    (second,) = (rule for rule, habit in _rules().items() if habit == _INT32_IN_FLOAT32)
    yield from ([rule, second] for rule in suspects if rule.effect.computes_in == "int32")


def _is_plausible(suspect: Rule, wrong: Mismatches) -> bool:
    """Any small error is within float32's bounds, so a float64 result must be a float32 too."""
    if suspect.selector.dtypes != ("float64",) or not suspect.effect.computes_in:
        return True
    got = wrong.comparison.got
    with np.errstate(over="ignore"):
        return wrong.node.dtype != "float64" or np.array_equal(got, got.astype("float32"), True)


def _explained(
    wrong: Mismatches, left: Array, suspects: Sequence[Rule], known: Iterable[Rule], tries: int
) -> Array:
    """The elements that are right if the suspects hold. None is, unless one is really checked."""
    right, checked = np.zeros_like(left), False
    for judgement in judgements(wrong, left, [*suspects, *known], most=tries):
        if not set(suspects).isdisjoint(judgement.rules):
            right |= judgement.right
            checked |= bool((judgement.right & ~judgement.unchecked).any())
        if checked and right[left].all():
            break
    return right & checked


def _whole_symptoms(wrong: Mismatches, left: Array, explained: Array) -> Array:
    """A habit may get a few right by chance, so it must explain all that are wrong in one way."""
    return explained & np.isin(wrong.symptom, wrong.symptom[left & ~explained], invert=True)
