"""Say which level catches each planted fault, or with --names whether the report names its op.

Naming needs whole runs of the standard level, and takes about a CPU hour.
"""

import argparse
import functools
import importlib
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from conformance.causes import group_failures
from conformance.graph.case import LEVELS
from conformance.results import FAILURES
from conformance.run.catalogue import select
from conformance.run.checker import Checker
from conformance.run.reference import Reference
from conformance.support.discovery import find_backend
from conformance.worker import Worker

FOLDER = Path(__file__).parent
CONTROL = "Planted"  # the same backend with no fault, which has to pass
AT_ONCE = 20  # backends in one run, which computes each reference once for them all


@functools.cache
def planted_modules():
    sys.path.append(str(FOLDER))
    return [importlib.import_module(path.stem) for path in sorted(FOLDER.glob("planted*.py"))]


def backend_of(name):
    """The argument of `-b` for a fault."""
    module = next(module for module in planted_modules() if hasattr(module, name))
    return f"{module.__file__}:{name}"


def planted_faults():
    """Each fault's name, and the ops that it may be blamed on."""
    planted_modules()
    return importlib.import_module("planting").FAULTS


def hunt(names, arguments=()):
    """Each backend's first cause of failure, or None."""
    with tempfile.TemporaryDirectory() as folder:
        backends = [word for name in names for word in ("-b", backend_of(name))]
        command = [sys.executable, "-m", "conformance", "run", *backends, "--out", folder]
        run = subprocess.run([*command, *arguments], capture_output=True, text=True)
        if run.returncode not in (0, 1):
            raise RuntimeError(f"the run ended with {run.returncode}:\n{run.stdout}{run.stderr}")
        results = json.loads(Path(folder, "results.json").read_text())
    first = dict.fromkeys(names)
    for cause in reversed(group_failures(results)):
        first[cause.backend.rpartition(":")[2]] = cause
    return first


def first_failure(name, selection, control):
    """The case of the lowest level that fails with the fault and not without it, or None."""
    ops = set(planted_faults()[name])
    cases = [case for case in selection.cases if case.graph.ops & ops]
    cases.sort(key=lambda case: (LEVELS.index(case.level), not ops <= case.graph.ops))
    with Worker(find_backend(backend_of(name))) as worker:
        checker = Checker(worker)
        for case in cases:
            arguments = Reference(case), case.id in selection.redrawn
            if checker.check(*arguments).row["status"] in FAILURES:
                if control.check(*arguments).row["status"] in FAILURES:
                    sys.exit(f"the backend with no fault fails {case.id} too")
                return case
    return None


def report_levels(names):
    selection, caught = select(), Counter()
    with Worker(find_backend(backend_of(CONTROL))) as worker:
        control = Checker(worker)
        for name in names:
            case = first_failure(name, selection, control)
            caught[level := case.level if case else "MISSED"] += 1
            print(f"{name:<60}{level:<10}{case.id if case else ''}", flush=True)
    quick, standard = caught["smoke"] + caught["quick"], len(names) - caught["MISSED"]
    print(f"\nOf {len(names)} faults, `quick` catches {quick} and `standard` {standard}.")
    return int(standard < len(names))


def report_names(names):
    faults, names = planted_faults(), [CONTROL, *names]
    caught = named = 0
    print(f"{'fault':<48}{'caught':<8}{'named':<7}first failure shown")
    for start in range(0, len(names), AT_ONCE):
        for name, cause in hunt(names[start : start + AT_ONCE]).items():
            if name == CONTROL:
                if cause:
                    sys.exit(f"the backend with no fault fails too: {cause.headline}")
                continue
            right = bool(cause) and cause.op in faults[name]
            caught, named = caught + bool(cause), named + right
            answers = f"{'yes' if cause else 'NO':<8}{'yes' if right else 'NO':<7}"
            print(f"{name:<48}{answers}{cause.headline if cause else ''}", flush=True)
    print(f"\nOf {len(names) - 1} faults, {caught} were caught and {named} rightly named.")
    return int(named < len(names) - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help="default: all")
    parser.add_argument("--names", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.faults) - planted_faults().keys():
        parser.error(f"no such fault: {', '.join(sorted(unknown))}")
    return (report_names if args.names else report_levels)(args.faults or list(planted_faults()))


if __name__ == "__main__":
    sys.exit(main())
