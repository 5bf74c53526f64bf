"""Plant each fault in a copy of tinygrad, and say whether the suite catches and names it.

A fault is named if the report's first cause includes one of the cases that point at it.
"""

import argparse
import importlib.util
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from conformance.causes import group_failures
from conformance.results import FAILURES
from conformance.run.catalogue import select
from conformance.run.checker import Checker
from conformance.run.reference import Reference
from conformance.support.discovery import find_backend
from conformance.support.globs import case_pattern
from conformance.worker import Worker

FAULTS = runpy.run_path(str(Path(__file__).with_name("tinygrad_faults.py")))["FAULTS"]
FAMILIES = ["state", "replay", "dynamic", "devices", "schedule"]
TINYGRAD = Path(importlib.util.find_spec("tinygrad").origin).parent


@contextmanager
def planted(fault):
    """Make new processes import a copy of tinygrad that has the fault."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, PYTHONPATH=folder):
        file = shutil.copytree(TINYGRAD, Path(folder, "tinygrad")) / fault.file
        file.write_text(file.read_text("utf-8").replace(fault.old, fault.new), "utf-8")
        yield Path(folder)


def first_failure(fault):
    """The first row that fails among the fault's own cases, or None."""
    with planted(fault), Worker(find_backend(fault.backend)) as worker:
        checker = Checker(worker)
        cases = select([fault.cases], fault.level or "standard").cases
        rows = (checker.check(Reference(case)).row for case in cases)
        return next((row for row in rows if row["status"] in FAILURES), None)


def causes_of(fault):
    """The causes of failure in a run of the fault's level, or else of all five families."""
    selection = ["--level", fault.level] if fault.level else FAMILIES
    with planted(fault) as folder:
        out = folder / "out"
        command = ["-m", "conformance", "run", *selection, "-b", fault.backend, "--out", out]
        run = subprocess.run([sys.executable, *command], capture_output=True, text=True)
        if run.returncode not in (0, 1):
            raise RuntimeError(f"the run ended with {run.returncode}:\n{run.stdout}{run.stderr}")
        return group_failures(json.loads((out / "results.json").read_text("utf-8")))


def hunt(fault, quick):
    """A verdict, and what the suite said."""
    if quick and (row := first_failure(fault)):
        return "caught", f"{row['case']}: {row['findings'][0]['message'].splitlines()[0][:80]}"
    if not quick and (causes := causes_of(fault)):
        cause = causes[0]
        if fault.level and len(causes) > 1:
            return "SPLIT", f"{len(causes)} causes, of which the first is: {cause.headline}"
        named = any(case_pattern([fault.cases]).match(row["case"]) for row in cause.rows)
        return "named" if named else "caught", cause.headline
    return "MISSED", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAULT", help="default: all")
    parser.add_argument(
        "--quick", action="store_true", help="run only each fault's own cases, and skip the naming"
    )
    args = parser.parse_args()
    if unknown := set(args.names) - FAULTS.keys():
        parser.error(f"no such fault: {', '.join(sorted(unknown))}")
    missed = 0
    for name in args.names or FAULTS:
        verdict, said = hunt(FAULTS[name], args.quick)
        missed += verdict in ("MISSED", "SPLIT")
        print(f"{name:<40}{verdict:<8}{said}", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
