"""Cases that come back from the cache are the ones that were derived."""

import pytest

from conformance.cases.kit import cached, edges, gradients, layouts, numerics
from conformance.ops import OPS


@pytest.mark.parametrize(
    "derive", [numerics.cases, layouts.cases, edges.size_cases, gradients.through_views]
)
def test_cached_cases_have_the_same_graphs_and_inputs(derive):
    def contents(cases):
        return [(case, [array.tobytes() for array in case.arrays()]) for case in cases]

    derived = contents(derive(OPS["hypot"]))
    assert derived
    for _ in ("stored", "loaded"):
        assert contents(cached.cases(OPS["hypot"], derive)) == derived
