"""`conformance model`: check an ONNX model on a backend, and name the node that is wrong.

`reading` imports the file on its `inputs`, twice, since each kernel is called twice. `parts`
chooses the sets of nodes to check: each node alone, short windows of neighbours, and the whole.
`cases` makes a case of each, `checking` runs them, and `verdict` says what is to blame.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..graph.case import Case

__all__ = ["model_cases"]


def model_cases(
    model: str | Path,
    inputs: str | Path | None = None,
    sizes: Mapping[str, int] | None = None,
    *,
    constant_weights: bool = True,
    spans: Sequence[tuple[int, int]] = (),
) -> list[Case]:
    """The cases that `conformance model` runs, for the `cases()` of a cases file.

    Each of `spans` adds a case of the nodes from one number to another.
    """
    from .cases import CaseMaker  # these need onnx, which is an optional extra
    from .parts import Planner
    from .reading import read_model

    reading = read_model(Path(model), None if inputs is None else Path(inputs), sizes or {})
    planner = Planner(reading.network)
    parts = [*planner.plan().parts, *(part for span in spans for part in planner.span(*span))]
    return list(map(CaseMaker(reading, constant_weights, for_onnx=True).case, parts))
