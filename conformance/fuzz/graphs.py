"""From a seed and an index to a case: the catalogue's factors, drawn at random and deeper.

Each graph has a theme. A deep one draws on only a few ops, so that the same ones meet again and
again, as a rewrite needs. A wide one holds many pairs of ops side by side.
Every third graph begins with the next pair of ops, in a seeded order.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..generator import features, values
from ..generator.growth import Data, Program
from ..graph.case import Case
from ..graph.dtypes import FLOATS, INTEGERS, Shape
from ..graph.graph import Update
from ..graph.node import Node, walk
from ..graph.protocol import Capabilities
from ..graph.random import Random
from ..ops import Op, op
from .tree import MOST_OPS, Tree, op_count
from .vocabulary import Vocabulary


class _Theme(NamedTuple):
    classes: str  # an op is drawn of each
    integers: bool = False
    constant_odds: int = 2
    wide: bool = False  # many short branches, in which no later op can hide a wrong value


_ARITHMETIC = "arithmetic arithmetic arithmetic addition comparison"
_THEMES = [
    *[_Theme(_ARITHMETIC, integers=True, constant_odds=5, wide=True)] * 3,
    _Theme("reduction arithmetic addition", constant_odds=5, wide=True),
    _Theme("reduction layout layout padding", wide=True),
    _Theme("layout layout padding", wide=True),
    _Theme(f"{_ARITHMETIC} function selection cast", integers=True, constant_odds=4),
    _Theme("arithmetic addition function comparison selection cast", constant_odds=3),
    _Theme("reduction reduction arithmetic addition function layout", constant_odds=3),
    _Theme("reduction row layout layout padding index addition selection"),
    _Theme("layout layout layout padding padding index addition"),
    _Theme("product layout padding addition arithmetic reduction cast"),
    _Theme("product window row index function padding addition selection"),
]
_EXACT = [values.exact, values.exact, values.positive, values.fractions, values.whole(-40, 40)]
_EDGES = values.sprinkled(values.ordinary, values.extremes, 2)
_DATA = [*map(Data, _EXACT * 2), Data(values.ordinary), Data(_EDGES, wild=True)]
_LENGTHS = (2, 3, 4, 4, 5, 6, 6, 8, 8, 10, 12, 16, 26)
_SIDES = (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16, 17, 31, 32, 33)
_LONG_SIDES = (64, 127, 255, 256, 257, 513, 1_024, 2_053)
_FLAT = (127,)  # enough values for every remainder, in a kernel that is quick to compile
_COMMON_DTYPES = ("float32", "float32", "float32", "int32", "int32", "int32")
_ATTEMPTS = 40
_BRANCHES = 4
_MOST_OUTPUTS = 3
_FEATURE_ODDS = 8
_WRITABLE_VIEWS = ("slice", "transpose", "reshape", "flip")


class Generator:
    """The same claims, seed and index give the same case, whatever was generated before."""

    def __init__(self, claims: Capabilities, seed: int) -> None:
        self._vocabulary, self._seed = Vocabulary(claims), seed
        self._pairs = Random(f"pairs {seed}").permutation(len(self._vocabulary.ops) ** 2)

    def case(self, index: int) -> Case | None:
        """With its data written out. None if the claims are too few to make a graph of two ops."""
        random = Random(f"fuzz {self._seed} {index}")
        for attempt in range(_ATTEMPTS if self._vocabulary.ops else 0):
            pair = self._pair(index // 3) if index % 3 == 2 and attempt < 2 else []
            with suppress(ValueError):
                program = self._program(self._tree(pair, random), random)
                case = program.case(case_id(program.graph.nodes, f"seed{self._seed}-{index}"))
                later = map(case.arrays, range(1, case.call_count if program.graph.replay else 1))
                return Case(case.id, case.graph, [program.arrays, *later], calls=case.calls)
        return None

    def _pair(self, number: int) -> list[Op]:
        ops = self._vocabulary.ops
        return [ops[at] for at in divmod(int(self._pairs[number % len(self._pairs)]), len(ops))]

    def _tree(self, pair: Sequence[Op], random: Random) -> Tree:
        """Raises ValueError if the pair does not suit the input that is drawn."""
        theme, vocabulary = random.pick(_THEMES), self._vocabulary
        data = Data(values.whole(-60, 60)) if theme.integers and theme.wide else random.pick(_DATA)
        tree = Tree(vocabulary, data, theme.constant_odds, random)
        dtype, classes = self._dtype(theme, pair, random), theme.classes.split()
        first = pair[0] if pair else vocabulary.pick(classes[0], dtype, random)
        shape = _shape(first, dtype, random)
        is_flat = theme.integers and not pair and random.pick([False, True, True])
        tree.start(first, _FLAT if is_flat else shape, dtype)
        for record in pair:
            if not any(tree.apply(record, tree.nodes[-1]) for _ in range(2)):
                raise ValueError("the pair does not suit this input")
        (self._widen if theme.wide else self._deepen)(tree, classes, random)
        return tree

    def _deepen(self, tree: Tree, classes: Sequence[str], random: Random) -> None:
        pick = self._vocabulary.pick
        palette = [pick(kind, tree.nodes[0].dtype, random) for kind in classes]
        length, last = random.pick(_LENGTHS), palette[0]
        for _ in range(3 * length):
            if op_count(*tree.nodes) >= length:
                break
            x = tree.nodes[-1]
            if not random.pick(range(2 if x.dtype == "bool" or x.size == 1 else 5)):
                x = random.pick(tree.nodes)
            options = [record for record in (*palette, last) if x.dtype in record.dtypes]
            if x.dtype == "bool" or not options:  # or the graph would stay among the bools
                options += [pick(kind, x.dtype, random) for kind in ("selection", "cast") * 2]
            if tree.apply(record := random.pick(options), x):
                last = record

    def _widen(self, tree: Tree, classes: Sequence[str], random: Random) -> None:
        """A few ops on the first node, and a few on each of those. An op often follows itself."""
        root, pick = tree.nodes[-1], self._vocabulary.pick
        for _ in range(_BRANCHES):
            first = pick(random.pick(classes), root.dtype, random)
            if op_count(*tree.nodes) < _LENGTHS[-1] - _BRANCHES and tree.apply(first, root):
                x = tree.nodes[-1]
                others = [pick(random.pick(classes), x.dtype, random) for _ in range(_BRANCHES)]
                for second in (first, *others) if x.dtype != "bool" else ():
                    tree.apply(second, x)

    def _dtype(self, theme: _Theme, pair: Sequence[Op], random: Random) -> str:
        claimed = self._vocabulary.dtypes
        dtypes = [dtype for dtype in (*_COMMON_DTYPES, *claimed) if dtype in claimed]
        for record in pair:
            dtypes = [dtype for dtype in dtypes if dtype in record.dtypes] or dtypes
        if theme.integers:
            dtypes = [dtype for dtype in dtypes if dtype in INTEGERS] or dtypes
        return random.pick(dtypes)

    def _program(self, tree: Tree, random: Random) -> Program:
        """The tree's ends, with some of the claimed features. Raises ValueError."""
        claimed = self._vocabulary.features
        chosen = {each for each in sorted(claimed) if not random.pick(range(_FEATURE_ODDS))}
        if "outputs" not in chosen:
            tree.stack_ends()
        outputs = tree.ends()[: _MOST_OUTPUTS if "outputs" in claimed else 1]
        if "outputs" in chosen and outputs:  # one that another op reads as well
            outputs = list(dict.fromkeys([*outputs, random.pick(tree.nodes[1:] or outputs)]))
        if "gradients" in chosen and outputs:
            with suppress(ValueError):
                outputs[0] = _gradient(tree, outputs[0], random)
        updates = _update(tree, random) if "updates" in chosen else []
        if (
            not outputs
            or not 2 <= op_count(*outputs, *(each.value for each in updates)) <= MOST_OPS
        ):
            raise ValueError("it has too few ops, or too many")
        return _with_features(tree.growth.program(outputs, updates), chosen, random)


