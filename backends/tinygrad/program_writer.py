"""Translates a graph with updates, sizes or devices into the source that a user would write.

In a graph, every read sees the values from before the call. In tinygrad that holds for a lazy read
only if it is realized together with a later `assign`, and not at all if that `assign` is to a view.
So each read is written before the update that would change it, and realized first where need be.
Otherwise as much as possible stays lazy, since putting it in order is tinygrad's job.

For example, `sum(a); a[:2] <- b` becomes:

    t1 = a.sum()
    t2 = t1.clone()
    Tensor.realize(t2)  # or it would see the write
    t4 = a[0:2]
    t4.assign(b)
    Tensor.realize(t4)
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from conformance import Graph, Node, Unsupported, Update
from conformance.ops import Attributes, after, walk, with_sizes

from .expressions import expression, perhaps_nested
from .sharding import sharded_inputs

_HOME = "device(0)"


def scalar_inputs(graph: Graph) -> list[Node]:
    """The inputs that are also given as Variables, each named `scalar_` and the input's name."""
    return [node.args[0] for node in graph.nodes if node.op == "scalar_argument"]


def _operands(update: Update) -> list[Node]:
    """What an update reads: its value, and its indices if it has any."""
    return [update.value, *update.indices]


class ProgramWriter:
    """Writes the lines of `compute`, one update after another.

    A *state* is a node that stands for an input as it is after one of the updates. It is read from
    that input's buffer, and so has to wait for the update.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.lines: list[str] = []
        self.sharded = sharded_inputs(graph)
        self.sizes = {s.name: replace(s, name=f"size_{s.name}") for s in graph.sizes}
        self.places: dict[Node, str] = {}  # the source of the devices that a node is on
        self.names: dict[Node, str] = {}  # of what has been computed since the latest update
        self.temporaries: list[str] = []
        self.outputs: dict[int, str] = {}
        self.early: dict[Node, str] = {}  # operands of later updates, read before they change
        self.written: dict[Node, tuple[str, Node]] = {}  # a value's name, and the input it is in
        self.lazy: dict[str, set[Node]] = {}  # what is yet to be realized, with the inputs it reads
        numbers = range(1, len(graph.updates) + 1) if "sequences" in graph.features else ()
        self.future_states = [after(*graph.updates[:number]) for number in numbers]

    def write(self) -> str:
        graph = self.graph
        for number, update in enumerate(graph.updates):
            self.update(update, graph.updates[number + 1 :])
        for position in range(len(graph.outputs)):
            self.output(position)
        if graph.fetch == "together":
            self.realize()
        parameters = [*map(str, graph.inputs), *map(repr, self.sizes.values())]
        parameters += [f"scalar_{node}" for node in scalar_inputs(graph)]
        returned = ", ".join(name for _, name in sorted(self.outputs.items()))
        lines = [f"def compute({', '.join(parameters)}):", *self.lines, f"return [{returned}]"]
        return "\n    ".join(lines) + "\n"

    def update(self, update: Update, later: Sequence[Update]) -> None:
        buffer, indexed = update.input, bool(update.indices)
        if any(len(view.args) > 1 for view in update.views[:-1]):
            raise Unsupported("tinygrad cannot write to a view of indexed positions")
        can_read_back = self.can_read_back(update)
        self.read_before_writing(buffer, later, [update.value] if can_read_back else [])
        is_view = bool(update.views) or "shape" in buffer.attrs
        realized_apart = is_view or self.graph.fetch != "together"
        if realized_apart and any(buffer in reads for reads in self.lazy.values()):
            self.realize()
        name = self.assign_at_indices(update) if indexed else self.assign(update)
        self.lazy[name] = (self.reads(update.value) | self.lazy.get(name, set())) - {buffer}
        if not any(update.value in _operands(other) for other in later):
            self.lazy.pop(self.early.get(update.value, ""), None)  # the write computes it
        self.names.clear()
        self.written = {node: at for node, at in self.written.items() if at[1] != buffer}
        if can_read_back:
            self.written[update.value] = name, buffer
        if self.future_states:
            new_state = self.future_states.pop(0)
            self.written[new_state] = self.whole_input(buffer, keep=True), buffer
            self.places[new_state] = _HOME
        # tinygrad does not tell an input of a write to a reshape of it.
        is_updated_again = any(other.input == buffer for other in later)
        is_read = is_updated_again or self.graph.features & {"lazy", "sequences"}
        if is_view and update.target.size == buffer.size and is_read:
            self.realize()

    def can_read_back(self, update: Update) -> bool:
        """Whether later uses of the value can read it from the buffer, as a user's would."""
        if update.indices or "devices" in self.graph.features:
            return False
        return not update.value.is_leaf and update.value not in self.early

    def read_before_writing(
        self, buffer: Node, later: Sequence[Update], skipped: list[Node]
    ) -> None:
        """Write the outputs and later operands that read an input, other than through `skipped`."""
        needed = [node for update in later for node in _operands(update)]
        for position, node in enumerate(self.graph.outputs):
            if self.ready_parts(node) != [node]:
                needed.append(node)
            elif buffer in self.reads(node, skipped):
                self.output(position)
        for node in (part for root in needed for part in self.ready_parts(root)):
            if node not in self.early and buffer in self.reads(node, skipped):
                self.read_early(node)

    def ready_parts(self, root: Node) -> list[Node]:
        """The largest parts of a node that read no future state, and so can be computed now."""
        waiting = set(self.future_states)
        nodes = walk([root], waiting)
        for node in nodes:
            if not waiting.isdisjoint(node.args):
                waiting.add(node)
        if root not in waiting:
            return [root]
        readers = [node for node in nodes if node in waiting and node not in self.future_states]
        return [arg for node in readers for arg in node.args if arg not in waiting]

    def assign(self, update: Update) -> str:
        value, target = self.name(update.value), self.target(update.target)
        if update.input in self.sharded:
            value += f".shard_like({target})"
        elif self.places.get(update.value, _HOME) != _HOME:
            value += f".to({_HOME})"
        self.lines.append(f"{target}.assign({value})")
        return target

    def assign_at_indices(self, update: Update) -> str:
        view, *indices = update.target.args
        kept = {"value": self.on(update.value, _HOME)}
        kept |= {f"index{n}": self.on(index, _HOME) for n, index in enumerate(indices)}
        kept["target"] = self.target(view)
        if self.lazy:
            self.realize()
        self.lines.append(f"{', '.join(kept)} = {', '.join(kept.values())}")
        if self.temporaries:  # tinygrad refuses while any other lazy tensor reads the buffer
            self.lines.append(f"del {', '.join(self.temporaries)}")
            self.temporaries.clear()
        names = {index: f"index{n}" for n, index in enumerate(indices)}
        self.lines.append(f"{self.spell(update.target, names | {view: 'target'})} = value")
        return self.define("target", keep=True)

    def target(self, node: Node) -> str:
        """A view of its own, on the input as it is now."""
        if node.op == "input":
            return self.whole_input(node, keep=True)
        return self.define(self.spell(node, {node.args[0]: self.target(node.args[0])}), keep=True)

    def output(self, position: int) -> None:
        if position not in self.outputs:
            node = self.graph.outputs[position]
            text = f"{self.name(node)}.{'clone' if self.may_alias(node) else 'contiguous'}()"
            self.outputs[position] = self.define(text, keep=True)
            self.lazy[self.outputs[position]] = self.reads(node)

    def may_alias(self, node: Node) -> bool:
        """Whether `contiguous` could give a view of a buffer that this or a later call changes."""
        values = [update.value for update in self.graph.updates]
        if node.op == "contiguous" and node not in values:
            source = node.args[0]
            if len(source.args) > 1 and source not in values:  # no view has two operands
                return False
        return bool(values or self.graph.replay)

    def read_early(self, node: Node) -> None:
        # `assign` changes an input's own Tensor, and an op that does nothing returns that Tensor.
        is_a_buffer = node.op == "input" or node in self.sharded.values() or node in self.written
        text = f"{self.name(node)}.{'clone' if is_a_buffer else 'detach'}()"
        name, reads = self.define(text, keep=True), self.reads(node)
        self.early[node], self.lazy[name] = name, reads

    def realize(self) -> None:
        for name in self.early.values():
            if name in self.lazy:  # realizing a view would not copy it
                self.lines.append(f"{name} = {name}.clone()")
        if self.lazy:
            self.lines.append(f"Tensor.realize({', '.join(self.lazy)})")
        self.lazy.clear()
        self.names.clear()

    def reads(self, root: Node, skipped: Iterable[Node] = ()) -> set[Node]:
        """The inputs whose buffers a node would read if it were computed now."""
        nodes = set(walk([root], {*skipped, *self.early, *self.written})).difference(skipped)
        found: set[Node] = set()
        for node in nodes:
            if node in self.early:
                found |= self.lazy.get(self.early[node], set())
            elif node in self.written:
                found.add(self.written[node][1])
            elif node.op == "input":
                found.add(node)
        return found

    def name(self, root: Node) -> str:
        """Write whatever a node needs that has no name yet."""
        self.names |= {node: name for node, (name, _) in self.written.items()} | self.early
        for node in walk([root], self.names):
            if node in self.names or (node.op == "constant" and node != root):
                continue
            if node.op == "input":
                self.names[node], self.places[node] = self.whole_input(node), _HOME
            else:
                self.names[node] = self.define(self.placed(node))
        return self.names[root]

    def whole_input(self, node: Node, keep: bool = False) -> str:
        """The buffer has the greatest sizes, so a call's input is its leading part."""
        if "shape" not in node.attrs:
            return str(node)
        return self.define(f"{node}.shrink_to({with_sizes(node.attrs['shape'], self.sizes)})", keep)

    def placed(self, node: Node) -> str:
        """A node's expression, with its operands brought to the devices of the first that moved."""
        if node.op == "transfer":
            self.places[node] = f"device({node.attrs['device']})"
            return f"{self.name(node.args[0])}.to({self.places[node]})"
        if node.op == "shard":
            place = self.places[node] = f"devices({node.attrs['devices']})"
            if node in self.sharded.values():
                return self.name(node.args[0])
            if node.attrs["axis"] is None:
                return f"{self.name(node.args[0])}.to({place})"
            return f"{self.on(node.args[0], _HOME)}.shard({place}, {node.attrs['axis']})"
        operands = [arg for arg in node.args if arg.op != "constant"]
        moved = (self.places[arg] for arg in operands if self.places[arg] != _HOME)
        place = self.places[node] = next(moved, _HOME)
        text = self.spell(node, {arg: self.on(arg, place) for arg in operands})
        # A `function` would capture a size's Variable, and hide what a later update waits for.
        is_plain = not (self.sizes or self.graph.updates)
        return perhaps_nested(node, text, self.names.values()) if is_plain else text

    def on(self, node: Node, place: str) -> str:
        name = self.names.get(node) or self.name(node)
        return name if self.places[node] == place else f"{name}.to({place})"

    def spell(self, node: Node, names: dict[Node, str]) -> str:
        if node.sizes:
            attrs = {key: with_sizes(value, self.sizes) for key, value in node.attrs.items()}
            node = replace(node, attrs=Attributes(**attrs), shape=attrs.get("shape", node.shape))
        return expression(node, names)

    def define(self, text: str, keep: bool = False) -> str:
        name = f"t{len(self.lines) + 1}"
        self.lines.append(f"{name} = {text}")
        if not keep:
            self.temporaries.append(name)
        return name
