"""Looking into a failure during a run: what is left of its graph, and which habit explains it."""

import contextlib
import time

from .. import deviations
from ..graph.case import Case
from ..graph.graph import Graph
from ..ops.queries import operand_dtype
from ..oracle.findings import Finding
from ..results import Smallest
from .checker import Checker, Outcome
from .shrinking import Shrinker, first_failure

# A broken backend fails thousands of cases, so there is a budget: these seconds, and this share of
# the run. Failures that it does not reach are grouped by the ops that they contain.
_SECONDS, _SHARE = 20.0, 0.25
_SECONDS_EACH = 10.0


class Diagnoser:
    """Adds `smallest` and `habits` to the rows of one backend's failures."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._culprits: set[str] = set()  # the ops that have failed alone, which are tried first
        self._began, self._spent = time.monotonic(), 0.0

    def diagnose(self, case: Case, outcome: Outcome) -> None:
        start = time.monotonic()
        if self._spent > _SECONDS + _SHARE * (start - self._began):
            return
        graph, finding = case.graph, outcome.unexcused[0]
        if graph.features or sum(not node.is_leaf for node in graph.nodes) > 1:
            if not (shrunk := self._shrunk(case, outcome)):
                self._spent += time.monotonic() - start
                return
            graph, finding = shrunk
            outcome.row["smallest"] = _record(graph)
            outcome.graph = graph  # so that a drafted entry selects the op at fault
        if len(graph.ops) == 1 and not graph.features:
            self._culprits |= graph.ops
        habits, left = deviations.find_habits(finding, case.id, self._checker.deviations)
        if habits and not left.any():
            outcome.row["habits"] = habits
        self._spent += time.monotonic() - start

    def _shrunk(self, case: Case, outcome: Outcome) -> tuple[Graph, Finding] | None:
        """None if the failure does not come again, or if shrinking takes too long."""
        if found := first_failure(self._checker, case, outcome):
            first, fault = found
            shrinker = Shrinker(self._checker.worker, fault, first)
            with contextlib.suppress(TimeoutError):
                shrinker.shrink_graph(_SECONDS_EACH, self._culprits)
                if finding := fault.shown_by(shrinker.best):
                    return shrinker.best.example.graph, finding
        return None


def _record(graph: Graph) -> Smallest:
    steps = [node for node in graph.nodes if not node.is_leaf] or [graph.output]
    return Smallest(
        graph=str(graph),
        ops=list(dict.fromkeys(node.op for node in steps)),
        dtype=operand_dtype(steps[-1]),
        dtypes=sorted(graph.dtypes),
        features=sorted(graph.features),
    )
