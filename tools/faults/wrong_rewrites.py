"""Rewrites whose guard lacks one clause, for `conformance fuzz` to find.

python tools/faults/wrong_rewrites.py [SEED]
"""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import planted_combinations
from rewriting import rewrites, scalar, with_constant

from conformance import op
from conformance.dtypes import SIGNED

GRAPHS, ROUND = 1_000, 250
MOST_OPS = 5

two_divisions = planted_combinations.two_divisions_merge_whatever_the_signs
factor_leaves_a_maximum = planted_combinations.factor_of_either_sign_leaves_a_maximum


@rewrites
def two_remainders(node):
    """The first divisor has to be a multiple of the second, and not merely greater."""
    inner, second = with_constant(node, "remainder")
    x, first = with_constant(inner, "remainder")
    return op("remainder", x, node.args[1]) if x and first >= second > 0 else None


@rewrites
def sum_is_divided_by_parts(node):
    """The addend has to be a multiple of the divisor."""
    inner, divisor = with_constant(node, "floor_divide")
    x, addend = with_constant(inner, "add")
    if x and x.dtype in SIGNED and divisor > 0:
        return op("add", op("floor_divide", x, node.args[1]), scalar(addend // divisor, x))
    return None


@rewrites
def factor_crosses_a_comparison(node):
    """The factor has to be positive."""
    inner, limit = with_constant(node, "less")
    x, factor = with_constant(inner, "multiply")
    if x and x.dtype in SIGNED and factor:
        return op("less", x, scalar(-(-limit // factor), x))
    return None


@rewrites
def flip_passes_through_padding(node):
    """The widths on a flipped axis have to change places."""
    if node.op == "flip" and (padded := node.args[0]).op == "pad":
        return op("pad", op("flip", *padded.args, **node.attrs), **padded.attrs)
    return None


FAULTS = [
    "two_divisions",
    "two_remainders",
    "sum_is_divided_by_parts",
    "factor_crosses_a_comparison",
    "factor_leaves_a_maximum",
    "flip_passes_through_padding",
]


def finds(name, seed):
    """The cases that fuzzing saves. It goes in rounds, so that the caller can stop early."""
    for start in range(0, GRAPHS, ROUND):
        with tempfile.TemporaryDirectory() as out:
            options = f"--seed {seed} --start {start} --count {ROUND} -j 1".split()
            command = [sys.executable, "-m", "conformance", "fuzz", "-b", f"{__file__}:{name}"]
            run = subprocess.run([*command, *options, "--out", out], capture_output=True, text=True)
            if run.returncode not in (0, 1):
                sys.exit(f"fuzzing ended with {run.returncode}:\n{run.stdout}{run.stderr}")
            if (saved := Path(out, "finds", "cases.py")).exists():
                yield from runpy.run_path(saved)["cases"]()


def shows(name, case):
    """Whether the case is small, and the planted rule applies to it."""
    ops = [node for node in case.graph.nodes if not node.is_leaf]
    return len(ops) <= MOST_OPS and any(map(globals()[name].rule, ops))


def main(seed="1"):
    found = []
    for name in FAULTS:
        case = next((case for case in finds(name, seed) if shows(name, case)), None)
        print(f"{name:<30}{f'{case.id}: {case.graph}' if case else 'NOT FOUND'}", flush=True)
        found += [name] if case else []
    print(f"\nOf {len(FAULTS)} faults, {len(found)} were shrunk to {MOST_OPS} ops or fewer.")
    return int(FAULTS[0] not in found or len(found) < len(FAULTS) - 1)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
