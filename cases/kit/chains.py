"""Each operand of an op in each role, and the op read by each class: what optimisers match.

Compiling is the cost, so one graph meets several needs. In

    exp(sum(exp(flip(a))))

`exp` reads a flipped view, is read by a reduction, and reads a reduction. A need is a factor with
one value, such as ("a", "flipped") or ("reader", "reduction"). The data is exact, and every step
keeps its values varied, so that a wrong one shows at the end.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from conformance import Case, Level, Node, Random, op
from conformance.dtypes import Shape
from conformance.generator import roles, values
from conformance.generator.builder import words
from conformance.generator.classes import CLASSES, class_of, typical
from conformance.generator.growth import Data, Growth
from conformance.generator.views import KINDS
from conformance.ops import Elementwise, Op, Operand

from .applied import usual_options, usual_shape

# Beside each class: the same op again, and two ops that both read the result.
READERS = (*CLASSES, "itself", "two")
DATA = [
    Data(each)
    for signed in (values.exact, values.fractions)
    for each in (signed, partial(values.magnitudes, signed))
]
# For ops that need zeros, special values or no ties, and for a logarithm of padding.
UNUSUAL_DATA = [
    Data(values.few),
    Data(values.whole(0, 1)),
    Data(values.fractions),
    Data(values.distinct),
    Data(values.positive, wild=True),
    Data(values.sprinkled(values.exact, values.non_finite, 2), wild=True),
]
# For a // (b // c) and a % (b % c), whose inner result must not be zero.
_NEVER_DIVISIBLE = (values.whole(-99, 99), values.one_of(-13, 11, 13), values.whole(2, 5))
# A cast in a chain keeps to these, which nearly every backend has.
_COMMON_DTYPES = ("float32", "float16", "int32", "int8", "uint8", "bool")
_ATTEMPTS = 16  # at one need. Three times as many follow, on unusual data.
_ROUNDS = 2  # of a reader followed by the op again

Need = tuple[str, str]


def needs_of(record: Op) -> list[Need]:
    names = roles.operand_names(record)
    # With one operand, a constant leaves nothing but constants, which `edges` has.
    kinds = roles.ROLES if len(names) > 1 else (*KINDS, *CLASSES)
    found = [(name, role) for role in kinds for name in names if (name, role) != ("a", "same")]
    return [*(("reader", reader) for reader in READERS), *found]


@dataclass
class _Chain:
    """One attempt at a graph."""

    record: Op
    growth: Growth
    random: Random
    pending: list[Need]
    failures: Counter[Need]  # over all attempts, so that the easiest needs are tried first
    accept: Callable[[Node], Node]  # raises ValueError for a step that is of no use
    met: list[Need] = field(default_factory=list)
    words: list[str] = field(default_factory=list)

    def unmet(self, factor: str) -> list[str]:
        needs = [need for need in self.pending if need[0] == factor and need not in self.met]
        return [value for _, value in sorted(needs, key=lambda need: self.failures[need])]

    def apply(self, x: Node | Operand, row: dict[str, str], alone: bool = False) -> Node:
        """Unless `alone`, each operand without a role in the row gets one that is still needed."""
        chosen = {name: row[name] for name in roles.OPERANDS if name in row}

        def supply(wanted: Operand, before: Sequence[Node]) -> Node | None:
            name = roles.OPERANDS[len(before) : len(before) + 1]
            for role in self.unmet(name)[:4] if not alone and name not in row else ():
                with suppress(ValueError):
                    node = roles.in_role(
                        self.growth, role, self.record, self.random, wanted, before
                    )
                    chosen[name] = role
                    return self.growth.checked(node)
                chosen.pop(name, None)
                self.failures[name, role] += 1
            return None

        try:
            node = roles.apply(self.growth, self.record, x, self.random, row, supply)
            self.accept(node)
        except ValueError:
            self.failures.update(chosen.items())
            raise
        self.met += chosen.items()
        self.words += [] if self.words else [self._named(chosen)]
        return node

    def _named(self, chosen: dict[str, str]) -> str:
        names = roles.operand_names(self.record)
        return "-by-".join(chosen.get(name, "input") for name in names) or "alone"

    def read(self, x: Node, reader: str) -> Node:
        if reader == "two":
            both = [self._read_by(kind, x) for kind in ("function", "reduction")]
            node = side_by_side(*both)
        else:
            node = self._read_by(reader, x)
        if self.accept(node).size < min(x.size, 3):
            raise ValueError("so few values would hide a misplaced one")
        self.met.append(("reader", reader))
        self.words.append(f"then-{reader}")
        return node

    def _read_by(self, kind: str, x: Node) -> Node:
        record = self.record if kind == "itself" else typical(kind, x.dtype, self.random)
        # Optimisers look for constants beside an op, as a bias or a scale is.
        has_second = record.arity > 1 and record.name != "where"
        row = {"b": self.random.pick(["", "", "scalar", "constant"])} if has_second else {}
        return roles.apply(self.growth, record, x, self.random, row)

    def again(self, x: Node, kind: str) -> Node:
        """The op on its own reader's result, if that meets a need."""
        names = roles.operand_names(self.record)
        name = names[self.record.sample(x, self.random).operands.index(x)]
        if kind not in self.unmet(name) and not any(map(self.unmet, names.replace(name, ""))):
            raise ValueError("nothing is to be gained")
        for alone in (False, False, True):
            with suppress(ValueError):
                node = self.apply(x, {}, alone)
                self.met.append((name, kind))
                return node
        raise ValueError("it does not suit those values")

    def extended(self, x: Node, reader: str) -> Node:
        """`x`, then readers and the op in turn for as long as they fit. `reader` has to fit."""
        x = self.read(x, reader) if reader else x
        with suppress(ValueError):
            for _ in range(_ROUNDS):
                readers = self.unmet("reader")
                if not reader and readers:
                    x = self.read(x, reader := self.random.pick(readers))
                x, reader = self.again(x, reader), ""
        return x


