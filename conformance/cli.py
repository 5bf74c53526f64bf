"""The command line. Each command is an entry point in the group `conformance.commands`.

`--help` imports them all, so a command imports NumPy and its own work only when it is used.
"""

import argparse
import inspect
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import EntryPoint, version

from .run.arguments import Parser
from .support.discovery import registered, suggestion
from .support.errors import STOP_SIGNALS, ExitStatus, UsageError
from .support.text import quoted

_FIRST = ("setup", "backends", "list", "run", "repro", "new", "diff", "report")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a backend's message can hold anything
    # A cancelled job or a closed terminal should leave what Ctrl-C leaves, unless under nohup.
    numbers = [number for number in STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return int(status)
    except UsageError as error:
        print(f"conformance: {quoted(str(error))}", file=sys.stderr)
        return ExitStatus.USAGE
    except KeyboardInterrupt:
        print("conformance: interrupted", file=sys.stderr)
        return ExitStatus.INTERRUPTED
    except BrokenPipeError:
        # The reader left, as in `conformance list | head`. Python flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.INTERRUPTED
    except Exception:
        print(quoted(traceback.format_exc()), file=sys.stderr)
        print("conformance: this is a fault in the suite itself", file=sys.stderr)
        return ExitStatus.SUITE_FAULT
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _dispatch(argv: list[str]) -> int:
    commands = registered("conformance.commands")
    if not argv:
        print(_overview(commands), file=sys.stderr)
        return ExitStatus.USAGE
    name, *arguments = argv
    if name in ("-h", "--help"):
        print(_overview(commands))
        return ExitStatus.CONFORMS
    if name == "--version":
        print(f"conformance {version('backend-conformance')}")
        return ExitStatus.CONFORMS
    if name.lower() not in commands:
        hint = suggestion(name, commands) or " `conformance --help` lists the commands."
        raise UsageError(f"there is no command {name!r}.{hint}")

    command = commands[name.lower()].load()
    parser = Parser(
        prog=f"conformance {name.lower()}",
        description=inspect.getdoc(command),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # so that a new flag never breaks an old script
    )
    command.add_arguments(parser)
    # A command that has a default for `passed_on` gets there whatever follows "--".
    if parser.get_default("passed_on") is not None and "--" in arguments:
        split = arguments.index("--")
        parser.set_defaults(passed_on=arguments[split + 1 :])
        del arguments[split:]
    status: int = command.run(parser.parse_intermixed_args(arguments))
    return status


def _overview(commands: dict[str, EntryPoint]) -> str:
    lines = [
        "usage: conformance COMMAND [ARGUMENTS]",
        "",
        "Check that tensor backends conform.",
        "",
    ]
    for name in sorted(commands, key=lambda name: ((*_FIRST, name).index(name), name)):
        try:
            summary = (inspect.getdoc(commands[name].load()) or "").partition("\n")[0]
        except Exception as error:  # one broken command must not hide the others
            summary = f"(cannot be loaded: {error})"
        lines.append(f"  {name:<10}{summary}")
    return "\n".join([*lines, "", "`conformance COMMAND --help` describes a command."])
