"""How a command ends."""

import signal
from enum import IntEnum

STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class ExitStatus(IntEnum):
    CONFORMS = 0
    DOES_NOT_CONFORM = 1
    USAGE = 2
    NOT_CHECKED = 3
    SUITE_FAULT = 4
    INTERRUPTED = 130


class UsageError(Exception):
    """A wrong call or an unreadable file: the command line prints the message and exits 2."""
