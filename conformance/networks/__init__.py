"""`conformance model`: check an ONNX model on a backend, node by node.

`loading` reads the file and `inputs` gives it inputs. `importing` turns each node into a graph by
the `rules`, and computes the reference activations. `plan` makes cases of those graphs, and
`checking` runs them and says which node is to blame. `command` puts these together.
"""

from collections.abc import Mapping
from pathlib import Path

from ..graph.case import Case

__all__ = ["model_cases"]


def model_cases(
    model: str | Path, inputs: str | Path | None = None, sizes: Mapping[str, int] | None = None
) -> list[Case]:
    """The cases that `conformance model` runs, for the `cases()` of a cases file."""
    from .command import read_network  # needs onnx, which is an optional extra
    from .plan import plan

    network, _ = read_network(Path(model), None if inputs is None else Path(inputs), sizes or {})
    return [piece.case for piece in plan(network).pieces]
