"""Remote xdist workers: real socket servers on loopback, each in a folder of its own."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest

SERVER = [sys.executable, "-P", "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
CASES = ["unary/abs/float32", "unary/sqrt/float32", "unary/tanh/float32"]
# Given as a module, the adapter is looked for on the worker alone.
ADAPTER = """
import os, time
from misbehaving import Right

class Adapter(Right):
    compiled = 0

    def compile(self, graph):
        self.compiled += 1
        if "PAUSE" in os.environ and self.compiled == 2:
            open("paused", "w").close()
            while os.path.exists("paused"):
                time.sleep(0.05)
        return super().compile(graph)
"""


@pytest.fixture
def serve(project, tmp_path_factory):
    servers = []

    def start(**environment):
        folder = tmp_path_factory.mktemp("machine")
        shutil.copy(project.path / "misbehaving.py", folder)
        (folder / "remote.py").write_text(ADAPTER)
        log = folder / "log"
        with log.open("w") as file:
            server = subprocess.Popen(
                SERVER,
                cwd=folder,
                env=project.env | environment,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        servers.append(server)
        while not (port := re.search(r"'127.0.0.1', (\d+)\)", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.02)
        server.folder, server.tx = folder, f"--tx=socket=127.0.0.1:{port[1]}"
        return server

    yield start
    for server in servers:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def run_and_kill(project, doomed, *others):
    arguments = ["run", *CASES, "-b", "remote:Adapter", "--timeout", 600, "--"]
    run = project.start("-m", "conformance", *arguments, *(s.tx for s in (doomed, *others)))
    while not all((server.folder / "paused").exists() for server in (doomed, *others)):
        assert run.poll() is None, run.communicate()
        time.sleep(0.05)
    doomed.kill()
    doomed.wait()
    for server in others:
        (server.folder / "paused").unlink()
    out, err = run.communicate(timeout=120)
    assert "Traceback" not in out + err
    return run.returncode, out


def test_the_cases_of_a_killed_worker_run_on_the_other(project, serve):
    status, out = run_and_kill(project, serve(PAUSE="1"), serve(PAUSE="1"))
    assert status == 0, out
    assert "An xdist worker was lost during unary/" in out
    listed = project.conformance("list", *CASES).out.split()
    assert {case: row["status"] for case, row in project.rows("Adapter").items()} == dict.fromkeys(
        listed, "pass"
    )


def test_losing_the_last_worker_leaves_an_incomplete_report(project, serve):
    status, out = run_and_kill(project, serve(PAUSE="1"))
    assert status == 1, out
    assert not project.results()["complete"]
    assert {row["status"] for row in project.results()["results"]} == {"pass", "not-run"}
    assert re.search("not run: .* worker was lost", out)


def test_workers_that_differ_get_a_report_each_and_the_users_cases(project, serve):
    servers = [serve(DEVICE_NAME=name) for name in ("first NPU", "second NPU")]
    project.write(
        "ours.py",
        "from conformance import *\n"
        "graph = Graph(op('abs', tensor(0, (9,), 'int64')))\n"
        "cases = lambda: [Case('mine/abs/int64/x', graph, lambda r: [r.integers(-9, 9, 9)])]\n",
    )
    arguments = ["mine", "--cases", "ours.py", "-b", "remote:Adapter", "--", "--dist=each"]
    done = project.conformance("run", *arguments, *(server.tx for server in servers))
    assert done.status == 0, done.out + done.err
    reports = [project.results(f"conformance-report/{name}") for name in ("", "platform-2")]
    devices = [report["backends"]["remote:Adapter"]["device"] for report in reports]
    assert devices == ["first NPU", "second NPU"]
    assert reports[0]["platform"]["label"] != reports[1]["platform"]["label"]
    assert [row["status"] for report in reports for row in report["results"]] == ["pass", "pass"]
    assert not any(path for server in servers for path in server.folder.glob("conformance-report"))

    assert project.conformance("run", CASES[0], "-b", "numpy").status == 0
    assert not (project.path / "conformance-report/platform-2").exists()


def test_a_worker_that_cannot_be_reached_is_a_wrong_call(project):
    with socket.socket() as deaf:  # it holds a port, and refuses connections
        deaf.bind(("127.0.0.1", 0))
        tx = f"--tx=socket=127.0.0.1:{deaf.getsockname()[1]}"
        done = project.conformance("run", CASES[0], "-b", "numpy", "--", tx)
    assert (done.status, done.err.count("\n")) == (2, 1), done.err
    assert "an xdist worker did not start" in done.err


def test_a_worker_that_lacks_a_library_is_a_wrong_call(project, serve):
    project.write("hidden/psutil.py", "raise ImportError('psutil is not installed')")
    server = serve(PYTHONPATH=str(project.path / "hidden"))
    done = project.conformance("run", CASES[0], "-b", "numpy", "--", server.tx)
    assert (done.status, done.err.count("\n")) == (2, 1), done.err
    assert "psutil is not installed" in done.err
