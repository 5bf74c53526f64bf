"""What one backend made of a model, and the sentences that say so."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ..onnx.importer.network import Step
from ..results import FAILURES, ModelVerdict, Row, Run, Status, repro_command
from ..results.coverage import why_not_checked
from ..support.text import counted, cut, one_line
from .parts import Part, Plan

_MOST_NAMED = 8  # nodes in a sentence


class Findings:
    def __init__(self, steps: Sequence[Step], plan: Plan) -> None:
        self._steps, self._plan = steps, plan
        self._rows: dict[str, Row] = {}
        self._errors: list[float | None] = [None] * len(steps)
        self.wrong: set[int] = set()  # the nodes that are wrong alone
        self.span: Part | None = None  # what a failure of the whole was narrowed down to
        self.deviations: set[str] = set()  # the keys of those that have excused something

    def add(self, part: Part, row: Row, error: float | None) -> None:
        self._rows[part.id] = row
        for finding in row.get("findings", ()):
            self.deviations.update(finding.get("deviations", ()))
        if part.kind == "span":
            self.span = part
        if part.kind == "node" and row["status"] in FAILURES:
            self.wrong.add(part.nodes[0])
        if error is not None:
            self._errors[part.nodes[0]] = max(error, self._errors[part.nodes[0]] or 0.0)

    @property
    def whole_failed(self) -> bool:
        return any(self._status(part) in FAILURES for part in self._plan.whole)

    def culprit(self) -> Part | None:
        """The first wrong node, or else the first wrong window, or else the span or the whole."""
        plan = self._plan
        nodes = sorted(plan.nodes, key=lambda part: part.nodes)
        parts = [*nodes, *plan.windows, *filter(None, [self.span]), *plan.whole]
        return next((part for part in parts if self._status(part) in FAILURES), None)

    def verdict(self, run: Run, what_was_given: str) -> ModelVerdict:
        culprit = self.culprit()
        answer = self._blame(culprit) if culprit else self._nothing_wrong()
        sentences = one_line(f"{answer} {what_was_given}".strip())
        verdict = ModelVerdict(verdict=sentences, wrong=sorted(self.wrong), errors=self._errors)
        if culprit:
            verdict["case"] = culprit.id
            verdict["repro"] = repro_command(self._rows[culprit.id], run)
        return verdict

    def _blame(self, part: Part) -> str:
        if part.kind == "window":
            return f"No node is wrong alone, but these are wrong together: {self._named(part)}."
        if part.kind != "node":
            sentence = "No node or window is wrong alone, but the whole model is wrong."
            if part.kind == "span":
                ends = f"nodes {part.nodes[0]} to {part.nodes[-1]}"
                sentence += f" The smallest wrong part found is {ends}: {self._named(part)}."
            return sentence
        (node,) = part.nodes
        sentence = f"The first wrong node is {self._named(part)}, node {node}."
        if earlier := [number for number in self._unchecked() if number < node]:
            count, were = counted(len(earlier), "node"), "were" if earlier[1:] else "was"
            sentence += f" But {count} before it {were} not checked: {self._ops(earlier)}."
        if len(self.wrong) > 1:
            ops = Counter(self._steps[each].op for each in sorted(self.wrong))
            kinds = ", ".join(f"{count:,} {op}" for op, count in ops.items())
            sentence += f" In all, {len(self.wrong):,} are wrong: {kinds}."
        return sentence

    def _nothing_wrong(self) -> str:
        """Says no more than was checked, and leads with what was not."""
        unchecked = self._unchecked()
        checked = {part.nodes[0] for part in self._plan.nodes} - unchecked.keys()
        sentence = f"No node is wrong, of {len(checked):,} checked." if checked else ""
        if unchecked:
            first, total = min(unchecked), len(checked) + len(unchecked)
            sentence = (
                f"{len(unchecked):,} of {counted(total, 'node')} not checked: "
                f"{self._ops(unchecked)}. The first is {self._steps[first].name}, node {first}: "
                f"{cut(unchecked[first]).rstrip('.')}. {sentence}"
            )
        if not checked:
            return f"{sentence}No node was checked."
        known = {part.nodes[0] for part in self._plan.nodes if self._status(part) == Status.KNOWN}
        if known := known & checked:
            sentence += f" Known deviations excuse {len(known):,}: {self._ops(known)}."
        reasons = [self._why_not_checked(part) for part in self._plan.whole]
        if all(reasons):
            why = f" ({cut(reasons[0])})" if reasons else ""
            return f"{sentence} The model was not checked as a whole{why}."
        if any(step.state == "not-imported" for step in self._steps):
            return f"{sentence} What was imported is right as a whole too."
        return f"{sentence} The whole model {'is right' if unchecked else 'conforms'} too."

    def _unchecked(self) -> dict[int, str]:
        """The nodes that compute and were not checked, each with the reason."""
        steps = enumerate(self._steps)
        reasons = {number: step.reason for number, step in steps if step.state == "not-imported"}
        for part in self._plan.nodes:
            if reason := self._why_not_checked(part):
                reasons.setdefault(part.nodes[0], reason)
        return reasons

    def _why_not_checked(self, part: Part) -> str:
        return why_not_checked(self._rows[part.id]) if part.id in self._rows else "not run"

    def _status(self, part: Part) -> str:
        return self._rows[part.id]["status"] if part.id in self._rows else ""

    def _named(self, part: Part) -> str:
        names = [f"{self._steps[n].name} ({self._steps[n].op})" for n in part.nodes]
        if len(names) > _MOST_NAMED:
            return f"{len(names):,} that compute, from {names[0]} to {names[-1]}"
        return ", ".join(names)

    def _ops(self, nodes: Iterable[int]) -> str:
        return ", ".join(sorted({self._steps[node].op for node in nodes}))
