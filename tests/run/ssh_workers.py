"""Remote workers over ssh, against an sshd of the test's own on loopback.

It needs OpenSSH's server and client, so it runs only by name: pytest tests/run/ssh_workers.py
"""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

CASES = ["unary/abs/float32", "unary/sqrt/float32"]
SERVER = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
AuthorizedKeysFile {folder}/client.pub
PidFile none
AuthenticationMethods publickey
StrictModes no
PermitUserRC no
DisableForwarding yes
"""
CLIENT = """
Host *
    HostName 127.0.0.1
    Port {port}
    User {user}
    IdentityFile {folder}/client
    IdentitiesOnly yes
    IdentityAgent none
    BatchMode yes
    HostKeyAlias test
    UserKnownHostsFile {folder}/known_hosts
    GlobalKnownHostsFile none
"""


@pytest.fixture
def sshd(project, tmp_path_factory):
    """`tx` has the arguments for two workers, each in a folder that holds the adapters."""
    folder = tmp_path_factory.mktemp("ssh")
    for key in ("host", "client"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    with socket.create_server(("127.0.0.1", 0)) as unused:
        fields = {"port": unused.getsockname()[1], "folder": folder, "user": getpass.getuser()}
    (folder / "known_hosts").write_text(f"test {(folder / 'host.pub').read_text()}")
    (folder / "server").write_text(SERVER.format(**fields))
    (folder / "config").write_text(CLIENT.format(**fields))
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # sshd's service makes this; only root needs it

    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "install OpenSSH's server"
    log = folder / "log"
    with subprocess.Popen([program, "-D", "-f", folder / "server", "-E", log]) as server:
        while not (log.exists() and "Server listening" in log.read_text()):
            assert server.poll() is None, log.read_text()
            time.sleep(0.05)
        server.folder, server.tx = folder, []
        for name in ("npu-1", "npu-2"):
            (folder / name).mkdir()
            shutil.copy(project.path / "misbehaving.py", folder / name / "remote.py")
            options = f"ssh_config={folder}/config//python={sys.executable}//chdir={folder / name}"
            server.tx.append(f"--tx=ssh={name}//{options}")
        yield server
        server.terminate()


def test_two_machines_give_one_report_with_the_users_cases(project, sshd):
    project.write(
        "ours.py",
        "from conformance import *\n"
        "graph = Graph(op('abs', tensor(0, (9,), 'int64')))\n"
        "cases = lambda: [Case('mine/abs/int64/x', graph, lambda r: [r.integers(-9, 9, 9)])]\n",
    )
    selection = [*CASES, "mine", "--cases", "ours.py"]
    done = project.conformance("run", *selection, "-b", "remote:Segfault", "--", *sshd.tx)
    assert (done.status, done.err) == (1, ""), done.out
    assert (sshd.folder / "log").read_text().count("Accepted publickey") == 2
    listed = project.conformance("list", *selection).out.split()
    assert {case: row["status"] for case, row in project.rows("Segfault").items()} == {
        case: "crash" if "sqrt" in case else "pass" for case in listed
    }
    assert not list(project.path.glob("conformance-report/platform-*"))


def test_ctrl_c_leaves_a_report_here_and_no_process_there(project, sshd):
    arguments = ["run", *CASES, "-b", "remote:Hang", "--timeout", 600, "--", *sshd.tx]
    run = project.start("-m", "conformance", *arguments, start_new_session=True)
    while not any(sshd.folder.glob("npu-*/hanging-*")):
        assert run.poll() is None, run.communicate()
        time.sleep(0.05)
    remote = psutil.Process(sshd.pid).children(recursive=True)
    os.killpg(run.pid, signal.SIGINT)
    out, err = run.communicate(timeout=120)
    assert (run.returncode, "Traceback" in out + err) == (130, False), out + err
    assert not project.results()["complete"]
    _, alive = psutil.wait_procs(remote, timeout=60)
    assert [process for process in alive if process.status() != "zombie"] == []


def test_a_machine_that_refuses_the_key_is_a_wrong_call(project, sshd):
    (sshd.folder / "client.pub").write_text("")
    done = project.conformance("run", CASES[0], "-b", "numpy", "--", sshd.tx[0])
    assert done.status == 2
    assert "an xdist worker did not start" in done.err
    assert "Traceback" not in done.err
