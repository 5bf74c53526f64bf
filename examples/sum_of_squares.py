"""An op from outside the suite. A package registers it in its pyproject.toml:

[project.entry-points."conformance.ops"]
sum_of_squares = "sum_of_squares:SUM_OF_SQUARES"
"""

from conformance.dtypes import FLOATS
from conformance.ops import Reduction, by_formula, signatures

# The formula gives the answer in high precision and, step by step, the error that is allowed.
SUM_OF_SQUARES = Reduction(
    "sum_of_squares",
    family="reduce",
    meaning="sum(x * x)",
    dtypes=FLOATS,
    signature=signatures.reduction,
    floats=by_formula(lambda lib, rows: lib.sum(rows * rows)),
)
