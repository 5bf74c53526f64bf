"""The time to emulate the catalogue's kernels, against the time to generate and compile them.

python benchmarks/amd_emulation.py [-b amd-rdna4] [--level L] [PATTERN...]

Each graph is compiled once with no cache, and then emulated on the inputs of all its cases.
"""

import argparse
import os
import time
from collections import Counter, defaultdict
from contextlib import contextmanager

from conformance.backends.amd import Rdna3Backend, Rdna4Backend
from conformance.backends.amd.backend import EmulatedKernel
from conformance.backends.tinygrad.environment import cpu_name
from conformance.model.case import LEVELS
from conformance.session import catalogue

BACKENDS = {"amd-rdna3": Rdna3Backend, "amd-rdna4": Rdna4Backend}
STAGES = ("compile", "round trips", "emulate")


@contextmanager
def timed(totals, stage):
    """In CPU time, which other work on the machine disturbs less."""
    start = time.process_time()
    yield
    totals[stage] += time.process_time() - start


def measure(backend, graph, cases):
    totals = Counter(graphs=1, cases=len(cases))
    with timed(totals, "compile"):
        plan = backend.plan(graph)
    with timed(totals, "round trips"):
        [code] = backend.read([plan])
    kernel = EmulatedKernel(plan, code, backend.family)
    for case in cases:
        inputs = case.arrays()
        with timed(totals, "emulate"):
            kernel(*inputs)
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("-b", "--backend", choices=BACKENDS, default="amd-rdna3")
    parser.add_argument("--level", choices=LEVELS, default="standard")
    args = parser.parse_args()
    os.environ["CONFORMANCE_NO_CACHE"] = "1"
    backend = BACKENDS[args.backend]()
    print(f"{backend.probe().device} on {cpu_name()}, {args.level} level, in CPU-seconds")

    families, left_out = defaultdict(Counter), 0
    for graph, cases in catalogue.select(args.patterns, args.level).by_graph().items():
        try:
            families[cases[0].id.partition("/")[0]].update(measure(backend, graph, cases))
        except Exception:  # a failure that a run reports
            left_out += 1
    rows = {**families, "all": sum(families.values(), Counter())}

    print(f"{'':8}{'graphs':>8}{'cases':>8}", *(f"{s:>12}" for s in STAGES), "  emulate/compile")
    for name, row in rows.items():
        times = (f"{row[stage]:12.1f}" for stage in STAGES)
        ratio = row["emulate"] / row["compile"]
        print(f"{name:8}{row['graphs']:8}{row['cases']:8}", *times, f"{ratio:17.2f}")
    print(f"{left_out} graphs did not compile or did not run, and are left out")


if __name__ == "__main__":
    main()
