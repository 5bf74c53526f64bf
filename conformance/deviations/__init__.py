"""Deviations: recorded faults that do not fail a run. docs/guide/deviations.md is for their users.

Terms

    entry      One [[deviation]] of a file: a cause, with a rule for each of its forms.
    rule       A selector and an effect.
    selector   Where the fault is: in which cases and graphs, and at which of their ops.
    effect     What the backend does there: a behaviour, a formula, or limits on its error.
    choice     A place where a rule may show or not, since a compiler may do either.
    scenario   One way of making every choice.

A wrong value is excused if the oracle accepts it in some scenario.

An example. An entry says that uint8 arithmetic does not wrap, and a backend computes

    (a + b) * 7 // 10    on a = 200, b = 100

as 30. The oracle wants 5: 300 wraps to 44, and 308 to 52. The rule selects all three ops, but a
result is always stored in its dtype, which leaves a choice at `+` and one at `*`. The first
scenario takes both, and gives 2100 // 10 = 210. The next takes neither. Another wraps at `+` alone,
and gives 308 // 10 = 30. So the case is `known`. No scenario gives 31, which would fail.
"""

from .drafting import draft
from .effect import MEASURABLE
from .entry import Deviation, applicable, for_any_case, for_other_data, pack, unpack
from .excusing import Account, account, excuse, left_over, selects, why_not_excused
from .habits import find_habits
from .loading import load
from .measuring import Measurement, measure
from .staleness import staleness

__all__ = [
    "MEASURABLE",
    "Account",
    "Deviation",
    "Measurement",
    "account",
    "applicable",
    "draft",
    "excuse",
    "find_habits",
    "for_any_case",
    "for_other_data",
    "left_over",
    "load",
    "measure",
    "pack",
    "selects",
    "staleness",
    "unpack",
    "why_not_excused",
]
