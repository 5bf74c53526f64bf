"""The time to emulate the catalogue's kernels, in NumPy alone and with the fast path in C.

python benchmarks/amd_emulation.py [-b amd-rdna4] [--level L] [PATTERN...]

Each graph is emulated both ways on the inputs of its first case, and the results must be equal.
"""

import argparse
import gc
import sys
import time
from collections import Counter, defaultdict
from unittest import mock

import numpy as np

from conformance.backends.amd import Rdna3Backend, Rdna4Backend
from conformance.backends.amd.emulator import dispatch, native
from conformance.graph.case import LEVELS
from conformance.run import catalogue

BACKENDS = {"amd-rdna3": Rdna3Backend, "amd-rdna4": Rdna4Backend}
WAYS = {"NumPy alone": 0, "with C": dispatch.NATIVE_WAVES}


def measure(kernel, inputs):
    """CPU time, which other work on the machine disturbs less than the clock's."""
    totals, results = Counter(graphs=1), []
    for way, native_waves in WAYS.items():
        with mock.patch.object(dispatch, "NATIVE_WAVES", native_waves):
            start = time.process_time()
            results.append(kernel(*inputs))
            totals[way] = time.process_time() - start
    first, second = results
    with np.errstate(invalid="ignore"):
        return totals, ((first == second) | ((first != first) & (second != second))).all()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("-b", "--backend", choices=BACKENDS, default="amd-rdna3")
    parser.add_argument("--level", choices=LEVELS, default="standard")
    args = parser.parse_args()
    backend = BACKENDS[args.backend]()
    print(f"{backend.probe().device}, {args.level} level, in CPU-seconds")
    if not native.interpreter():
        sys.exit("The fast path needs clang: run `conformance setup`.")

    families, left_out, unequal = defaultdict(Counter), 0, []
    for graph, (case, *_) in catalogue.select(args.patterns, args.level).by_graph().items():
        try:
            kernel = backend.compile(graph)
            gc.freeze()  # or the compiler's garbage is collected on the emulator's time
            totals, equal = measure(kernel, case.arrays())
        except Exception:  # a failure that a run reports, or a graph that needs a feature
            left_out += 1
            continue
        families[case.id.partition("/")[0]].update(totals)
        if not equal:
            unequal.append(case.id)

    print(f"{'':10}{'graphs':>8}", *(f"{way:>12}" for way in WAYS), "   ratio")
    for name, row in {**families, "all": sum(families.values(), Counter())}.items():
        slow, fast = (row[way] for way in WAYS)
        print(f"{name:10}{row['graphs']:8} {slow:12.1f} {fast:12.1f} {slow / fast:8.1f}")
    print(f"{left_out} graphs did not compile or did not run, and are left out")
    if unequal:
        sys.exit(f"The two ways gave different results for {', '.join(unequal)}")


if __name__ == "__main__":
    main()
