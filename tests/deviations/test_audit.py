"""tools/faults/ruined.py finds an entry that predicts a wrong answer where the backend is right."""

import runpy
from math import inf
from pathlib import Path

import numpy as np
import pytest

from conformance import Case, Graph, op, tensor
from conformance.run.checker import Reference

RUINED = runpy.run_path(str(Path(__file__).parents[2] / "tools/faults/ruined.py"))


@pytest.mark.parametrize(
    ("formula", "too_wide"),
    [("exp2(y * log2(x))", True), ("where(y == 0, 1, exp2(y * log2(x)))", False)],
)
def test_a_formula_that_predicts_nan_for_a_right_answer_fails_the_audit(faults, formula, too_wide):
    entries = faults(f"ops = 'power'\nbecomes = '{formula}'")
    graph = Graph(op("power", tensor(0, (2,), "float32"), tensor(1, (2,), "float32")))
    x, y = np.array([[inf, 3], [0, 40]], "float32")
    audit = RUINED["Audit"]()
    reference = Reference(Case("mine/power/float32/special", graph, [[x, y]]))
    RUINED["add_mispredictions"](audit.mispredictions, entries, "strict", reference, x**y)
    assert RUINED["report"]("numpy", audit) == too_wide
