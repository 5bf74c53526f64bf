"""Habits that many backends have, and finding which of them explain some wrong values."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from ..graph.dtypes import FLOATS, Array
from ..oracle.findings import Finding, Mismatches
from .entry import Deviation, Rule
from .excusing import account, rules_for
from .loading import Table, rule_of
from .scenario import MOST_TRIES, judgements, work_of_a_pass
from .selector import Scope

# Each habit gets as many passes of the oracle as this much work allows, and at least one.
_WORK = 2_000_000  # elements, summed over the nodes and the passes


def _behaviour(name: str, **selector: str | list[str]) -> Table:
    return {"behaviour": name, **selector}


# From a cause's heading to the keys of its entry. Where two explain the same values the first is
# named, so the narrower come first.
HABITS: dict[str, Table] = {
    "float64 is computed in float32": {"computes_in": "float32", "dtypes": "float64"},
    **{
        f"{dtype} subnormals are flushed to zero": _behaviour("flushes-subnormals", dtypes=dtype)
        for dtype in FLOATS
    },
    "maxima and minima skip NaN": _behaviour("skips-nan", ops=["*max*", "*min*"], dtypes="*float*"),
    "casts to 16-bit floats do not round": _behaviour("does-not-round", result_dtypes="*float16"),
    "casts round twice, by way of float32": {
        "becomes": "float32(x)",
        "ops": "cast",
        "result_dtypes": ["*float16", "float8*"],
    },
    "x / y is x * (1 / y)": {"becomes": "x * reciprocal(y)", "ops": "divide"},
    "8- and 16-bit arithmetic does not wrap": _behaviour(
        "does-not-wrap", result_dtypes="*int{8,16}"
    ),
    "8- and 16-bit integers do not wrap, even in a cast": _behaviour(
        "does-not-wrap", ops="*", result_dtypes="*int{8,16}"
    ),
    "32-bit arithmetic does not wrap": _behaviour("does-not-wrap", result_dtypes="*int32"),
    "8-bit arithmetic saturates": _behaviour("saturates", result_dtypes="*int8"),
    "16-bit arithmetic saturates": _behaviour("saturates", result_dtypes="*int16"),
    "32-bit arithmetic saturates": _behaviour("saturates", result_dtypes="*int32"),
    "int64 is computed in int32": {"computes_in": "int32", "dtypes": "*int64"},
    "int64 is computed in float64": {"computes_in": "float64", "dtypes": "*int64"},
    "int64 is computed in float32": {"computes_in": "float32", "dtypes": "*int64"},
    "uint32 is computed in int32": {"computes_in": "int32", "dtypes": "uint32"},
    "int32 is computed in float32": {"computes_in": "float32", "dtypes": "*int32"},
}


@functools.cache
def _rules() -> dict[str, Rule]:
    return {title: rule_of(keys) for title, keys in HABITS.items()}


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

    found: list[str] = []
    suspects = [
        title
        for title, rule in _rules().items()
        if rule.selector.has_op_in(scope) and _is_plausible(rule, wrong)
    ]
    # Each habit alone. Then each that leads to int32, with the habit that int32 often has.
    to_int32 = [title for title in suspects if HABITS[title].get("computes_in") == "int32"]
    pairs = [[title, "int32 is computed in float32"] for title in to_int32]
    for group in [*([title] for title in suspects), *pairs]:
        if left.any():
            rules = [_rules()[title] for title in group]
            explained = _whole_symptoms(wrong, left, _explained(wrong, left, rules, known, tries))
            found += group if explained.any() else ()
            left = left & ~explained
    return list(dict.fromkeys(found)), left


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
