"""Rewrites whose guard lacks one clause, for `conformance fuzz` to find.

python tests/faults/wrong_rewrites.py [SEED]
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

GRAPHS = 1_000  # about what a compiling backend gets through in two minutes on one core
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


def smallest_find(name, seed):
    """The case of the fewest ops that fuzzing saved, or None."""
    with tempfile.TemporaryDirectory() as out:
        options = ["--seed", seed, "--count", str(GRAPHS), "--out", out, "-j", "1"]
        command = [sys.executable, "-m", "conformance", "fuzz", "-b", f"{__file__}:{name}"]
        run = subprocess.run([*command, *options], capture_output=True, text=True)
        if run.returncode not in (0, 1):
            sys.exit(f"fuzzing ended with {run.returncode}:\n{run.stdout}{run.stderr}")
        saved = Path(out, "finds", "cases.py")
        return min(runpy.run_path(saved)["cases"](), key=count_ops) if saved.exists() else None


def count_ops(case):
    return sum(not node.is_leaf for node in case.graph.nodes)


def main(seed="1"):
    found = []
    for name in FAULTS:
        case = smallest_find(name, seed)
        print(f"{name:<30}{f'{case.id}: {case.graph}' if case else 'NOT FOUND'}", flush=True)
        found += [name] if case and count_ops(case) <= MOST_OPS else []
    print(f"\nOf {len(FAULTS)} faults, {len(found)} were shrunk to {MOST_OPS} ops or fewer.")
    return int(FAULTS[0] not in found or len(found) < len(FAULTS) - 1)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
