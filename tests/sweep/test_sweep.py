import json
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from conformance.sweep.binade import spans

ADAPTERS = """
import ctypes, pathlib, time
import numpy as np
from conformance import Capabilities

class Right:
    def probe(self):
        return Capabilities(device="test")
    def compile(self, graph):
        return self.kernel
    def kernel(self, x):
        with np.errstate(invalid="ignore"):
            return np.sqrt(x)

class WrongOnce(Right):
    def kernel(self, x):
        return np.where(x == np.float32(2.0012345), np.float32(1.415), super().kernel(x))

class Crashing(Right):
    def kernel(self, x):
        return ctypes.string_at(0)

class Slow(Right):
    def kernel(self, x):
        if x[0] >= 2 and pathlib.Path("slow").exists():
            time.sleep(0.03)
        with open("calls", "a") as calls:
            print(float(x[0]), file=calls)
        return super().kernel(x)
"""
COMMAND = [sys.executable, "-m", "conformance", "sweep"]


@pytest.fixture
def sweep(tmp_path):
    (tmp_path / "adapters.py").write_text(ADAPTERS)

    def run(*arguments):
        done = subprocess.run([*COMMAND, *arguments], cwd=tmp_path, capture_output=True, text=True)
        path = tmp_path / "conformance-sweep/results.json"
        return done, json.loads(path.read_text())["sweeps"] if path.exists() else None

    return run


def test_the_whole_range_is_every_pattern_once():
    ordered = sorted(spans(None))
    assert len(ordered) == 512
    assert [start for start, _ in ordered] + [2**32] == [0] + [stop for _, stop in ordered]


@pytest.mark.parametrize(
    ("low", "high"), [(1, 1), (0.1, 0.10001), (-2.0001, -1.9999), (-1e-44, 1e-44), (3.4e38, np.inf)]
)
def test_a_range_has_the_values_between_its_ends_and_no_others(low, high):
    patterns = np.concatenate([np.arange(*span, dtype=np.uint32) for span in spans((low, high))])
    x = patterns.view(np.float32)
    assert low <= float(x.min()) <= float(x.max()) <= high
    assert float(np.nextafter(x.min(), -np.inf)) < low
    assert high == np.inf or float(np.nextafter(x.max(), np.inf)) > high


def test_a_real_backend_is_swept_and_plotted(sweep, tmp_path):
    done, (result,) = sweep("sqrt", "-b", "ctypes", "--range", "1.99", "2.01", "-j", "2")
    assert done.returncode == 0, done.stderr
    count = sum(stop - start for start, stop in spans((1.99, 2.01)))
    assert (result["status"], result["values"], result["complete"]) == ("pass", count, True)
    assert 0.49 < result["max_ulp"] <= 0.5
    assert [x < 2 for x, _, _ in result["curve"]] == [True, False]
    assert (tmp_path / "conformance-sweep/index.html").exists()


def test_one_wrong_input_is_found(sweep):
    done, (result,) = sweep("sqrt", "-b", "adapters.py:WrongOnce", "--range", "2", "2.1")
    assert (done.returncode, result["status"], result["wrong"]) == (1, "fail", 1)
    assert "at 2.0012345 (0x1.002874p+1) got 1.415" in done.stdout


def test_a_deviation_excuses_what_is_inside_its_limit(sweep, tmp_path):
    entry = 'format = 1\n[[deviation]]\ncases = "unary/sqrt"\ncheck = "value"\nreason = "Test."\n'
    arguments = ["sqrt", "-b", "adapters.py:WrongOnce", "--range", "2", "2.01"]
    for limit, status in (("max_abs = 0.01", "known"), ("max_share = 0.5", "fail")):
        (tmp_path / "known.toml").write_text(entry + limit)
        assert sweep(*arguments, "--deviations", "known.toml")[1][0]["status"] == status


@pytest.mark.parametrize(
    ("backend", "status", "exit_status"),
    [("adapters.py:Crashing", "crash", 1), ("nak", "unsupported", 3)],
)
def test_a_backend_that_gives_no_values_never_passes(sweep, backend, status, exit_status):
    done, (result,) = sweep("sqrt", "-b", backend, "--range", "1", "1.001")
    assert (done.returncode, result["status"], result["complete"]) == (exit_status, status, False)


def test_an_interrupted_sweep_resumes(sweep, tmp_path):
    arguments = ["sqrt", "-b", "adapters.py:Slow", "--range", "1.99", "4.01", "-j", "1"]
    (tmp_path / "slow").touch()
    process = psutil.Popen([*COMMAND, *arguments], cwd=tmp_path, stdout=subprocess.DEVNULL)
    while not any("binade" in path.read_text() for path in tmp_path.glob("*/.sweep-*")):
        assert process.poll() is None
        time.sleep(0.05)
    children = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert not json.loads((tmp_path / "conformance-sweep/results.json").read_text())["complete"]

    (tmp_path / "slow").unlink()
    (tmp_path / "calls").unlink()
    done, (result,) = sweep(*arguments)
    assert "resuming" in done.stdout
    assert result["values"] == sum(stop - start for start, stop in spans((1.99, 4.01)))
    _, *firsts = map(float, (tmp_path / "calls").read_text().split())  # after the sample
    assert min(firsts) >= 2
    assert not list(tmp_path.glob("*/.sweep-*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sqr", "-b", "numpy"], "Did you mean 'sqrt'"),
        (["add", "-b", "numpy"], "not a unary op"),
        (["sqrt", "-b", "numpy", "--range", "-1e3", "-inf"], "no float32 from"),
        (["sqrt", "-b", "numpy", "--range", "nan", "1"], "no float32 from"),
        (["sqrt"], "-b"),
    ],
)
def test_a_wrong_call_gets_one_message(sweep, arguments, message):
    done, results = sweep(*arguments)
    assert (done.returncode, results, done.stderr.count("\n")) == (2, None, 1)
    assert message in done.stderr
