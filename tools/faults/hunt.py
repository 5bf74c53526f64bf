"""Run the suite on the planted faults, and say which were caught and rightly named.

python tools/faults/hunt.py [FAULT...]
"""

import functools
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance.causes import group_failures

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


def main(chosen):
    faults = planted_faults()
    if unknown := set(chosen) - faults.keys():
        sys.exit(f"no such fault: {', '.join(sorted(unknown))}")
    names = [CONTROL, *(chosen or faults)]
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


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
