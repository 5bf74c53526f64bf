"""Ruin the output of every case that is `known` for its values, and count those that stay `known`.

python tools/faults/ruined.py [BACKEND...]

Each survivor is a case in which the recorded faults would hide a backend that returned nonsense.
"""

import sys

import numpy as np

from conformance import Unavailable, deviations
from conformance.dtypes import FORMATS, ITEMSIZE, dtype_of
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


def survives(checker, reference, output, ruin):
    """A ruin that changes nothing, or that leaves the case a pass, is no matter for deviations."""
    ruined = ruin(output)
    if is_same(ruined, output):
        return False
    findings = reference.oracle().judge(ruined, checker.profile).findings
    excuses = [deviations.excuse(each, reference.case.id, checker.deviations) for each in findings]
    return bool(excuses) and all(excuses)


def audit(backend, patterns=()):
    """How many cases are known for their values, and for each ruin those that survive it."""
    known, survivors = 0, {name: [] for name in RUINS}
    with Worker(find_backend(backend)) as worker:
        checker = Checker(worker)
        for case in catalogue.select(patterns).cases:
            if case.calls or case.graph.returns_tuple:
                continue
            reference = Reference(case)
            outcome = checker.check(reference)
            checks = {finding["check"] for finding in outcome.row.get("findings", ())}
            if outcome.row["status"] == "known" and "value" in checks:
                known += 1
                for name, ruin in RUINS.items():
                    if survives(checker, reference, outcome.output, ruin):
                        survivors[name].append(case)
    return known, survivors


def main(backends):
    too_many = False
    for backend in backends or BACKENDS:
        try:
            known, survivors = audit(backend)
        except Unavailable as error:
            sys.exit(f"{backend} is unavailable: {error}")
        print(f"{backend}: {known:,} cases are known for their values")
        # 1% is 1 to 3 ULP of bfloat16 and 10 to 20 of float16. That is near the bounds themselves
        # and within many a real fault, so these are listed and are not held to the limit.
        narrow = [case for case in survivors["1% off"] if case.graph.output.dtype in NARROW]
        survivors["1% off"] = [case for case in survivors["1% off"] if case not in narrow]
        too_many |= backend in LIMITED and any(len(cases) > LIMIT for cases in survivors.values())
        for name, cases in {**survivors, "1% off in 16 bits or fewer": narrow}.items():
            ids = [case.id for case in cases]
            print(f"  {name}: {len(ids)} survive", *ids, sep="\n    ", flush=True)
    return int(too_many)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
