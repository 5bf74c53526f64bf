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
from pathlib import Path

from conformance.judging.causes import group_failures
from conformance.support.globs import case_pattern

FAULTS = runpy.run_path(str(Path(__file__).with_name("tinygrad_faults.py")))["FAULTS"]
FAMILIES = ["state", "replay", "dynamic", "devices", "schedule"]
TINYGRAD = Path(importlib.util.find_spec("tinygrad").origin).parent


def first_cause(fault, arguments):
    """The first cause of failure in a run on a copy of tinygrad with the fault, or None."""
    with tempfile.TemporaryDirectory() as folder:
        file = shutil.copytree(TINYGRAD, Path(folder, "tinygrad")) / fault.file
        file.write_text(file.read_text("utf-8").replace(fault.old, fault.new), "utf-8")
        out = Path(folder, "out")
        command = [sys.executable, "-m", "conformance", "run", "-b", fault.backend, "--out", out]
        run = subprocess.run(
            [*command, *arguments],
            env=os.environ | {"PYTHONPATH": folder},
            capture_output=True,
            text=True,
        )
        if run.returncode not in (0, 1):
            raise RuntimeError(f"the run ended with {run.returncode}:\n{run.stdout}{run.stderr}")
        causes = group_failures(json.loads((out / "results.json").read_text("utf-8")))
    return causes[0] if causes else None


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
        fault = FAULTS[name]
        cause = first_cause(fault, [fault.cases, "-x", "-j", "1"] if args.quick else FAMILIES)
        pointing = case_pattern((fault.cases,))
        if cause is None:
            verdict = "MISSED"
        elif args.quick:
            verdict = "caught"
        else:
            named = any(pointing.match(row["case"]) for row in cause.rows)
            verdict = "named" if named else "caught"
        missed += cause is None
        shown = f"{cause.lead['case']}: {cause.headline}" if cause else ""
        print(f"{name:<40}{verdict:<8}{shown}", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
