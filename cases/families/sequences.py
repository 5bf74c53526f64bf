"""Every order of three steps on one buffer, with the results asked for at once or later."""

import itertools
from collections.abc import Iterator

from conformance import Case, Graph, Level, Node, Update, op
from conformance.generator.builder import Builder
from conformance.generator.values import distinct
from conformance.ops import after

from ..kit.shorthand import add, part

_STEPS = ("read", "write", "view", "index", "transfer")
_FETCHES = ("together", "forward", "backward")


def cases() -> Iterator[Case]:
    for number, steps in enumerate(itertools.product(_STEPS, repeat=3)):
        builder = Builder("int32")
        graph = _sequence(builder, steps)
        for turn, fetch in enumerate(_FETCHES):
            level: Level = "standard" if turn == number % len(_FETCHES) else "full"
            level = "quick" if level == "standard" and number % 11 == 5 else level
            form = "-".join([*steps, fetch])
            program = graph.replace(fetch=fetch)
            yield from builder.cases("state/sequence", form, program, {"exact": distinct}, level)


def _sequence(builder: Builder, steps: tuple[str, ...]) -> Graph:
    """A step is the same wherever it stands, so that most kernels are compiled only once."""
    buffer = now = builder.new((6, 9))
    outputs: list[Node] = []
    updates: list[Update] = []
    for step in steps:
        match step:
            case "read":
                outputs.append(add(now, builder.new((6, 9))))
            case "transfer":
                outputs.append(op("transfer", now, device=1))
            case "write":
                updates.append(Update(buffer, add(now, builder.new((6, 9)))))
            case "view":
                target, old = (part(x, (1, 4), (0, 8, 2)) for x in (buffer, now))
                updates.append(Update(target, add(old, builder.new((3, 4)))))
            case "index":
                places = [builder.new((4,)) for _ in range(2)]
                target = op("index", buffer, *places, axes=(0, 1))
                updates.append(Update(target, builder.new((4,))))
        now = after(*updates) if updates else buffer
    return Graph(outputs, updates)
