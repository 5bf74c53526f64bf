"""What does judging cost, beside an earlier release's?

    python benchmarks/judging_cost.py PYTHON [--every N]

PYTHON is an interpreter that has the earlier release. It makes every Nth case of its own standard
level, with NumPy's outputs, and then each side judges those same outputs under the strict profile.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path


def write_cases(path, every):
    """Runs in the earlier release, so it has that release's module names."""
    from conformance.backends.numpy import NumpyBackend
    from conformance.repro.literals import graph_source
    from conformance.session.catalogue import select

    backend = NumpyBackend()
    with path.open("wb") as file:
        for case in select().cases:
            if zlib.crc32(case.id.encode()) % every or case.calls:
                continue
            inputs, outputs = case.arrays(0), None
            if all(node.op in backend.table for node in case.graph.nodes if node.args):
                outputs = backend.compile(case.graph)(*inputs)
            pickle.dump((case.id, graph_source(case.graph), inputs, outputs), file)


def judge_cases(path):
    """Prints each family's CPU-seconds. Where NumPy lacks an op, the right answer is judged."""
    try:
        from conformance.oracle import Oracle
    except ImportError:
        from conformance.judging.oracle import Oracle

    seconds = Counter()
    with path.open("rb") as file:
        while file.peek(1):
            name, source, inputs, outputs = pickle.load(file)
            exec(source, names := {})
            graph, times = names["graph"], []
            outputs = Oracle(graph, inputs).answers() if outputs is None else outputs
            for _ in range(2):
                start = time.process_time()
                Oracle(graph, inputs).judge(outputs, "strict")
                times.append(time.process_time() - start)
            seconds[name.partition("/")[0]] += min(times)
    print(json.dumps({**seconds, "all": seconds.total()}))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("python", help="that has the earlier release")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="default: every case")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def call(python, function, *arguments):
            code = f"from judging_cost import *; {function}(Path('cases'), *{arguments})"
            settings = {"PYTHONPATH": str(Path(__file__).resolve().parent), "OMP_NUM_THREADS": "1"}
            command = [Path(python).absolute(), "-c", code]
            return subprocess.check_output(command, cwd=folder, env=os.environ | settings)

        call(args.python, "write_cases", args.every)
        before, now = (
            json.loads(call(each, "judge_cases")) for each in (args.python, sys.executable)
        )
    for family, old in before.items():
        print(f"{family:10} {old:7.2f} s {now[family]:7.2f} s {now[family] / old:6.2f} times")


if __name__ == "__main__":
    main()
