"""How much a backend's deviations could hide.

python tools/faults/ruined.py [BACKEND...] [--select PATTERN...]

Two things are looked for. The output of each case that is `known` for its values is ruined: if it
stays `known`, the entries would hide a backend that returned nonsense. And where an entry says
what an op gives, that is compared with what the backend gave: if the entry predicts a wrong answer
where the backend is right, it would hide a new fault there.
"""

import argparse
import itertools
import sys
from dataclasses import dataclass, field

import numpy as np

from conformance import Unavailable, deviations
from conformance.deviations.scenario import MOST_TRIES, scenarios
from conformance.deviations.selector import Scope
from conformance.dtypes import FORMATS, ITEMSIZE, dtype_of
from conformance.ops.queries import computes
from conformance.oracle import Oracle
from conformance.run import catalogue
from conformance.run.checker import Checker, Reference
from conformance.support.discovery import find_backend
from conformance.worker import Worker

BACKENDS = ("numpy", "ctypes", "gl", "lvp", "amd-rdna3")
LIMITED, LIMIT = ("numpy", "ctypes", "gl"), 10  # how many of their cases may survive each ruin
NARROW = [dtype for dtype in FORMATS if ITEMSIZE[dtype] <= 2]


def noise(output):
    random = np.random.default_rng(0)
    if output.dtype == bool:
        return random.integers(0, 2, output.shape).astype(bool)
    return np.frombuffer(random.bytes(output.nbytes), output.dtype).reshape(output.shape)


def one_percent_off(output):
    with np.errstate(all="ignore"):
        if dtype_of(output) in FORMATS:
            return np.asarray(output.astype(np.float64) * 1.01).astype(output.dtype)
        return output if output.dtype == bool else np.asarray(output + output // 100)


RUINS = {"zeros": np.zeros_like, "noise": noise, "1% off": one_percent_off}


def is_same(x, y):
    """As numbers, so that a zero's sign and a NaN's bits are no ruin."""
    with np.errstate(all="ignore"):
        return bool(np.all((x == y) | ((x != x) & (y != y))))


def survives(entries, profile, reference, output, ruin):
    """A ruin that changes nothing, or that leaves the case a pass, is no matter for deviations."""
    ruined = ruin(output)
    if is_same(ruined, output):
        return False
    findings = reference.oracle().judge(ruined, profile).findings
    excuses = [deviations.excuse(each, reference.case.id, entries) for each in findings]
    return bool(excuses) and all(excuses)


@dataclass
class Mispredictions:
    """Where one rule predicts a wrong answer, and the backend gives a right one."""

    file: str
    values: int = 0
    special: int = 0  # of them, where it predicts NaN or an infinity for a finite answer
    example: str = ""


@np.errstate(all="ignore")
def add_mispredictions(found, entries, profile, reference, output):
    """Only a lone op is looked at. In a chain, a compiler may show a fault or not as it pleases."""
    case, oracle = reference.case, reference.oracle()
    scope, result = Scope(case.graph), case.graph.output
    files = {
        rule: entry.file
        for entry in entries
        for rule in entry.rules
        if entry.check == "value" and rule.is_about_ops and rule.selector.covers(case.id)
        if rule.selector.fits_graph(scope) and not rule.selector.notes
    }
    own = [rule for rule in files if rule.selector.match(result, scope) is not None]
    if not own or [*filter(computes, case.graph.nodes)] != [result] or not result.size:
        return
    right = oracle.compare(output, profile)
    seen = {rule: np.zeros(result.size, bool) for rule in own}
    for scenario in itertools.islice(scenarios(scope, list(files)), MOST_TRIES):
        adjusted = Oracle(case.graph, reference.inputs(), adjust=scenario.adjust)
        predicted = adjusted.compare(output, profile)
        taken = [each.rule for each in scenario.taken if each.node == result]
        # With one rule in effect there is no doubt whose prediction it is.
        if len(set(taken)) != 1:
            continue
        rule, value = taken[0], predicted.expected.low
        wrong = right.right & ~right.uninformative & ~predicted.right & ~seen[rule]
        # Another answer within the bound is not a wrong one.
        wrong &= ~((value >= right.expected.low) & (value <= right.expected.high))
        if wrong.any():
            seen[rule] |= wrong
            tally = found.setdefault(rule, Mispredictions(files[rule]))
            special = wrong & ~np.isfinite(value) & np.isfinite(right.got)
            if not tally.example or (special.any() and not tally.special):
                index = int((special if special.any() else wrong).argmax())
                at = [x.flat[index] for x in reference.inputs() if x.shape == result.shape]
                tally.example = (
                    f"{case.id} at {', '.join(map(str, at)) or index}: "
                    f"predicted {value[index]}, got {output.flat[index]}"
                )
            tally.values += int(wrong.sum())
            tally.special += int(special.sum())


@dataclass
class Audit:
    known: int = 0  # cases that are known for their values
    survivors: dict = field(default_factory=lambda: {name: [] for name in RUINS})
    mispredictions: dict = field(default_factory=dict)  # by rule


def audit(backend, patterns=()):
    result = Audit()
    with Worker(find_backend(backend)) as worker:
        checker = Checker(worker)
        for case in catalogue.select(patterns).cases:
            if case.call_count > 1 or case.calls or case.graph.returns_tuple:
                continue
            reference = Reference(case)
            outcome = checker.check(reference)
            status, facts = outcome.row["status"], (checker.deviations, checker.profile, reference)
            checks = {finding["check"] for finding in outcome.row.get("findings", ())}
            if status in ("pass", "known") and checks <= {"value"}:
                add_mispredictions(result.mispredictions, *facts, outcome.output)
            if status == "known" and "value" in checks:
                result.known += 1
                for name, ruin in RUINS.items():
                    if survives(*facts, outcome.output, ruin):
                        result.survivors[name].append(case)
    return result


def report(backend, result):
    """Print what was found, and say whether it is too much."""
    print(f"{backend}: {result.known:,} cases are known for their values")
    # 1% is 1 to 3 ULP of bfloat16 and 10 to 20 of float16. That is near the bounds themselves and
    # within many a real fault, so these are listed and are not held to the limit.
    narrow = [case for case in result.survivors["1% off"] if case.graph.output.dtype in NARROW]
    survivors = {name: [*cases] for name, cases in result.survivors.items()}
    survivors["1% off"] = [case for case in survivors["1% off"] if case not in narrow]
    for name, cases in {**survivors, "1% off in 16 bits or fewer": narrow}.items():
        print(f"  {name}: {len(cases)} survive", *(case.id for case in cases), sep="\n    ")

    print(f"  {len(result.mispredictions)} rules predict a wrong answer where it is right")
    for rule, each in sorted(result.mispredictions.items(), key=lambda pair: -pair[1].special):
        print(f"    {each.file}, {rule}")
        print(f"      {each.values:,} values, {each.special:,} NaN or infinite; {each.example}")
    sys.stdout.flush()
    # A formula can be made exact at the special values. A range of inputs cannot always.
    too_wide = any(rule.effect.becomes and n.special for rule, n in result.mispredictions.items())
    return backend in LIMITED and (too_wide or max(map(len, survivors.values())) > LIMIT)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("backends", nargs="*", default=BACKENDS)
    parser.add_argument("--select", nargs="+", default=(), metavar="PATTERN")
    args = parser.parse_args()
    too_much = False
    for backend in args.backends:
        try:
            too_much |= report(backend, audit(backend, args.select))
        except Unavailable as error:
            sys.exit(f"{backend} is unavailable: {error}")
    return int(too_much)


if __name__ == "__main__":
    sys.exit(main())
