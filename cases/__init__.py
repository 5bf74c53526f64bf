"""The catalogue. `kit` derives cases from each op's record, and `families` has those written out.

docs/reference/cases.md says what each level covers.
"""

import importlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from conformance import Case, CaseGroup, Level
from conformance.dtypes import DTYPES, FLOAT8, NUMBERS
from conformance.generator.roles import operand_names
from conformance.ops import OPS, Op

from .kit import (
    axes,
    broadcasts,
    cached,
    chains,
    edges,
    features,
    folding,
    gradients,
    layouts,
    lengths,
    numerics,
    options,
)
from .kit.applied import usual_dtype

# Each module of `families`, with the families that its cases are in.
_WRITTEN_OUT = {
    "sizes": "unary binary reduce matmul softmax layout conv index quantized",
    "constants": "binary",
    "views": "unary binary reduce matmul layout",
    "products": "matmul conv",
    "weights": "layout",
    "attention": "attention",
    "view_chains": "layout",
    **dict.fromkeys(("rewrites", "loops", "identities", "masks", "neighbours"), "fused"),
    **dict.fromkeys(("integer_chains", "ranges", "patterns", "no_ops", "float8"), "fused"),
    "many": "fused layout state",
    **{name: name for name in ("gradient", "model", "state", "replay", "dynamic", "devices")},
    "schedule": "schedule",
    "sequences": "state",
    "large": "binary cast layout matmul reduce",
    "arguments": "dynamic",
}


def cases() -> Iterator[CaseGroup]:
    for record in OPS.values():
        if not record.feature:
            yield from _derived(record)
    for module, families in _WRITTEN_OUT.items():
        for family in families.split():
            yield CaseGroup(family, "smoke", partial(_written_out, module, family))


def _derived(record: Op) -> Iterator[CaseGroup]:
    def group(
        family: str, level: Level, derive: Callable[..., Iterable[Case]], *more: str
    ) -> CaseGroup:
        # A cast's ids are named for its target.
        prefix = family if family == "cast" else f"{family}/{record.name}"
        return CaseGroup(prefix, level, partial(cached.cases, record, derive, *more))

    family, dtype = record.family, usual_dtype(record)
    if record.name in ("cast", "bitcast"):
        targets = DTYPES if record.name == "cast" else NUMBERS
        yield from (group(family, "smoke", numerics.casts, each) for each in (*targets, *FLOAT8))
    else:
        yield group(family, "smoke", numerics.cases)
    yield group(family, "quick", edges.size_cases)
    yield group(family, "quick", options.standard_cases)
    yield group(family, "standard", folding.cases, "standard")
    yield group(family, "standard", folding.class_cases)
    yield group(family, "standard", edges.repeated_cases)
    yield group(family, "standard", edges.unit_axis_cases)
    yield group(family, "standard", edges.lone_element_cases)
    yield group(family, "standard", layouts.cases)
    yield group(family, "standard", axes.cases)
    yield group(family, "standard", broadcasts.cases)
    yield group(family, "quick", lengths.cases)
    yield group(family, "full", options.full_cases)
    yield group(family, "full", folding.cases, "full")

    yield group("fused", "quick", _first_chain, dtype)
    yield group("fused", "standard", _other_chains, dtype)
    yield group("fused", "standard", edges.read_when_empty)
    for other in (each for each in ("int32", "float16") if each in record.dtypes and each != dtype):
        yield group("fused", "full", chains.cases, other, "full")

    if record.differentiable and operand_names(record):
        yield group("gradient", "smoke" if record.name == "tanh" else "quick", gradients.cases)
        yield group("gradient", "standard", gradients.at_extreme_sizes)
        yield group("gradient", "standard", gradients.through_views)
        yield group("gradient", "standard", gradients.in_pairs)
        yield group("gradient", "quick", gradients.other_dtypes)
    level = features.level_of(record)
    yield group("state", level, features.state_cases)
    yield group("replay", level, features.replay_cases)
    yield group("dynamic", level, features.dynamic_cases)
    yield group("devices", level, features.device_cases)
    yield group("schedule", level, features.schedule_cases)


def _first_chain(record: Op, dtype: str) -> Iterable[Case]:
    return itertools.islice(chains.cases(record, dtype, "quick"), 1)


def _other_chains(record: Op, dtype: str) -> Iterator[Case]:
    yield from itertools.islice(chains.cases(record, dtype, "standard"), 1, None)
    yield from chains.sibling_cases(record, dtype, "standard")
    yield from chains.nested_cases(record, "standard")
    yield from chains.residual_cases(record, dtype)


def _written_out(module: str, family: str) -> list[Case]:
    return [case for case in _cases_of(module) if case.id.startswith(f"{family}/")]


@cache
def _cases_of(module: str) -> list[Case]:
    return list(importlib.import_module(f".families.{module}", __name__).cases())
