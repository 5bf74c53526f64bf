"""Each op under each feature: updated in place, replayed, of dynamic size, sharded, rescheduled."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from conformance import Case, Level, Node, Random, Update, op
from conformance.generator import features, roles
from conformance.generator.classes import TYPICAL, class_of
from conformance.generator.growth import Growth, Program
from conformance.generator.views import KINDS
from conformance.ops import Elementwise, Movement, Op, Operand, Reduction

from .applied import usual_dtype, usual_options, usual_shape
from .chains import DATA, UNUSUAL_DATA, new_growth
from .shorthand import standard_if

# No sample has an axis of either length, so each marks the axes that belong together.
_VARYING, _SPLIT = 11, 12
_SPLIT_IN_THREE = 15  # no other count of devices divides it
_SEEDS = 10
_EVERY_VARIATION = ("add", "sum", "matmul", "transpose")  # the ops that meet them all in `standard`

Finish = Callable[[Growth, Node], Program]  # makes a program of the op's node


def level_of(record: Op) -> Level:
    """`quick` has one op of each class. Of elementwise ops, `standard` has the typical ones."""
    members = TYPICAL[class_of(record.name)].split()
    if record.name == members[0]:
        return "quick"
    return standard_if(record.name in members or not isinstance(record, Elementwise))


def _cases(
    record: Op,
    name: str,
    level: Level,
    finish: Finish,
    lengths: Mapping[int, int] = {},
    row: Mapping[str, str] = {},
) -> list[Case]:
    """One case, or none if the op cannot be in such a program. `name` is `family/variant`.

    `lengths` replaces some of the usual shape's, by axis.
    """
    dtype, (family, variant) = usual_dtype(record), name.split("/")
    shape = tuple(lengths.get(axis, n) for axis, n in enumerate(usual_shape(record)))
    attempts = itertools.product((usual_options(record), {}), (*DATA, *UNUSUAL_DATA))
    for attempt, (options, data) in enumerate(attempts):
        random = Random(f"{record.name} {shape} {attempt}")
        growth = new_growth(data, random, dtype)
        with suppress(ValueError):
            node = roles.apply(growth, record, Operand(shape, dtype), random, {**options, **row})
            program = finish(growth, growth.telling(node))
            if program.graph.inputs:
                return [program.case(f"{family}/{record.name}/{dtype}/{variant}", level)]
    return []


def _then(*steps: Callable[[Program], Program]) -> Finish:
    """The op alone, with features added by these steps."""

    def finish(growth: Growth, node: Node) -> Program:
        program = growth.program([node])
        for step in steps:
            program = step(program)
        return program

    return finish


def _axes(record: Op) -> Iterator[tuple[int, Level]]:
    """An op with an axis works along axis 1. The typical ops also meet one across it."""
    level, along = level_of(record), int("axis" in record.options)
    is_typical = record.name in TYPICAL[class_of(record.name)].split()
    if not is_typical and not isinstance(record, Movement | Reduction):
        level = "full"  # backends build it from those, in many kernels
    for axis in range(len(usual_shape(record))):
        is_standard = is_typical and (axis < along or class_of(record.name) == "product")
        yield axis, level if axis == along else standard_if(is_standard)


def state_cases(record: Op) -> Iterator[Case]:
    def over_its_operand(growth: Growth, node: Node) -> Program:
        """The result is written backwards into the buffer that the op reads."""
        x = next((arg for arg in node.args if arg.dtype == usual_dtype(record)), None)
        x = x or growth.new(node.shape, dtype=node.dtype)
        flat = [op("reshape", each, shape=(each.size,)) for each in (x, node)]
        count = min(x.size, node.size)
        target, value = (op("slice", each, start=(0,), stop=(count,)) for each in flat)
        value = value if value.dtype == x.dtype else op("cast", value, dtype=x.dtype)
        return growth.program([], [Update(target, op("flip", value))])

    def into_a_view(growth: Growth, node: Node) -> Program:
        """A compiler lets the op's own kernel store the result, with the strides of the view."""
        view = Random(record.name).pick(("strided", "gapped", "permuted"))
        return growth.program([], [Update(growth.view(view, node.shape, dtype=node.dtype), node)])

    def beside_its_reader(growth: Growth, node: Node) -> Program:
        return growth.program([op("max", node, axis=0), node])

    level = level_of(record)
    yield from _cases(record, "state/over-its-operand", level, over_its_operand)
    if record.name in TYPICAL[class_of(record.name)].split():
        yield from _cases(record, "state/into-a-view", "standard", into_a_view)
    if level == "quick":
        yield from _cases(record, "state/output-and-read", level, beside_its_reader)

    first, as_arguments = Random(record.name).pick(KINDS), _then(features.with_strided_arguments)
    for view in KINDS if record.name in _EVERY_VARIATION else [first]:
        row = dict.fromkeys("ab"[: max(record.arity, 1)], view)
        own = level if view == first else "standard"
        yield from _cases(record, f"state/{view}-argument", own, as_arguments, row=row)


