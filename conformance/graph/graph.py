"""Graphs of tensor operations: what a backend is asked to compile."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, get_args

from .exceptions import Unsupported
from .node import Node, as_text, evaluate, walk
from .size import Size, with_sizes

MAX_NODES = 20_000
FEATURES = (
    *("outputs", "updates", "sequences", "replay", "lazy", "dynamic", "scalars", "strided"),
    *("devices", "schedules", "gradients", "ceil_mode", "large"),
)
Fetch = Literal["together", "forward", "backward"]

Table = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Update:
    """Write `value` over `target`, which is an input or a view of one."""

    target: Node
    value: Node

    def __post_init__(self) -> None:
        if self.input.op != "input":
            raise ValueError(f"an update cannot be written through {self.input.op}")
        if (self.value.shape, self.value.dtype) != (self.target.shape, self.target.dtype):
            raise ValueError(f"an update cannot write {self.value!r} over {self.target!r}")

    @property
    def views(self) -> list[Node]:
        """The nodes that lead from the input to the target, in that order."""
        views, node = [], self.target
        while node.writable:
            views.append(node)
            node = node.args[0]
        return views[::-1]

    @property
    def input(self) -> Node:
        return self.views[0].args[0] if self.views else self.target

    @property
    def indices(self) -> list[Node]:
        """The index tensors of its views."""
        return [arg for view in self.views for arg in view.args[1:]]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Graph:
    """A small program, immutable and hashable.

    Updates are written in order, after everything has been read. With `replay`, the backend is to
    capture its work once and replay it. With a `seed`, it is to choose another legal schedule.
    With a `fetch` other than "together", it is to leave its results pending when the compiled
    function returns, and then ask for one at a time, from the first or from the last.
    """

    outputs: tuple[Node, ...]
    updates: tuple[Update, ...]
    replay: bool
    seed: int | None
    fetch: Fetch

    def __init__(
        self,
        output: Node | Sequence[Node],
        updates: Sequence[Update] = (),
        replay: bool = False,
        seed: int | None = None,
        fetch: Fetch = "together",
    ) -> None:
        outputs = tuple(output) if isinstance(output, tuple | list) else (output,)
        vars(self).update(
            outputs=outputs, updates=tuple(updates), replay=replay, seed=seed, fetch=fetch
        )
        if fetch not in get_args(Fetch):
            raise ValueError(f"`fetch` is one of {get_args(Fetch)}, not {fetch!r}")
        if not all(isinstance(node, Node) for node in outputs):
            raise ValueError("a graph's outputs are nodes, made by `op`, `tensor` or `constant`")
        if not self.results:
            raise ValueError("a graph needs an output or an update")
        if len(self.nodes) > MAX_NODES:
            raise ValueError(f"a graph may have {MAX_NODES:,} nodes, not {len(self.nodes):,}")
        indices = [node.attrs["index"] for node in self.inputs]
        if indices != list(range(len(indices))):
            raise ValueError(f"a graph's inputs are numbered 0, 1, 2 and so on, not {indices}")
        if len({size.name for size in self.sizes}) < len(self.sizes):
            raise ValueError("two sizes have one name and different ranges")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.outputs, self.updates, self.replay, self.seed, self.fetch)

    def __repr__(self) -> str:
        return f"<Graph {self}>"

    def __str__(self) -> str:
        steps, texts = as_text(self.roots)
        outputs, rest = texts[: len(self.outputs)], texts[len(self.outputs) :]
        steps += [", ".join(outputs)] if outputs else []
        steps += [f"{to} <- {value}" for to, value in zip(rest[::2], rest[1::2], strict=True)]
        facts = [f"{x}: {x.dtype}{list(x.attrs.get('shape', x.shape))}" for x in self.inputs]
        facts += [f"{size.least} <= {size.name} <= {size.greatest}" for size in self.sizes]
        facts += ["replayed"] * self.replay + [f"schedule {self.seed}"] * (self.seed is not None)
        facts += [f"fetched {self.fetch}"] * (self.fetch != "together")
        return "; ".join(steps) + f" where {', '.join(facts)}" * bool(facts)

    @cached_property
    def digest(self) -> str:
        """A name for the graph that is the same in every process and on every platform."""
        fetch = "" if self.fetch == "together" else self.fetch
        if not (self.returns_tuple or self.replay or self.seed is not None or fetch):
            return self.output.digest
        roots = [node.digest for node in self.roots]
        text = repr((roots, len(self.outputs), self.replay, self.seed)) + fetch
        return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()

    @cached_property
    def results(self) -> tuple[Node, ...]:
        """What a kernel returns."""
        return *self.outputs, *self.updated

    @cached_property
    def updated(self) -> tuple[Node, ...]:
        """The inputs that are updated, in the order of a kernel's arguments."""
        return tuple(sorted({u.input for u in self.updates}, key=lambda node: node.attrs["index"]))

    @property
    def output(self) -> Node:
        """The first result, which in most graphs is the only one."""
        return self.results[0]

    @property
    def returns_tuple(self) -> bool:
        return len(self.outputs) != 1 or bool(self.updates)

    @property
    def roots(self) -> tuple[Node, ...]:
        """The outputs, then the target and the value of each update."""
        return *self.outputs, *(node for u in self.updates for node in (u.target, u.value))

    def with_roots(self, roots: Sequence[Node]) -> "Graph":
        """The same program with other nodes in the places of `roots`."""
        outputs, rest = roots[: len(self.outputs)], roots[len(self.outputs) :]
        return self.replace(outputs=outputs, updates=list(map(Update, rest[::2], rest[1::2])))

    def replace(self, **changes: Any) -> "Graph":
        """The same graph with other values for some fields, as `dataclasses.replace` would give."""
        values = {field.name: getattr(self, field.name) for field in fields(self)} | changes
        return Graph(values.pop("outputs"), **values)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Every node once, each after its arguments."""
        return tuple(walk(self.roots))

    @cached_property
    def inputs(self) -> tuple[Node, ...]:
        """The input nodes, in the order of a kernel's arguments."""
        inputs = [node for node in self.nodes if node.op == "input"]
        return tuple(sorted(inputs, key=lambda node: node.attrs["index"]))

    @cached_property
    def sizes(self) -> tuple[Size, ...]:
        """The sizes that each call gives by keyword, in the order of their names."""
        found = {(s.name, s.least, s.greatest) for node in self.nodes for s in node.sizes}
        return tuple(Size(*size) for size in sorted(found))

    @cached_property
    def ops(self) -> frozenset[str]:
        """The names of the ops used. Inputs and constants are not ops."""
        return frozenset(node.op for node in self.nodes if not node.is_leaf)

    @cached_property
    def dtypes(self) -> frozenset[str]:
        return frozenset(node.dtype for node in self.nodes)

    @cached_property
    def features(self) -> frozenset[str]:
        """What a backend must list in `Capabilities.features` to be offered this graph."""
        needs = {
            "outputs": len(self.outputs) > 1,
            "updates": bool(self.updates),
            "replay": self.replay,
            "dynamic": bool(self.sizes),
            "schedules": self.seed is not None,
            "lazy": self.fetch != "together",
            "ceil_mode": any("ceil_mode" in node.attrs for node in self.nodes),
            "large": any(map(_is_large, self.nodes)),
        }
        of_ops = {node.feature for node in self.nodes if node.feature}
        return frozenset(of_ops.union(name for name, needed in needs.items() if needed))

    def fold(
        self,
        table: Table,
        inputs: Sequence[Any],
        cast: Callable[[Any, str], Any] | None = None,
        sizes: Mapping[str, Any] | None = None,
    ) -> Any:
        """Evaluate the graph, calling `table[node.op](*args, **node.attrs)` for each node.

        Returns the output's value, or a tuple if there are several. For updates, see `values`.

        A constant is `table["constant"](value, dtype)` if the table has that, else a Python
        scalar. `cast(result, node.dtype)` is applied after each op. With `sizes`, each Size in an
        attribute is replaced. Raises `Unsupported`, before calling anything, if the table lacks
        an op.
        """
        if self.updates:
            raise Unsupported("`fold` cannot write updates; use `Graph.values`")
        values = self.values(table, inputs, cast, sizes)
        return tuple(map(values.get, self.outputs)) if self.returns_tuple else values[self.output]

    def values(
        self,
        table: Table,
        inputs: Sequence[Any],
        cast: Callable[[Any, str], Any] | None = None,
        sizes: Mapping[str, Any] | None = None,
    ) -> dict[Node, Any]:
        """As `fold`, but gives the outputs and each update's target, value and indices, by node."""
        if missing := self.ops - table.keys():
            raise Unsupported(f"no {', '.join(sorted(missing))}")

        def step(node: Node, args: list[Any]) -> Any:
            if node.op == "input":
                return inputs[node.attrs["index"]]
            if node.op == "constant":
                value = node.attrs["value"]
                return table["constant"](value, node.dtype) if "constant" in table else value
            attrs = node.attrs
            if sizes:
                attrs = {name: with_sizes(value, sizes) for name, value in attrs.items()}
            value = table[node.op](*args, **attrs)
            return value if cast is None else cast(value, node.dtype)

        wanted = [*self.roots, *(node for update in self.updates for node in update.indices)]
        return dict(zip(wanted, evaluate(wanted, step), strict=True))


def _is_large(node: Node) -> bool:
    """Whether its number of elements, or a size that it is given, does not fit in an int32."""
    values = (size.at(n) for size in node.sizes for n in (size.least, size.greatest))
    return max(map(abs, (node.size, *values))) >= 2**31
