"""Which sets of a model's nodes to check together."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..graph.graph import MAX_NODES, Graph
from ..onnx.importer.formulas import Formula, join
from ..onnx.importer.network import Network
from ..onnx.importer.subgraphs import reads_of
from . import exact_data

WINDOW = 4  # nodes: enough for a product, its bias, an activation and a residual
_NAME_LENGTH = 60

Kind = Literal["node", "window", "span", "whole"]


@dataclass(frozen=True)
class Part:
    """Some of a model's nodes. What they read from the others is the reference's own value."""

    id: str  # of its case
    kind: Kind
    nodes: tuple[int, ...]  # indices into `Network.steps`
    outputs: tuple[str, ...]
    formula: Formula
    exact: str = ""  # one of `exact_data.variants`, if it is not run on the model's own values

    @property
    def is_deep(self) -> bool:
        return self.kind in ("span", "whole")


@dataclass(frozen=True)
class Plan:
    nodes: list[Part]  # one for each output of each imported node, then those on exact data
    windows: list[Part]
    whole: list[Part]

    @property
    def parts(self) -> list[Part]:
        return [*self.nodes, *self.windows, *self.whole]


class Planner:
    def __init__(self, network: Network) -> None:
        self._network, self._steps = network, network.steps
        # For each imported value, the number of the node that makes it.
        self._makers = {name: n for n, step in enumerate(self._steps) for name in step.formulas}

    def plan(self, one_output_too: bool = True) -> Plan:
        """`one_output_too` adds a whole model with only its deepest output, if it has several."""
        nodes = [self._part("node", self._label(x), [n], [x]) for x, n in self._makers.items()]
        exact = [
            replace(part, id=f"{part.id}-{variant}", exact=variant)
            for part in self._distinct(nodes)
            for variant in exact_data.variants(part.formula.graph)
        ]
        windows = []
        for numbers in self._windows():
            last = next(iter(self._steps[numbers[-1]].formulas))
            windows.append(self._part("window", f"to-{self._label(last)}", numbers, [last]))
        size = sum(len(formula.graph.nodes) for formula in self._network.formulas.values())
        whole = self._whole(one_output_too) if size <= MAX_NODES else []
        return Plan([*nodes, *exact], self._distinct(windows), whole)

    def span(self, first: int, last: int) -> list[Part]:
        """The nodes from one number to another: with their last result, and with all that leave."""
        numbers = [n for n in range(first, last + 1) if self._steps[n].formulas]
        leaving = self._made_by(numbers, self._read_by(range(last + 1, len(self._steps))))
        name = f"{first}-to-{last}"
        parts = [self._part("span", name, numbers, leaving[-1:])] if leaving else []
        if len(leaving) > 1:
            parts.append(self._part("span", f"{name}-every-output", numbers, leaving))
        return parts

    def _part(
        self, kind: Kind, variant: str, numbers: Sequence[int], outputs: Sequence[str]
    ) -> Part:
        formulas = {name: each for n in numbers for name, each in self._steps[n].formulas.items()}
        formula = join(formulas, outputs)
        family = _slug(self._steps[numbers[0]].op) if kind == "node" else kind
        case_id = f"model/{family}/{formula.graph.output.dtype}/{variant}"
        return Part(case_id, kind, tuple(numbers), tuple(outputs), formula)

    def _label(self, name: str) -> str:
        step = self._steps[self._makers[name]]
        which = f"-output{list(step.node.output).index(name)}" * (len(step.formulas) > 1)
        return f"{self._makers[name]}-{_slug(step.name)}{which}"

    def _distinct(self, parts: Iterable[Part]) -> list[Part]:
        """The first with each graph and sequence of operators. A model's layers repeat them."""
        first: dict[tuple[Graph, tuple[str, ...]], Part] = {}
        for part in parts:
            operators = tuple(self._steps[number].op for number in part.nodes)
            first.setdefault((part.formula.graph, operators), part)
        return list(first.values())

    def _windows(self) -> Iterator[list[int]]:
        """Each node with the latest of those that lead to it, unless a later window has them."""
        windows = []
        for last in dict.fromkeys(self._makers.values()):
            numbers = {last}
            while len(numbers) < WINDOW:
                formulas = [each for n in numbers for each in self._steps[n].formulas.values()]
                reads = {name for each in formulas for name in each.reads if name in self._makers}
                if not (before := {self._makers[name] for name in reads} - numbers):
                    break
                numbers.add(max(before))
            if len(numbers) > 1:
                windows.append(numbers)
        for numbers in windows:
            if len(numbers) == WINDOW or not any(numbers < other for other in windows):
                yield sorted(numbers)

    def _whole(self, one_output_too: bool) -> list[Part]:
        """Its results are the model's, and what it hands to the nodes that were not imported."""
        numbers = list(dict.fromkeys(self._makers.values()))
        others = [n for n, step in enumerate(self._steps) if step.state == "not-imported"]
        ends = self._made_by(numbers, self._read_by(others))
        parts = [self._part("whole", "every-output", numbers, ends)] if len(ends) > 1 else []
        if len(ends) == 1 or (ends and one_output_too):
            formulas = self._network.formulas
            deepest = max(ends, key=lambda name: len(join(formulas, [name]).graph.nodes))
            parts.insert(0, self._part("whole", f"to-{self._label(deepest)}", numbers, [deepest]))
        return parts

    def _read_by(self, numbers: Iterable[int]) -> set[str]:
        """What these nodes read, and the model's outputs, which its user reads."""
        steps = (self._steps[n] for n in numbers if self._steps[n].state != "folded")
        return {*self._network.model.outputs, *(x for step in steps for x in reads_of(step.node))}

    def _made_by(self, numbers: Iterable[int], among: set[str]) -> list[str]:
        return [name for n in numbers for name in self._steps[n].formulas if name in among]


def _slug(name: str) -> str:
    """A name as it can stand in a case's id. Its end says the most."""
    return re.sub(r"[^\w+-]+", ".", name, flags=re.ASCII)[-_NAME_LENGTH:].strip(".") or "node"
