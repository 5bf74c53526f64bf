"""Starting, watching and ending a backend's process."""

import io
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from ..oracle.findings import Finding, FindingKind
from ..support.privacy import scrub
from .channel import Channel
from .host import BackendError

SOCKETS = os.name == "posix"  # faster than pipes, and they can carry descriptors
NO_ANSWER = "no answer"  # how the message of a timeout begins

_WATCH_INTERVAL = 0.1
_LOG_LIMIT = 2**24
_FAULT_DUMP = re.compile(r"(Fatal Python error|Windows fatal exception): ")
# Lines of stderr that never give the cause of a crash: blanks, stack frames and boilerplate.
_NOISE = re.compile(r"\W*$|\s|#\d+ |\d+ +\S+ +0x|note: run with|Stack dump|PLEASE submit")


class Log:
    """A file that takes a process's standard output and error."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115

    def clear(self, beyond: int = 0) -> None:
        if os.fstat(self.file.fileno()).st_size > beyond:
            self.file.truncate(0)
            self.file.seek(0)

    def tail(self) -> tuple[str, str]:
        """The last lines that the backend wrote, and where Python was if it then crashed."""
        self.file.seek(max(0, os.fstat(self.file.fileno()).st_size - 2**16))
        text = scrub(self.file.read(2**16).decode(errors="replace"))  # before any line is cut
        own, *dump = _FAULT_DUMP.split(text, maxsplit=1)
        frames = [line for line in "".join(dump).splitlines() if line.startswith("  File ")]
        return "\n".join(own.splitlines()[-12:])[-1500:], "\n".join(frames[:3])


class Process:
    """A running process that answers requests, under a time and a memory limit."""

    def __init__(
        self, pid: int, channel: Channel, log: Log, wait: Callable[[], int], memory_limit: int
    ) -> None:
        self.memory_limit = memory_limit
        self.channel = channel
        self.log = log
        self.ended = False
        self._wait = wait
        self._process = self._interpreter = psutil.Process(pid)
        self._deadline: float | None = None
        self._killed_for = ""
        self._sent_ahead = False
        self._stop_watching = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def send_ahead(self, request: object) -> None:
        """Let the process begin on a small request, which must be that of the next `exchange`."""
        with suppress(OSError):  # which `exchange` will meet again
            self.channel.send(request)
        self._sent_ahead = True

    def exchange(self, request: object, timeout: float) -> Any:
        """Send a request and return the reply. Raises BackendError if the process is lost."""
        self._deadline = time.monotonic() + timeout
        try:
            if not self._sent_ahead:
                self.log.clear()
                self.channel.send(request)
            self._sent_ahead = False
            reply = self.channel.receive()
        except (EOFError, OSError):
            raise self._post_mortem(timeout) from None
        except BaseException:
            self.end()  # a reply may be on its way, so the channel is of no more use
            raise
        self._deadline = None
        if self._killed_for:  # in the instant of replying
            raise self._post_mortem(timeout)
        return reply

    def follow(self, pid: int) -> None:
        """Measure this process from now on. On Windows, the one that we started is a launcher."""
        with suppress(psutil.Error):
            self._interpreter = psutil.Process(pid)

    def memory(self) -> int:
        """Resident bytes."""
        with suppress(psutil.Error):
            return int(self._interpreter.memory_info().rss)
        return 0

    def end(self, grace: float = 0) -> int:
        """End the process and all that it started. With `grace`, it may first exit by itself."""
        self.ended = True
        self._stop_watching.set()
        self._watcher.join()
        self.channel.close()
        start = time.monotonic()
        while (waited := time.monotonic() - start) < grace and self._is_running():
            time.sleep(0.001 + waited / 10)
        self._kill()
        return self._wait()

    def _post_mortem(self, timeout: float) -> BackendError:
        status = self.end(grace=1)
        own, frames = self.log.tail()
        stderr = f"{own}\n{frames}".strip("\n")
        if self._killed_for == "time":
            return BackendError(Finding("timeout", f"{NO_ANSWER} in {timeout:g} s"), stderr)
        if self._killed_for == "memory":
            message = f"killed for using more than {self.memory_limit >> 20:,} MB of memory"
            message += " (see --memory-limit)"
            return BackendError(Finding("crash", message), stderr)
        causes = [line for line in own.splitlines() if not _NOISE.match(line)]
        message = ": ".join([_describe_exit(status), *(line[:300] for line in causes[-1:])])
        kind = FindingKind.EXIT if 0 <= status <= 255 else None
        return BackendError(Finding("crash", message, kind=kind), stderr)

    def _watch(self) -> None:
        """Reads and writes block, so a limit is enforced by killing the other side."""
        while not self._stop_watching.wait(_WATCH_INTERVAL):
            if (deadline := self._deadline) is None:
                continue
            if time.monotonic() > deadline:
                self._killed_for = "time"
            elif self.memory() > self.memory_limit:
                self._killed_for = "memory"
            elif self._is_running():  # if it is not, a child of its may hold the channel open
                self.log.clear(beyond=_LOG_LIMIT)
                continue
            self._kill()
            return

    def _is_running(self) -> bool:
        with suppress(psutil.Error):
            return self._process.status() != psutil.STATUS_ZOMBIE
        return False

    def _kill(self) -> None:
        with suppress(psutil.Error, OSError):
            if sys.platform == "win32":
                for child in self._process.children(recursive=True):
                    child.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(psutil.Error):
            self._process.kill()


def spawn(memory_limit: int) -> Process:
    """Start a new process, in a group of its own: Ctrl-C is for the suite to handle."""
    log = Log()
    # -P keeps the current folder from hiding installed packages.
    command = [sys.executable, "-P", "-u", "-m", "conformance.worker"]
    options: dict[str, Any] = {"stderr": log.file, "bufsize": 0, "start_new_session": True}
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    lifeline = os.pipe() if sys.platform == "linux" else ()
    if lifeline:
        command.append(str(lifeline[0]))
        options["pass_fds"] = lifeline[:1]

    if SOCKETS:
        channel, theirs = _socket_channel()
        with theirs:
            child = subprocess.Popen(command, stdin=theirs.fileno(), stdout=log.file, **options)
    else:
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        assert isinstance(child.stdout, io.FileIO)
        assert isinstance(child.stdin, io.FileIO)
        channel = Channel(child.stdout, child.stdin)

    def wait() -> int:
        for descriptor in lifeline:
            os.close(descriptor)
        return child.wait()

    return Process(child.pid, channel, log, wait, memory_limit)


def fork(template: Process) -> Process:
    """Have a template fork. Raises EOFError or OSError if it has gone."""
    channel, theirs = _socket_channel()
    with theirs, socket.socket(fileno=os.dup(template.channel.writer.fileno())) as control:
        socket.send_fds(control, [b"f"], [theirs.fileno()])

    def wait() -> int:
        with suppress(EOFError, OSError):
            return int(template.channel.receive())
        return -signal.SIGKILL

    return Process(template.channel.receive(), channel, template.log, wait, template.memory_limit)


def _socket_channel() -> tuple[Channel, socket.socket]:
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):
        end.setblocking(True)
        with suppress(OSError):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**21)
    descriptor = ours.detach()
    return Channel(io.FileIO(descriptor, "r"), io.FileIO(os.dup(descriptor), "w")), theirs


def _describe_exit(status: int) -> str:
    if status < 0:
        with suppress(ValueError):
            return signal.Signals(-status).name
        return f"signal {-status}"
    # Windows reports a crash as a status such as 0xc0000005.
    return f"the process exited with status {hex(status) if status > 255 else status}"
