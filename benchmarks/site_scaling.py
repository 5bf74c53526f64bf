"""How a site's build grows with the number of runs, and how fast one run's report opens.

conformance run
python benchmarks/site_scaling.py conformance-report/results.json

The runs are copies of that one, two to a platform. Opening the report needs Playwright.
"""

import argparse
import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

COUNTS = (2, 4, 10)
OPENINGS = 5

# In a process of its own: a child's peak memory starts from its parent's.
COPY = """
import json, sys
source, folder, count = sys.argv[1:]
results = json.load(open(source, encoding="utf-8"))
for number in range(int(count)):
    results["platform"]["label"] = f"platform {number // 2}"
    results["run"]["started"] = f"2026-01-{number + 1:02}T00:00:00Z"
    with open(f"{folder}/{number}.json", "w") as file:
        file.write(json.dumps(results))
"""


def build(files, site):
    """The CPU seconds and peak megabytes of `conformance report`."""
    shutil.rmtree(site, ignore_errors=True)
    command = [sys.executable, "-m", "conformance", "report", *files, "--out", site]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the site could not be built")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def open_report(path):
    """Median seconds until the matrix is drawn: on the clock, and of the page's process."""
    from playwright.sync_api import sync_playwright

    samples = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(OPENINGS):
            page = browser.new_page()
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-ready]")
            clock = page.evaluate(
                "new Promise(requestAnimationFrame).then(() => performance.now())"
            )
            metrics = session.send("Performance.getMetrics")["metrics"]
            cpu = next(each["value"] for each in metrics if each["name"] == "ProcessTime")
            samples.append((clock / 1000, cpu))
            page.close()
    return map(statistics.median, zip(*samples, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("results", type=Path, help="the results.json of a run")
    source = parser.parse_args().results
    if not source.is_file():
        parser.error(f"{source} is not a file")
    print(f"One run's results are {source.stat().st_size / 1e6:.1f} MB.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, "-c", COPY, source, folder, str(COUNTS[-1])], check=True)
        print("runs   CPU s  ratio  peak MB  ratio")
        first = None
        for count in COUNTS:
            seconds, peak = build([folder / f"{n}.json" for n in range(count)], folder / "site")
            first = first or (seconds, peak)
            print(
                f"{count:4} {seconds:7.1f} {seconds / first[0]:6.2f}"
                f" {peak:8.0f} {peak / first[1]:6.2f}",
                flush=True,
            )
        page = folder / "site/platforms/platform-0/index.html"
        print(f"One run's index.html is {page.stat().st_size / 1e6:.2f} MB.")
        if importlib.util.find_spec("playwright"):
            clock, cpu = open_report(page)
            print(f"Its matrix is drawn after {clock:.2f} s, with {cpu:.2f} s of CPU.")


if __name__ == "__main__":
    main()
