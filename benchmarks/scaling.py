"""Do the runner's time and memory grow linearly with the number of cases?

    python benchmarks/scaling.py [--cases N] [-j JOBS]

It runs 4, N and 10 N tiny cases, so that what is measured is the runner and not the arithmetic.
One graph in twenty fails, which exercises the grouping and the reports too. The first run's cost is
start-up, and is taken off the other two. `--run ARGUMENTS...` measures one real run instead.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from conformance import Capabilities, Case, Graph, constant, op, tensor

CASES_PER_GRAPH = 4


class Backend:
    def probe(self):
        return Capabilities(device="NumPy, with a wrong subtract")

    def compile(self, graph):
        table = {"add": lambda x, y: x + y, "subtract": lambda x, y: y - x}
        return lambda *inputs: graph.fold(table, inputs)


def cases():
    def inputs(random):
        return [random.uniform(-8, 8, 16).astype("float32")]

    for number in range(int(os.environ["SCALING_CASES"]) // CASES_PER_GRAPH):
        name = "subtract" if number % 20 == 19 else "add"
        graph = Graph(op(name, tensor(0, (16,), "float32"), constant(number, "float32")))
        for variant in range(CASES_PER_GRAPH):
            yield Case(f"scaling/{name}/float32/{number}-{variant}", graph, inputs)


class Cost(NamedTuple):
    statuses: Counter
    cpu_seconds: float  # of all processes
    seconds: float
    peak_mb: float  # of the largest process


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(arguments, python=sys.executable, **environment):
    with tempfile.TemporaryDirectory() as out:
        command = [python, "-P", "-m", "conformance", "run", "--out", out, *arguments]
        cpu, start, peak = children_cpu_seconds(), time.monotonic(), 0
        run = psutil.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, *(p.memory_info().rss for p in [run, *run.children(True)]))
            time.sleep(0.1)
        seconds, cpu = time.monotonic() - start, children_cpu_seconds() - cpu
        if run.returncode not in (0, 1):
            sys.exit(f"the run ended with status {run.returncode}")
        rows = json.loads(Path(out, "results.json").read_text(encoding="utf-8"))["results"]
    return Cost(Counter(row["status"] for row in rows), cpu, seconds, peak / 2**20)


def show(cost):
    print(
        f"{cost.statuses.total():>7,} items  {cost.cpu_seconds:6.1f} CPU-s  {cost.seconds:6.1f} s  "
        f"largest process {cost.peak_mb:4.0f} MB  {dict(cost.statuses)}",
        flush=True,
    )
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=9600, help="N (default: %(default)s)")
    parser.add_argument("-j", "--jobs", default="2")
    parser.add_argument("--run", nargs=argparse.REMAINDER, help="arguments of `conformance run`")
    args = parser.parse_args()
    if args.run is not None:
        show(measure(args.run))
        return

    arguments = ["scaling", "--cases", __file__, "-b", f"{__file__}:Backend", "--", "-n", args.jobs]
    counts = (CASES_PER_GRAPH, args.cases, 10 * args.cases)
    idle, small, large = (show(measure(arguments, SCALING_CASES=str(n))) for n in counts)
    print("\nFor each item, beyond start-up (a ratio of 1 is linear):")
    for field, unit, scale in (("cpu_seconds", "ms of CPU", 1000), ("peak_mb", "kB", 1024)):
        one, ten = (
            scale * (getattr(cost, field) - getattr(idle, field)) / cost.statuses.total()
            for cost in (small, large)
        )
        print(f"  {one:.2f} {unit} at N, {ten:.2f} at 10 N: a ratio of {ten / one:.2f}")


if __name__ == "__main__":
    main()
