"""Running a model's cases on backends, and saying which node is to blame."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..numerics.display import counted
from ..onnx.importer.network import Network
from ..results import FAILURES, ModelNode, ModelVerdict, Row, Run, Status, repro_command
from ..run.checker import Outcome, Reference
from ..run.session import Session
from .plan import Piece, Plan

_EXPLAINED = "it holds a node that is wrong alone"


class Examination:
    """What one backend has made of a model so far."""

    def __init__(self, network: Network, plan: Plan) -> None:
        self._steps, self._plan = network.steps, plan
        self.rows: dict[str, Row] = {}
        self.errors: list[float | None] = [None] * len(network.steps)
        self.wrong: set[int] = set()  # the nodes that are wrong alone

    def note_node(self, piece: Piece, outcome: Outcome, right: Array) -> None:
        (node,) = piece.nodes
        if outcome.row["status"] in FAILURES:
            self.wrong.add(node)
        if (error := _relative_error(outcome.output, right)) is not None:
            self.errors[node] = max(error, self.errors[node] or 0.0)

    def verdict(self, run: Run) -> ModelVerdict:
        sentence, culprit = self._answer()
        verdict = ModelVerdict(verdict=sentence, wrong=sorted(self.wrong), errors=self.errors)
        if culprit:
            verdict["case"] = culprit.case.id
            verdict["repro"] = repro_command(self.rows[culprit.case.id], run)
        return verdict

    def _answer(self) -> tuple[str, Piece | None]:
        plan = self._plan
        if first := self._first_failure(plan.nodes):
            (node,) = first.nodes
            sentence = f"The first wrong node is {self._named(node)}, node {node}."
            if len(self.wrong) > 1:
                ops = Counter(self._steps[each].op for each in sorted(self.wrong))
                kinds = ", ".join(f"{count:,} {op}" for op, count in ops.items())
                sentence += f" In all, {len(self.wrong):,} are wrong: {kinds}."
            return sentence, first
        if first := self._first_failure(plan.windows):
            names = ", ".join(map(self._named, first.nodes))
            return f"No node is wrong alone, but these are wrong together: {names}.", first
        if first := self._first_failure(plan.whole):
            return "No node or window is wrong alone, but the whole model is wrong.", first
        return self._nothing_wrong(), None

    def _nothing_wrong(self) -> str:
        """Says no more than was checked."""
        unchecked = {p.nodes[0] for p in self._plan.nodes if not self._was_checked(p)}
        imported = {piece.nodes[0] for piece in self._plan.nodes}
        if unchecked == imported:
            return "No node was checked."
        sentence = f"No node is wrong, of {len(imported - unchecked):,} checked."
        known = {p.nodes[0] for p in self._plan.nodes if self._status(p) == Status.KNOWN}
        if known:
            sentence += f" Known deviations excuse {len(known):,}: {self._ops(known)}."
        if unchecked:
            count = counted(len(unchecked), "node")
            sentence += f" This backend left {count} unchecked: {self._ops(unchecked)}."
        if not self._plan.whole or not self._was_checked(self._plan.whole[0]):
            return f"{sentence} The model was not checked as a whole."
        if any(step.state == "not-imported" for step in self._steps):
            return f"{sentence} What was imported also conforms as a whole."
        return f"{sentence} The whole model conforms too."

    def _status(self, piece: Piece) -> str:
        return self.rows[piece.case.id]["status"] if piece.case.id in self.rows else ""

    def _was_checked(self, piece: Piece) -> bool:
        compared = self._status(piece) in (Status.PASS, Status.KNOWN)
        return compared and not self.rows[piece.case.id].get("unchecked")

    def _first_failure(self, pieces: Sequence[Piece]) -> Piece | None:
        return next((piece for piece in pieces if self._status(piece) in FAILURES), None)

    def _named(self, node: int) -> str:
        return f"{self._steps[node].name} ({self._steps[node].op})"

    def _ops(self, nodes: Iterable[int]) -> str:
        return ", ".join(sorted({self._steps[node].op for node in nodes}))


def check(session: Session, network: Network, plan: Plan, found: dict[str, Examination]) -> None:
    """Fills in `found`, which has an entry for each backend, so that an interrupt loses nothing."""
    for stage in (plan.nodes, plan.windows, plan.whole):
        pieces = _by_graph(stage)
        for at, piece in enumerate(pieces):
            reference = Reference(piece.case)
            for name, backend in session.backends.items():
                if stage is plan.windows and found[name].wrong.intersection(piece.nodes):
                    outcome = Outcome(backend.row(piece.case, Status.UNJUDGED, _EXPLAINED))
                else:
                    backend.prepare(piece.case, (later.case.graph for later in pieces[at:]))
                    outcome = backend.check(reference)
                session.keep(piece.case, outcome)
                found[name].rows[piece.case.id] = outcome.row
                if stage is plan.nodes and backend.checker:
                    found[name].note_node(piece, outcome, network.values[piece.result])


def _by_graph(pieces: Sequence[Piece]) -> list[Piece]:
    """Pieces of one signature are put together, so that one kernel serves them all."""
    groups: dict[Graph, list[Piece]] = {}
    for piece in pieces:
        groups.setdefault(piece.case.graph, []).append(piece)
    return [piece for group in groups.values() for piece in group]


def _relative_error(got: object, right: Array) -> float | None:
    """The largest error over the largest right value. In ULP, results near zero would swamp it."""
    if not isinstance(got, np.ndarray) or (got.shape, got.dtype) != (right.shape, right.dtype):
        return None
    with np.errstate(all="ignore"):
        got, right = got.astype(np.float64), right.astype(np.float64)
        differ = (got != right) & ~(np.isnan(got) & np.isnan(right))
        largest = np.abs(right[np.isfinite(right)]).max(initial=0) or 1.0
        error = float(f"{np.abs(got - right)[differ].max(initial=0) / largest:.3g}")
    return error if np.isfinite(error) else None


def node_records(network: Network, plan: Plan) -> list[ModelNode]:
    records = [ModelNode(name=step.name, op=step.op, state=step.state) for step in network.steps]
    for record, step in zip(records, network.steps, strict=True):
        if step.reason:
            record["reason"] = step.reason
    for piece in plan.nodes:
        records[piece.nodes[0]].setdefault("cases", []).append(piece.case.id)
    return records
