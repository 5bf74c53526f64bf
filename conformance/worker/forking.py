"""Cheap restarts on Linux: a process that has probed its backend is kept as a template to fork.

Starting afresh can take a second, and some backends crash on hundreds of cases. A fork is only
as good as a new process if it shares nothing with its parent, so a backend whose probe leaves a
thread, an open file or shared memory behind is always started afresh.
"""

import io
import os
import socket
import sys
from pathlib import Path

from .channel import Channel


def shared_resources() -> set[str]:
    """What this process holds that a fork would lose or share."""
    if sys.platform != "linux":
        return set()
    me = Path("/proc/self")
    try:
        threads = {f"thread {task.name}" for task in (me / "task").iterdir()}
        files = {f"file {link.name}" for link in list((me / "fd").iterdir()) if link.is_symlink()}
        maps = (me / "maps").read_text(errors="replace").splitlines()
    except OSError:
        return set()
    shared = {line for line in maps if line.split()[1][1::2] == "ws"}
    return (threads - {f"thread {os.getpid()}"}) | files | shared


def die_with_suite(lifeline: int | None) -> None:
    """Have the kernel end this process group when the suite's end of a pipe closes.

    That works even if the suite is killed while the backend hangs in native code.
    """
    if sys.platform == "linux" and lifeline is not None:
        import fcntl

        os.set_inheritable(lifeline, False)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def serve(channel: Channel, baseline: set[str], lifeline: int | None) -> Channel:
    """Become a template, if that is safe. Returns the channel to take requests from.

    For each socket that the suite sends, a template forks, then reports the child's id and, in
    the end, its exit status. Only the children return.
    """
    safe = bool(baseline) and shared_resources() <= baseline
    channel.send(("returned", safe))
    if sys.platform != "linux" or not safe:
        return channel
    with socket.socket(fileno=os.dup(channel.reader.fileno())) as control:
        while descriptors := socket.recv_fds(control, 1, 1)[1]:
            if (pid := os.fork()) == 0:
                channel.close()
                os.setsid()
                die_with_suite(lifeline)
                os.set_inheritable(descriptors[0], False)
                reader = io.FileIO(descriptors[0], "r")
                return Channel(reader, io.FileIO(os.dup(descriptors[0]), "w"))
            os.close(descriptors[0])
            channel.send(pid)
            channel.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    raise EOFError