def side_by_side(*nodes: Node) -> Node:
    """One output that shows all of these, for backends that have only one."""
    return op("concatenate", *(op("reshape", node, shape=(node.size,)) for node in nodes))


def new_growth(data: Data, random: Random, dtype: str) -> Growth:
    """It refuses empty nodes, and features and unusual dtypes, which keep backends from a case."""

    def is_common(node: Node) -> bool:
        is_cast = node.op in ("cast", "bitcast")
        is_unusual = is_cast and node.dtype not in (dtype, *_COMMON_DTYPES)
        return not (node.feature or is_unusual or 0 in node.shape)

    return Growth(data, random, is_common)


def cases(record: Op, dtype: str, level: Level) -> Iterator[Case]:
    """Graphs that together meet every need that can be met in this dtype."""
    pending, data, failures = needs_of(record), DATA[0], Counter[Need]()
    while pending:
        for attempt in range(4 * _ATTEMPTS):
            random = Random(f"chain {record.name} {dtype} {pending[0]} {attempt}")
            growth = new_growth(_data_for(attempt, data, random), random, dtype)
            # Some results cannot vary, such as whether an integer that was cast is NaN.
            accept = growth.telling if attempt < 3 * _ATTEMPTS else growth.checked
            chain = _Chain(record, growth, random, pending, failures, accept)
            with suppress(ValueError):
                program = growth.program([_grown(chain, dtype, alone=attempt > 7)])
                yield program.case(f"fused/{record.name}/{dtype}/{words(*chain.words)}", level)
                pending, data = [need for need in pending if need not in chain.met], growth.data
                break
        else:
            pending = pending[1:]


def _data_for(attempt: int, last_suited: Data, random: Random) -> Data:
    if attempt >= 3 * _ATTEMPTS + _ATTEMPTS // 2:
        # An inexact result that is compared must have no ties.
        return Data(partial(values.magnitudes, values.ordinary) if attempt % 2 else values.ordinary)
    if attempt >= _ATTEMPTS:
        return random.pick(UNUSUAL_DATA)
    return random.pick(DATA) if attempt % 2 else last_suited


def _shape(record: Op, random: Random) -> Shape:
    """Mostly one that is quick to compile. No elementwise op cares about a batch."""
    shapes = sorted(list(record.shapes.values())[:2], key=len)
    simple = (1, 2, shapes[0][-1]) if isinstance(record, Elementwise) else shapes[0]
    return random.pick([*[simple] * 5, shapes[-1]])


def _grown(chain: _Chain, dtype: str, alone: bool) -> Node:
    """A graph that meets the first need. Unless `alone`, the other operands get roles too."""
    (name, value), record, random = chain.pending[0], chain.record, chain.random
    shape = _shape(record, random)
    row = usual_options(record) if alone and random.pick([False, True]) else {}
    if name != "reader":
        return chain.extended(chain.apply(Operand(shape, dtype), row | {name: value}, alone), "")
    return chain.extended(chain.apply(Operand(shape, dtype), row, alone), value)


def sibling_cases(record: Op, dtype: str, level: Level) -> Iterator[Case]:
    """The op twice on one input, in two ways, which a compiler may merge or take for the same."""
    for attempt in range(_ATTEMPTS):
        random = Random(f"siblings {record.name} {dtype} {attempt}")
        growth = new_growth(random.pick(DATA), random, dtype)
        with suppress(ValueError):
            x = growth.new(_shape(record, random), dtype=dtype)
            # An op with no choices to make has another of its class beside it.
            other = record if record.options else typical(class_of(record.name), dtype, random)
            both = [
                growth.telling(roles.apply(growth, each, x, random)) for each in (record, other)
            ]
            if both[0] != both[1] and all(x in node.args for node in both):
                program = growth.program([side_by_side(*both)])
                yield program.case(f"fused/{record.name}/{dtype}/siblings", level)
                return


def nested_cases(record: Op, level: Level) -> Iterator[Case]:
    """The op as its own second operand, as in a - (b - c), where the parentheses matter."""
    if not isinstance(record, Elementwise) or record.arity != 2:
        return
    is_logical = class_of(record.name) == "comparison"
    for dtype in ("bool",) if is_logical else ("float32", "int32"):
        attempts = itertools.product(((None,) * 3, _NEVER_DIVISIBLE), (*DATA, *UNUSUAL_DATA))
        for attempt, (operands, data) in enumerate(attempts):
            growth = new_growth(data, Random(f"nested {record.name} {attempt}"), dtype)
            with suppress(ValueError):
                a, b, c = (growth.new((61,), each, dtype) for each in operands)
                node = growth.checked(op(record.name, a, op(record.name, b, c)))
                yield growth.program([node]).case(f"fused/{record.name}/{dtype}/nested", level)
                break


def residual_cases(record: Op, dtype: str) -> Iterator[Case]:
    """A layer's kernel may absorb an activation, but not while another op reads what went in."""
    if class_of(record.name) in ("product", "window") or record.name.endswith("norm"):
        growth = new_growth(DATA[0], Random(f"residual {record.name}"), dtype)
        with suppress(ValueError):
            x = Operand(usual_shape(record), dtype)
            node = roles.apply(growth, record, x, Random(record.name), usual_options(record))
            program = growth.program([growth.telling(op("add", node, op("relu", node)))])
            yield program.case(f"fused/{record.name}/{dtype}/plus-its-activation")
