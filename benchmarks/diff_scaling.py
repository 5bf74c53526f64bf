"""How `conformance diff` grows with the size of its runs.

conformance run
python benchmarks/diff_scaling.py conformance-report/results.json

Each larger run repeats that one's cases under new ids. On the new side, 1% of the passes fail.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# In a process of its own: a child's peak memory starts from its parent's.
ENLARGE = """
import json, sys
source, folder, times = sys.argv[1:]
results = json.load(open(source, encoding="utf-8"))
copies = range(int(times))
rows = [row | {"case": f"{row['case']}-{n}"} for n in copies for row in results["results"]]
cases = {f"{id}-{n}": case for n in copies for id, case in results.get("cases", {}).items()}
results |= {"results": rows, "cases": cases}
for side in ("old", "new"):
    with open(f"{folder}/{side}.json", "w") as file:
        file.write(json.dumps(results, separators=(",", ":")))
    for row in [row for row in rows if row["status"] == "pass"][::100]:
        row["status"] = "fail"
print(len(rows))
"""


def compare(old, new):
    """The CPU seconds and peak megabytes of `conformance diff`."""
    command = [sys.executable, "-m", "conformance", "diff", old, new]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != 1:
        sys.exit("diff did not report the planted regressions")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("results", type=Path, help="the results.json of a run")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 3, 10], help="sizes to try")
    args = parser.parse_args()
    if not args.results.is_file():
        parser.error(f"{args.results} is not a file")
    print("times      rows   CPU s  ratio  peak MB  ratio")
    first = None
    for times in args.times:
        with tempfile.TemporaryDirectory() as folder:
            enlarge = [sys.executable, "-c", ENLARGE, args.results, folder, str(times)]
            rows = int(subprocess.check_output(enlarge))
            seconds, peak = compare(Path(folder, "old.json"), Path(folder, "new.json"))
        first = first or (seconds, peak)
        print(
            f"{times:5} {rows:9,} {seconds:7.1f} {seconds / first[0]:6.2f}"
            f" {peak:8.0f} {peak / first[1]:6.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
