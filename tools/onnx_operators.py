"""An outside check on the importer and the oracle: the onnx package's own operator tests.

    python tools/onnx_operators.py [GLOB ...] [--verbose]

Each test is a small model with inputs and expected outputs. For one that imports whole, the oracle
must accept the expected outputs under the strict profile, and its own answer must be within the
test's tolerance of them. Exits 1 if a disagreement has no explanation in onnx_operators.toml.
"""

import argparse
import sys
import tomllib
import warnings
from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import onnx

from conformance.onnx.importer.formulas import join
from conformance.onnx.importer.model_file import from_proto
from conformance.onnx.importer.network import import_model
from conformance.onnx.tensors import to_array
from conformance.oracle import Oracle
from conformance.support.errors import UsageError

LEAST_SHARE = 0.6
TOO_SLOW = {"test_mish_expanded_ver29"}  # 10,000 float64 values through mpmath, many times over
EXPLANATIONS = Path(__file__).with_suffix(".toml")


def collect():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return collect_testcases(None)


def as_value(value):
    if isinstance(value, onnx.TensorProto):
        return to_array(value)
    return np.asarray(value, order="C") if isinstance(value, np.ndarray | np.generic) else value


def examine(test):
    """One of "not imported", "agrees" and "disagrees", and the detail."""
    if test.name in TOO_SLOW:
        return "not imported", "it is left out as too slow"
    model = from_proto(test.model, Path("test.onnx"))
    for given, expected in test.data_sets:
        inputs = dict(zip(model.inputs, map(as_value, given), strict=False))
        try:
            network = import_model(model, inputs, {})
        except UsageError as error:
            return "disagrees", str(error)
        for step in network.steps:
            if step.state == "not-imported":
                return "not imported", f"{step.op}: {step.reason}"
        if not network.formulas.keys() & model.outputs:
            return "not imported", "it is all shape arithmetic, which is folded"
        for name, wanted in zip(model.outputs, map(as_value, expected), strict=True):
            if name in network.formulas and (problem := compare(network, name, wanted, test)):
                return "disagrees", f"{name}: {problem}"
    return "agrees", ""


def compare(network, name, wanted, test):
    whole = join(network.formulas, [name])
    oracle = Oracle(whole.graph, [network.values[read] for read in whole.reads])
    for finding in oracle.judge(wanted, "strict").findings:
        return finding.message
    # A wide bound would accept a wrong import, so the answers are compared as well.
    ours, theirs = oracle.answers()[0].astype(np.float64), wanted.astype(np.float64)
    # The tolerance is meant for float32. Narrower floats are rounded after each step.
    narrow = {"float16": 2**-8, "bfloat16": 2**-5}.get(wanted.dtype.name, 0)
    absolute = test.atol + max(narrow, 2**-20) * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    close = np.isclose(ours, theirs, test.rtol, absolute, equal_nan=True)
    if not close.all():
        return f"within the bound, but ours is {ours[~close][0]} and theirs {theirs[~close][0]}"
    return None


def main(tests, patterns, verbose):
    explanations = tomllib.loads(EXPLANATIONS.read_text())["disagreement"]
    counts, missing, explained, unexplained = Counter(), Counter(), defaultdict(list), []
    for test in tests:
        name = test.name.removeprefix("test_")
        if patterns and not any(fnmatchcase(name, pattern) for pattern in patterns):
            continue
        outcome, detail = examine(test)
        counts[outcome] += 1
        if outcome == "not imported":
            missing[detail] += 1
        elif outcome == "disagrees":
            reasons = [
                entry["reason"]
                for entry in explanations
                if any(fnmatchcase(name, pattern) for pattern in entry["tests"])
                and entry["message"] in detail
            ]
            (explained[reasons[0]] if reasons else unexplained).append(f"{name}: {detail}")

    for reason, count in missing.most_common(None if verbose else 15):
        print(f"{count:5} not imported: {reason}")
    for reason, details in explained.items():
        print(f"\n{len(details):5} disagree: {reason}")
        print("".join(f"      {detail}\n" for detail in details if verbose), end="")
    for detail in unexplained:
        print(f"UNEXPLAINED {detail}")
    imported = counts["agrees"] + counts["disagrees"]
    share = imported / max(counts.total(), 1)
    print(
        f"\nonnx {onnx.__version__}: {imported:,} of {counts.total():,} tests import "
        f"({share:.1%}). {counts['agrees']:,} agree and {counts['disagrees']:,} do not, "
        f"{len(unexplained)} of them unexplained."
    )
    return int(bool(unexplained) or not imported or (not patterns and share < LEAST_SHARE))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("patterns", nargs="*", metavar="GLOB", help="as in 'conv*'")
    parser.add_argument("--verbose", action="store_true", help="list every reason and test")
    args = parser.parse_args()
    sys.exit(main(collect(), args.patterns, args.verbose))
