"""A user's project outside the checkout, in which tests run the real command line."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest


def pytest_configure():
    """Set up what every child process inherits."""
    # In a shell's background job SIGINT is ignored, and tests could not press Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):  # and under nohup, so is a hang-up
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    # Tests start hundreds of processes, each of which would compile the project anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@dataclass
class Done:
    status: int
    out: str
    err: str


class Project:
    """A folder that holds misbehaving.py, a file of adapters that each do one thing wrong."""

    def __init__(self, path):
        self.path = path
        shutil.copy(Path(__file__).with_name("misbehaving.py"), path)
        hidden = ("PYTEST_", "FORCE_COLOR")
        self.env = {name: text for name, text in os.environ.items() if not name.startswith(hidden)}

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text, encoding="utf-8")

    def cases(self, *ops):
        """Write a small case of each unary op, as mine/OP/float32/x. Returns what selects them."""
        self.write(
            "mine.py",
            "from conformance import *\n"
            "inputs = lambda random: [random.uniform(1, 9, 9).astype('float32')]\n"
            "graph = lambda op_name: Graph(op(op_name, tensor(0, (9,), 'float32')))\n"
            f"cases = lambda: [Case(f'mine/{{n}}/float32/x', graph(n), inputs) for n in {ops}]\n",
        )
        return ["mine", "--cases", "mine.py"]

    def start(self, *arguments, **options):
        """Start Python. As for an installed script, the folder is not on its path."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-P", *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self.path, env=self.env, encoding="utf-8", **(pipes | options)
        )

    def python(self, *arguments, typed=""):
        with self.start(*arguments) as process:
            try:
                out, err = process.communicate(typed, timeout=300)
            finally:
                process.kill()
        return Done(process.returncode, out, err)

    def conformance(self, *arguments, typed=""):
        return self.python("-m", "conformance", *arguments, typed=typed)

    def results(self, folder="conformance-report"):
        return json.loads((self.path / folder / "results.json").read_text(encoding="utf-8"))

    def rows(self, backend, folder="conformance-report"):
        """The rows of the backend whose name ends so, by case."""
        rows = self.results(folder)["results"]
        return {row["case"]: row for row in rows if row["backend"].endswith(backend)}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    """For one run that several tests look at."""
    return Project(tmp_path_factory.mktemp("project"))
