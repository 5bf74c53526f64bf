"""The main program of a backend's process. Its standard input is the channel to the suite."""

import faulthandler
import io
import os
import stat
import sys
from contextlib import suppress

from ..support import heap
from . import forking
from .channel import Channel
from .host import Host


def main() -> None:
    # Move the channel away from descriptors 0 and 1, which the backend may read and write.
    two_way = stat.S_ISSOCK(os.fstat(0).st_mode)
    channel = Channel(io.FileIO(os.dup(0), "r"), io.FileIO(os.dup(0 if two_way else 1), "w"))
    with io.FileIO(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)

    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # any adapter may load ONNX Runtime
    faulthandler.enable(all_threads=False)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # hundreds of crashes, and no core dumps
    lifeline = int(sys.argv.pop()) if len(sys.argv) > 1 else None
    forking.die_with_suite(lifeline)
    baseline = forking.shared_resources()

    heap.keep_freed_memory()
    host = Host()
    with suppress(EOFError, ConnectionError):  # the suite has finished
        while True:
            function, arguments = channel.receive()
            if function is forking.serve:
                channel = forking.serve(channel, baseline, lifeline)
            else:
                channel.send(host.answer(function, arguments))
            del arguments  # so that two cases' inputs are never held at once


main()
