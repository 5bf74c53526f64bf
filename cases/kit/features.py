"""Each op under each feature: updated in place, replayed, of dynamic size, sharded, rescheduled."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from conformance import Case, Level, Node, Random, Update, op
from conformance.dtypes import Shape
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
_SEEDS = 10

Finish = Callable[[Growth, Node], Program]  # from the op's node


def level_of(record: Op) -> Level:
    """Features treat elementwise ops alike, so the typical ones stand for the rest."""
    members = TYPICAL[class_of(record.name)].split()
    if record.name == members[0]:
        return "quick"
    return standard_if(record.name in members or not isinstance(record, Elementwise))


def _program(
    record: Op, shape: Shape, finish: Finish, row: Mapping[str, str] = {}
) -> Program | None:
    """None if the op cannot be in such a program."""
    dtype = usual_dtype(record)
    tries = itertools.product((usual_options(record), {}), (*DATA, *UNUSUAL_DATA))
    for attempt, (options, data) in enumerate(tries):
        random = Random(f"{record.name} {shape} {attempt}")
        growth = new_growth(data, random, dtype)
        with suppress(ValueError):
            node = roles.apply(growth, record, Operand(shape, dtype), random, {**options, **row})
            return finish(growth, growth.telling(node))
    return None


def _case(record: Op, family: str, form: str, program: Program | None, level: Level) -> list[Case]:
    case_id = f"{family}/{record.name}/{usual_dtype(record)}/{form}"
    return [program.case(case_id, level)] if program else []


def _alone(growth: Growth, node: Node) -> Program:
    return growth.program([node])


def _with_lengths(record: Op, lengths: dict[int, int]) -> Shape:
    return tuple(lengths.get(axis, n) for axis, n in enumerate(usual_shape(record)))


def _axes(record: Op) -> Iterator[tuple[int, Level]]:
    """Axis 1 is the one that an op works along. The typical ops also meet one across it."""
    level, along = level_of(record), int("axis" in record.options)
    is_typical = record.name in TYPICAL[class_of(record.name)].split()
    if not is_typical and not isinstance(record, Movement | Reduction):
        level = "full"  # it is made of those, in many kernels
    for axis in range(len(usual_shape(record))):
        is_standard = is_typical and (axis < 2 * along or class_of(record.name) == "product")
        yield axis, level if axis == along else standard_if(is_standard)


def state_cases(record: Op) -> Iterator[Case]:
    def over_its_operand(growth: Growth, node: Node) -> Program:
        """The result goes backwards into the buffer that the op reads."""
        x = next((arg for arg in node.args if arg.dtype == usual_dtype(record)), None)
        x = x or growth.new(node.shape, dtype=node.dtype)
        flat = [op("reshape", each, shape=(each.size,)) for each in (x, node)]
        count = min(x.size, node.size)
        target, value = (op("slice", each, start=(0,), stop=(count,)) for each in flat)
        value = value if value.dtype == x.dtype else op("cast", value, dtype=x.dtype)
        return growth.program([], [Update(target, op("flip", value))])

    def with_its_reader(growth: Growth, node: Node) -> Program:
        return growth.program([op("max", node, axis=0), node])

    shape, level = usual_shape(record), level_of(record)
    yield from _case(
        record, "state", "over-its-operand", _program(record, shape, over_its_operand), level
    )
    outputs = level if level == "quick" else "full"
    yield from _case(
        record, "state", "output-and-read", _program(record, shape, with_its_reader), outputs
    )


def replay_cases(record: Op) -> Iterator[Case]:
    level, shape = level_of(record), usual_shape(record)
    if roles.operand_names(record) and (program := _program(record, shape, _alone)):
        yield from _case(record, "replay", "op", features.replayed(program), level)
    # A JIT may take a number that it is given for a constant, and keep it.
    is_binary = isinstance(record, Elementwise) and record.arity == 2
    if is_binary and (program := _program(record, shape, _alone, row={"b": "single"})):
        program = features.replayed(features.with_scalar_arguments(program))
        yield from _case(record, "replay", "scalar-argument", program, level)


def dynamic_cases(record: Op) -> Iterator[Case]:
    def finish(growth: Growth, node: Node) -> Program:
        return features.dynamic(growth.program([node]), _VARYING)

    for axis, level in _axes(record):
        shape = _with_lengths(record, {axis: _VARYING})
        yield from _case(record, "dynamic", f"axis{axis}", _program(record, shape, finish), level)


def device_cases(record: Op) -> Iterator[Case]:
    def split(devices: int, varies: bool, growth: Growth, node: Node) -> Program:
        program = growth.program([node])
        if not program.graph.inputs:
            raise ValueError("there is nothing to split")
        return features.sharded(
            features.dynamic(program, _VARYING) if varies else program, _SPLIT, devices
        )

    for axis, level in _axes(record):
        devices, shape = 3 if level == "quick" else 2, _with_lengths(record, {axis: _SPLIT})
        finish = partial(split, devices, False)
        yield from _case(
            record, "devices", f"axis{axis}-of-{devices}", _program(record, shape, finish), level
        )
    if level_of(record) == "quick":
        for axis, varying in itertools.permutations(range(3), 2):
            shape = _with_lengths(record, {axis: _SPLIT, varying: _VARYING})
            form, finish = f"axis{axis}-of-2-dynamic{varying}", partial(split, 2, True)
            yield from _case(
                record,
                "devices",
                form,
                _program(record, shape, finish),
                "standard"
                if axis + varying < 2 or record.name in ("add", "sum", "transpose")
                else "full",
            )


def schedule_cases(record: Op) -> Iterator[Case]:
    def with_a_reader(growth: Growth, node: Node) -> Program:
        bias = growth.new(node.shape[-1:], dtype=node.dtype)
        return growth.program([op("maximum" if node.dtype == "bool" else "subtract", node, bias)])

    ragged, first = _with_lengths(record, {0: 4, 2: 17}), len(record.name) % _SEEDS
    if level_of(record) == "quick" and (program := _program(record, ragged, with_a_reader)):
        for seed in range(_SEEDS):
            levels: dict[int, Level] = {first: "quick", (first + _SEEDS // 2) % _SEEDS: "standard"}
            form, level = f"with-a-reader-seed{seed}", levels.get(seed, "full")
            yield from _case(record, "schedule", form, features.scheduled(program, seed), level)


def view_argument_cases(record: Op) -> Iterator[Case]:
    """Operands that the call passes as views."""
    level, shape = level_of(record), usual_shape(record)
    count = len(KINDS) if record.name in ("add", "sum", "matmul") else 1
    views = [KINDS[(len(record.name) + turn) % len(KINDS)] for turn in range(count)]
    for position, view in enumerate(views):
        program = _program(
            record, shape, _alone, row=dict.fromkeys("ab"[: max(record.arity, 1)], view)
        )
        program = program and features.with_strided_arguments(program)
        own = "standard" if position and level == "quick" else level
        yield from _case(record, "state", f"{view}-argument", program, own)
