"""The adapter protocol: what a backend gives the suite."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from .graph import Graph
from .profile import Profile

Kind = Literal["hardware", "software", "emulated", "compile-only"]

Kernel = Callable[..., Any]
"""Any callable from C-contiguous NumPy arrays, one per graph input, to one NumPy array.

If `graph.returns_tuple`, it returns one for each of `graph.results`. Sizes come by keyword.

It may also carry these attributes, which are read after each call:

- `listings`: a mapping from a title to text, such as source or disassembly;
- `checks`: a sequence of `Check`;
- `counters`: a mapping from a name to a running total for this kernel, such as dispatches, or
  to a set of names whose distinct members are counted over the whole run, such as opcodes;
- `notes`: sentences for the result, such as which schedule was chosen;
- `modelled`: true if the values depend on a model of what the hardware only approximates;
- `seconds`: how long the last call took without its transfers, for `conformance bench`.
"""


@dataclass(frozen=True)
class Check:
    """The outcome of a static check. One that failed is a finding of `static:<name>`."""

    name: str
    passed: bool
    message: str = ""
    informational: bool = False  # recorded, but never a finding


@dataclass(frozen=True)
class Capabilities:
    """What a backend runs on, and what it claims."""

    device: str
    driver: str = ""
    compiler: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)  # of libraries, by name
    profile: str | Path | Profile = "strict"  # a name, a file or the record
    kind: Kind = "software"
    deviations: Sequence[str | Path] = ()
    ops: Collection[str] | None = None  # None: every op, of which `compile` may decline some
    dtypes: Collection[str] | None = None
    features: Collection[str] = ()  # see `Graph.features`
    may_decline: bool = False  # whether it may raise Unsupported inside its `ops` and `dtypes`
    processes: int | None = None  # how many may have the device open at once; None: find out
    takes_onnx: bool = False  # set by `OnnxBackend`: `conformance model` gives it the user's file
    # Checks and features that it should have and here has not, each with the reason. A run then
    # exits 3, unless --waive names them.
    lost: Mapping[str, str] = field(default_factory=dict)


class Backend(Protocol):
    """A tensor backend.

    Three more methods are optional:

    - `configure(options, profile)` is called before `probe`, with the text of each `--option` by
      its name, and the `Profile` of `--profile`, or None if the backend is held to its own. It
      raises ValueError for an option that it does not take.
    - `prepare(graphs)` is told which graphs come next, so that it can compile them together.
    - `script(graph)` returns Python source that defines `kernel(*inputs)` without this project,
      for the scripts that `conformance repro` writes.
    """

    def probe(self) -> Capabilities:
        """Describe the device, or raise `Unavailable`. Called once, before any graph."""

    def compile(self, graph: Graph) -> Kernel:
        """Build a kernel for the graph, or raise `Unsupported`."""
