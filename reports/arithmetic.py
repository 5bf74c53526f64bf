"""The measured arithmetic of backends, side by side. These are facts, and decide no verdict."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from conformance.dtypes import FORMATS
from conformance.probes import explain
from conformance.results import Arithmetic, BackendRecord, Results
from conformance.support.text import counted

_FLOAT32_BITS = 24


class Fact(NamedTuple):
    words: str  # empty if it could not be measured
    is_notable: bool = False  # it loses precision or reproducibility, which a reader may not expect


# An op and dtype -> a set of facts -> the backends that have them
Table = dict[tuple[str, str], dict[tuple[Fact, ...], list[str]]]


def newest(records: Iterable[BackendRecord]) -> list[Arithmetic]:
    """Each run measures only what its cases use. `records` are a backend's, the oldest first."""
    measured = (each for record in records for each in record.get("arithmetic", ()))
    return sorted({_key(each): each for each in measured}.values(), key=_key)


def table(backends: Iterable[tuple[str, Sequence[Arithmetic]]]) -> Table:
    found: Table = {}
    for name, measurements in backends:
        for each in measurements:
            found.setdefault(_key(each), {}).setdefault(_facts(each), []).append(name)

    def order(key: tuple[str, str]) -> tuple[bool, str, bool, int]:
        op, dtype = key
        return op != "matmul", op, dtype != "float32", -_precision(dtype)

    return {key: found[key] for key in sorted(found, key=order)}


def explanations(results: Results) -> Iterator[str]:
    """A sentence for each backend whose arithmetic may explain its failures."""
    for name in results["backends"]:
        # A later version's file may have a dtype or a profile's rule that this one lacks.
        with suppress(KeyError, TypeError, ValueError):
            if found := explain(results, name):
                failures = counted(found.failures, "failure")
                yield f"On {name}, {'; '.join(found.facts)}. That may explain {failures}."


def _key(measured: Arithmetic) -> tuple[str, str]:
    return measured["op"], measured["dtype"]


def _precision(dtype: str) -> int:
    return FORMATS[dtype].precision if dtype in FORMATS else 0


def _facts(measured: Arithmetic) -> tuple[Fact, ...]:
    """In the order of the columns in templates/parts.html.jinja."""
    precision = _precision(measured["dtype"])

    def bits(count: int | None, usual: int, more: str = "") -> Fact:
        return Fact("") if count is None else Fact(f"{count} bits{more}", count < usual)

    def either(value: bool | None, usual: str, notable: str) -> Fact:
        return Fact("") if value is None else Fact(usual if value else notable, not value)

    is_wider = measured.get("accumulator_wider", False)
    accumulator = " or more" * is_wider
    if "block" in measured:
        accumulator += f", in blocks of {measured['block']}"
    if "block_bits" in measured:
        accumulator += f" aligned to {measured['block_bits']}"
    rounding, flushes = measured.get("rounding", ""), measured.get("flushes_subnormals")
    return (
        bits(measured.get("operand_bits"), precision),
        bits(
            measured.get("accumulator_bits"),
            0 if is_wider else max(precision, _FLOAT32_BITS),
            accumulator,
        ),
        Fact(rounding, rounding == "truncate"),
        either(None if flushes is None else not flushes, "kept", "flushed"),
        Fact({True: "fused", False: "separate", None: ""}[measured.get("fused")]),
        either(measured.get("repeatable"), "same bits", "bits differ"),
        either(measured.get("batch_invariant"), "same bits", "bits differ"),
    )