def case_id(nodes: Sequence[Node], name: str) -> str:
    """Named for the last few ops, and for the seed and the index, as in seed7-120."""
    last = [node.op for node in nodes if not node.is_leaf][-3:]
    return f"fuzz/{'-'.join(last) or 'input'}/{nodes[0].dtype}/{name}"


def _shape(record: Op, dtype: str, random: Random) -> Shape:
    """Small, and often with an awkward side. Now and then it has rank 0, or an empty axis."""
    if len(next(iter(record.shapes.values()))) > 3 and dtype != "float64":
        return random.pick(list(record.shapes.values()))  # few other shapes would suit it
    sides = [random.pick(_SIDES) for _ in range(random.pick([1, 2, 2, 2, 3, 3, 4]))]
    most = 48 if dtype == "float64" else 600
    if dtype != "float64" and not random.pick(range(10)):
        sides[random.pick(range(len(sides)))], most = random.pick(_LONG_SIDES), 5_000
    while math.prod(sides) > most:
        shortened = random.pick(range(len(sides)))
        sides[shortened] = -(-sides[shortened] // 2) if sides[shortened] < 64 else sides[shortened]
    usual = tuple(sides) if math.prod(sides) > 3 else (*sides[:-1], 40)
    empty = random.pick(range(len(usual)))
    return random.pick([(), (*usual[:empty], 0, *usual[empty + 1 :]), *[usual] * 28])


def _gradient(tree: Tree, y: Node, random: Random) -> Node:
    inputs = [x for x in walk([y]) if x.op == "input" and x.dtype in FLOATS]
    if not inputs or y.dtype not in FLOATS:
        raise ValueError("nothing has a derivative")
    cotangent = tree.growth.new(y.shape, values.exact, y.dtype)
    return tree.growth.checked(op("gradient", y, random.pick(inputs), cotangent))


def _update(tree: Tree, random: Random) -> list[Update]:
    """An update, if some value fits over an input or a view of one."""

    def is_target(node: Node) -> bool:
        while node.op in _WRITABLE_VIEWS:
            node = node.args[0]
        return node.op == "input"

    updates = [
        Update(target, value)
        for target in filter(is_target, walk(tree.nodes))
        for value in tree.nodes
        if value != target and (value.shape, value.dtype) == (target.shape, target.dtype)
    ]
    return [random.pick(updates)] if updates else []


def _with_features(program: Program, chosen: set[str], random: Random) -> Program:
    """At most one of the features that change how the inputs arrive, and any of the others."""
    graph, plain = program.graph, not program.graph.features & {"updates", "gradients"}
    lengths = sorted({n for x in graph.inputs for n in x.shape if n > 3})
    if "dynamic" in chosen and lengths and "gradients" not in graph.features:
        with suppress(ValueError):
            program = features.dynamic(program, random.pick(lengths))
    elif "devices" in chosen and plain and graph.inputs:
        even = [(n, devices) for n in lengths for devices in (2, 3, 4) if n % devices == 0]
        split = random.pick([*even, None])
        program = features.sharded(program, *split) if split else features.transferred(program)
    elif "strided" in chosen and plain:
        program = features.with_strided_arguments(program)
    if "schedules" in chosen:
        program = features.scheduled(program, random.pick(range(1_000)))
    return features.replayed(program) if "replay" in chosen and graph.inputs else program
