"""From the binades of a sweep to its record in the results, and to lines of text."""

import math
from collections.abc import Iterator, Sequence

from ..numerics.display import describe_error
from ..oracle.diagnosis import describe_sample, finite_or_none
from ..results import Sample, Status, Sweep
from .binade import Binade


def record(name: str, backend: str, binades: Sequence[Binade], complete: bool) -> Sweep:
    values = sum(binade["values"] for binade in binades)
    wrong = sum(binade["wrong"] for binade in binades)
    unexcused = sum(binade["unexcused"] for binade in binades)
    status = Status.KNOWN if wrong else Status.PASS if values else Status.UNJUDGED
    sweep = Sweep(
        op=name,
        backend=backend,
        status=Status.FAIL if unexcused else status if complete else Status.NOT_RUN,
        values=values,
        wrong=wrong,
        unexcused=unexcused,
        complete=complete,
        curve=[(b["at"], b["worst"]["ulp"], b["worst"]["bound"]) for b in binades if "at" in b],
    )
    if values and (largest := finite_or_none(max(b["max_ulp"] for b in binades))) is not None:
        sweep["max_ulp"] = largest
    if samples := [binade["worst"] for binade in binades if "worst" in binade]:
        sweep["worst"] = max(samples, key=_error)
    if samples := [binade["new_fault"] for binade in binades if "new_fault" in binade]:
        sweep["worst_unexcused"] = max(samples, key=_error)
    if any(binade.get("modelled") for binade in binades):
        sweep["modelled"] = True
    return sweep


def _error(sample: Sample) -> float:
    return math.inf if sample["ulp"] is None else sample["ulp"]


def lines(sweep: Sweep) -> Iterator[str]:
    heading = f"{sweep['op']} on {sweep['backend']}: {sweep['status']}"
    yield f"{heading}: {sweep['reason']}" if "reason" in sweep else heading
    if not sweep["values"]:
        return
    counts = f"  {sweep['values']:,} values compared, {sweep['wrong']:,} outside the bound"
    yield counts + (f", {sweep['unexcused']:,} of them in no deviation" if sweep["wrong"] else "")
    modelled = " (modelled, not the hardware's)" if sweep.get("modelled") else ""
    yield f"  largest finite error: {describe_error(sweep.get('max_ulp'))}{modelled}"
    if worst := sweep.get("worst"):
        yield f"  worst: {_describe(worst)}"
    if (unexcused := sweep.get("worst_unexcused")) and unexcused != worst:
        yield f"  worst in no deviation: {_describe(unexcused)}"


def _describe(sample: Sample) -> str:
    text = describe_sample(sample)
    if sample["ulp"] is None:
        return text
    return f"{text}: {describe_error(sample['ulp'])} against {describe_error(sample['bound'])}"
