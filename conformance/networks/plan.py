"""The cases for a model: each node alone, short windows of neighbours, and the whole."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..graph.case import Case
from ..graph.graph import MAX_NODES
from ..onnx.importer.formulas import Formula, join, with_squares
from ..onnx.importer.network import Network

WINDOW = 4  # nodes: enough for a product, its bias, an activation and a residual
_NAME_LENGTH = 60


@dataclass(frozen=True)
class Piece:
    """Part of a model, as a case. Its inputs are the reference's own values."""

    case: Case
    nodes: tuple[int, ...]  # their places in the model
    result: str  # the name of its first output


@dataclass(frozen=True)
class Plan:
    nodes: list[Piece]  # one for each output of each imported node
    windows: list[Piece]
    whole: list[Piece]

    @property
    def pieces(self) -> list[Piece]:
        return [*self.nodes, *self.windows, *self.whole]


def plan(network: Network) -> Plan:
    formulas = network.formulas
    places = {name: at for at, step in enumerate(network.steps) for name in step.formulas}

    def piece(kind: str, variant: str, names: Sequence[str], outputs: Sequence[str]) -> Piece:
        part = join({name: formulas[name] for name in names}, outputs)
        if kind == "whole":
            part = with_squares(part)
        case = Case(
            f"model/{_slug(kind)}/{part.graph.output.dtype}/{variant}",
            part.graph,
            lambda random: [network.values[name] for name in part.reads],
        )
        return Piece(case, tuple(dict.fromkeys(places[name] for name in names)), outputs[0])

    def label(name: str) -> str:
        step = network.steps[places[name]]
        which = f"-output{list(step.formulas).index(name)}" * (len(step.formulas) > 1)
        return f"{places[name]}-{_slug(step.name)}{which}"

    nodes = [piece(network.steps[places[x]].op, label(x), [x], [x]) for x in formulas]
    windows = [
        piece("window", f"to-{label(names[-1])}", names, names[-1:])
        for names in _windows(formulas, places)
    ]
    whole = []
    ends = _ends(network, places)
    if ends and sum(len(formula.graph.nodes) for formula in formulas.values()) <= MAX_NODES:
        # One output alone suits a backend that lacks the feature `outputs`.
        deepest = max(ends, key=lambda name: len(join(formulas, [name]).graph.nodes))
        whole.append(piece("whole", f"to-{label(deepest)}", list(formulas), [deepest]))
        if len(ends) > 1:
            whole.append(piece("whole", "every-output", list(formulas), ends))
    return Plan(nodes, windows, whole)


def _slug(name: str) -> str:
    """A name as it can stand in a case's id. Its end says the most."""
    return re.sub(r"[^\w+-]+", ".", name, flags=re.ASCII)[-_NAME_LENGTH:].strip(".") or "node"


def _windows(formulas: Mapping[str, Formula], places: Mapping[str, int]) -> Iterator[list[str]]:
    """Each value with those computed just before it and for it, unless a later window has all."""
    windows = []
    for last in formulas:
        names = [last]
        while len(names) < WINDOW:
            reads = [x for name in names for x in formulas[name].reads]
            if not (before := [x for x in reads if x in formulas and x not in names]):
                break
            names.append(max(before, key=places.__getitem__))
        if len(names) > 1:
            windows.append(sorted(names, key=places.__getitem__))
    full = [set(names) for names in windows]
    for names in windows:
        if len(names) == WINDOW or not any(set(names) < other for other in full):
            yield names


def _ends(network: Network, places: Mapping[str, int]) -> list[str]:
    """The model's outputs, and what it hands to the nodes that were not imported."""
    handed = [x for step in network.steps if step.state == "not-imported" for x in step.reads]
    return [name for name in dict.fromkeys([*network.outputs, *handed]) if name in places]