def replay_cases(record: Op) -> Iterator[Case]:
    yield from _cases(record, "replay/op", level_of(record), _then(features.replayed))
    if isinstance(record, Elementwise) and record.arity == 2:
        # A JIT may take a number that it is given for a constant, and keep it.
        finish = _then(features.with_scalar_arguments, features.replayed)
        row = {"b": "single"}
        yield from _cases(record, "replay/scalar-argument", level_of(record), finish, row=row)


def dynamic_cases(record: Op) -> Iterator[Case]:
    finish = _then(partial(features.dynamic, length=_VARYING))
    for axis, level in _axes(record):
        yield from _cases(record, f"dynamic/axis{axis}", level, finish, {axis: _VARYING})

    def then_summed(growth: Growth, node: Node) -> Program:
        """The result's shape no longer shows the size, so a stale one goes unnoticed."""
        total = op("sum", op("cast", node, dtype="int32") if node.dtype == "bool" else node)
        return features.replayed(features.dynamic(growth.program([total]), _VARYING))

    for axis in (0, 1) if level_of(record) == "quick" else ():
        name = f"dynamic/axis{axis}-then-sum"
        yield from _cases(record, name, "standard", then_summed, {axis: _VARYING})


def device_cases(record: Op) -> Iterator[Case]:
    split = partial(features.sharded, length=_SPLIT)
    for axis, level in _axes(record):
        devices, length = (3, _SPLIT_IN_THREE) if level == "quick" else (2, _SPLIT)
        finish = _then(partial(features.sharded, length=length, devices=devices))
        yield from _cases(record, f"devices/axis{axis}-of-{devices}", level, finish, {axis: length})
    for view in KINDS if record.name in _EVERY_VARIATION else ():
        row, finish = {"ab"[record.arity - 1]: view}, _then(partial(split, devices=2))
        yield from _cases(record, f"devices/{view}-of-2", "standard", finish, {1: _SPLIT}, row)
    if level_of(record) == "quick" or record.name in ("roll", "flip", "concatenate"):
        # Each shard has an axis of length 1, which may pass for a broadcast.
        finish = _then(partial(features.sharded, length=4, devices=4))
        yield from _cases(record, "devices/axis1-one-each", "standard", finish, {1: 4})
    if level_of(record) == "quick":
        finish = _then(partial(split, devices=4), partial(features.scheduled, seed=1))
        yield from _cases(record, "devices/axis0-of-4-seed1", "standard", finish, {0: _SPLIT})
        finish = _then(partial(features.dynamic, length=_VARYING), partial(split, devices=2))
        for axis, varying in itertools.permutations(range(3), 2):
            name = f"devices/axis{axis}-of-2-dynamic{varying}"
            level = standard_if(max(axis, varying) < 2 or record.name in _EVERY_VARIATION)
            yield from _cases(record, name, level, finish, {axis: _SPLIT, varying: _VARYING})


def schedule_cases(record: Op) -> Iterator[Case]:
    """One op of each class, at a ragged size, with a reader that is fused into its kernel."""

    def with_a_reader(seed: int, growth: Growth, node: Node) -> Program:
        bias = growth.new(node.shape[-1:], dtype=node.dtype)
        output = op("maximum" if node.dtype == "bool" else "subtract", node, bias)
        return features.scheduled(growth.program([output]), seed)

    if level_of(record) == "quick":
        seeds = Random(record.name).permutation(_SEEDS).tolist()
        levels: list[Level] = ["quick", "standard", "full", "full", "full"]
        for seed, level in zip(seeds, levels, strict=False):
            name, finish = f"schedule/with-a-reader-seed{seed}", partial(with_a_reader, seed)
            yield from _cases(record, name, level, finish, {0: 4, 2: 17})
