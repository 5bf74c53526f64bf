"""The suite on `ctypes`, against the plain way of checking the same cases.

The plain way is `Tensor` on tinygrad's CPU device, one case at a time, compared with NumPy's answer
by `np.testing`. Times are CPU seconds, child processes included.
"""

import argparse
import contextlib
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from conformance.backends.numpy import NumpyBackend
from conformance.backends.tinygrad import environment
from conformance.backends.tinygrad.script import tensor_program
from conformance.backends.tinygrad.translation import define
from conformance.dtypes import bits
from conformance.run import arguments, catalogue
from conformance.support import cache


def timed(command: list[str], variables: dict[str, str]) -> tuple[float, int]:
    """The command's CPU seconds and exit status."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, variables = used(), os.environ | {"OPENBLAS_NUM_THREADS": "1"} | variables
    run = subprocess.run(command, env=variables, capture_output=True)
    return used() - before, run.returncode


def check_plainly(folder: Path) -> None:
    """Check the cases listed in `todo`, and name each in `reached` before it starts."""
    environment.start("CPU")
    from tinygrad import Context

    cases = {case.id: case for case in catalogue.select(level="full").cases}
    graph = None
    for case in map(cases.__getitem__, (folder / "todo").read_text().split()):
        (folder / "reached").write_text(case.id)
        # A wrong answer, or an op that either side lacks, has cost its time all the same.
        with contextlib.suppress(Exception), np.errstate(all="ignore"), Context(CCACHE=1):
            if case.graph != graph:
                kernel, graph = define(tensor_program(case.graph), "kernel"), case.graph
            inputs = case.arrays()
            got = bits(np.asarray(kernel(*inputs))).view(graph.output.dtype)
            wanted = NumpyBackend().compile(graph)(*inputs)
            np.testing.assert_allclose(got.astype(float), wanted.astype(float), 1e-3, 1e-6)


def time_plain_way(ids: list[str], folder: Path) -> tuple[float, list[str]]:
    """The CPU seconds, and the cases that did not crash."""
    command = [sys.executable, __file__, "--plainly", str(folder)]
    variables = {"CACHEDB": str(folder / "tinygrad.db")}
    (folder / "todo").write_text("")
    start_up, _ = timed(command, variables)
    seconds, survived = start_up, []
    while ids:
        (folder / "todo").write_text("\n".join(ids))
        used, status = timed(command, variables)
        seconds += used - start_up  # starting again after a crash is not held against it
        crashed = ids.index((folder / "reached").read_text()) if status else len(ids)
        survived, ids = survived + ids[:crashed], ids[crashed + 1 :]
    return seconds, survived


def time_suite(ids: list[str], folder: Path) -> float:
    command = [sys.executable, "-m", "conformance", "run", "-b", "ctypes", "-j", "1", *ids]
    variables = {"CONFORMANCE_CACHE_DIR": str(folder / "cache")}
    seconds, status = timed([*command, "--out", str(folder / "report")], variables)
    if status > 1:
        sys.exit(f"the suite's run ended with status {status}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    arguments.add_selection(parser)
    parser.add_argument("--plainly", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.plainly:
        check_plainly(args.plainly)
        return
    # The plain way has one call and one output.
    cases = catalogue.select(args.patterns, args.level).cases
    every = [case.id for case in cases if not case.graph.features and not case.calls]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "cache").mkdir()
        (folder / "cache/toolchain").symlink_to(cache.directory() / "toolchain")
        plain_cold, ids = time_plain_way(every, folder)
        print(f"{len(ids):,} cases, leaving out {len(every) - len(ids)} that crash", flush=True)
        cold = time_suite(ids, folder)
        report("empty caches", plain_cold, cold)
        warm = time_suite(ids, folder)
        report("the suite's warm", plain_cold, warm)
        report("both warm", time_plain_way(ids, folder)[0], warm)


def report(caches: str, plain: float, suite: float) -> None:
    times = f"plain {plain:6.1f} s, suite {suite:6.1f} s"
    print(f"{caches:<18}{times}: {plain / suite:.2f} times as fast", flush=True)


if __name__ == "__main__":
    main()
