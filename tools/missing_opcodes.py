"""Shows that the emulator has every instruction in the catalogue's kernels, or exits 1.

A run meets only the instructions that its inputs reach. This looks at all of them.
"""

import argparse
import contextlib
import sys
from collections import Counter
from unittest import mock

from conformance.backends.amd import Rdna3Backend, Rdna4Backend, checks
from conformance.backends.amd.emulator import Unimplemented, bind
from conformance.backends.tinygrad.translation import fits_a_plan
from conformance.graph.case import LEVELS
from conformance.run import catalogue

BACKENDS = {"amd-rdna3": Rdna3Backend, "amd-rdna4": Rdna4Backend}


def lacking(instruction):
    if not instruction.operations:
        return f"a reading of `{instruction}`"
    try:
        bind(instruction.operations)
    except Unimplemented as error:
        return str(error)
    return None


def machine_code(backend, graph):
    """The listings of a graph's kernels. One with features has none until it has run."""
    listings, read = [], backend.read

    def recording(plans):
        found = read(plans)
        listings.extend(listing for code in found for listing in code)
        return found

    with mock.patch.object(backend, "read", recording):
        kernel = backend.compile(graph)
        if not fits_a_plan(graph):
            with contextlib.suppress(Unimplemented):  # the listings show it
                kernel.compile_only()
            assert kernel.checks  # asking for them reads the code
    return listings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=BACKENDS)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--level", choices=LEVELS, default="standard")
    args = parser.parse_args()
    backend = BACKENDS[args.backend]()
    backend.probe()

    seen, opcodes, missing, counts = set(), set(), {}, Counter()
    for graph, cases in catalogue.select(args.patterns, args.level).by_graph().items():
        try:
            listings = machine_code(backend, graph)
        except Exception:  # tinygrad's fault, which a run reports
            counts["graphs that do not compile"] += 1
            continue
        counts["kernels"] += len(listings)
        opcodes |= checks.opcodes(listings)
        for listing in listings:
            for instruction in listing.instructions.values():
                if instruction.data not in seen and (what := lacking(instruction)):
                    missing.setdefault(what, cases[0].id)
                seen.add(instruction.data)

    counts |= {"distinct instructions": len(seen), "opcodes": len(opcodes)}
    totals = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    print(f"{args.backend}: {totals}; {len(missing)} missing")
    for what, case in sorted(missing.items()):
        print(f"  {what}, in {case}")
    return 1 if missing or not opcodes else 0


if __name__ == "__main__":
    sys.exit(main())
