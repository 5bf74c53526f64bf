"""A failure as a script, which exits with an error until the fault is fixed."""

import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from ..graph.graph import Graph
from ..graph.profile import PROFILES
from ..oracle.findings import Finding, FindingKind
from ..run.shrinking import Attempt
from ..support.privacy import scrub
from ..support.textfiles import write_text
from ..worker import Configuration, Worker
from . import assertions, onnx_files
from .literals import HELPERS, graph_source

LAST_COMMENT = "This script exits with an error for as long as the fault is there."
_SUPERVISOR = """\
if "child" not in sys.argv:  # ending early is the fault, even with a status of 0
    child = subprocess.run([sys.executable, __file__, "child"], stdout=subprocess.PIPE)
    sys.exit(0 if child.stdout.split()[-1:] == [b"ok"] else "the process ended early")"""


def write(
    worker: Worker, title: str, attempt: Attempt, finding: Finding, path: Path
) -> tuple[bool, str]:
    """Write a script and run it. It is the backend's stand-alone code, if that fails too.

    Returns whether it fails in the same way in a process of its own, and what to tell the user.
    """
    graphs = [each.graph for each in (*attempt.before, attempt.example)]
    own = [worker.script(graph) or "" for graph in graphs]
    beside = []
    if worker.probe().takes_onnx:  # whose scripts read one model from a file
        beside = [] if attempt.before else onnx_files.write(worker, attempt.example, path)
        own = own if beside else [""]
    calls = worker.probe().kind != "compile-only"
    worker.close()  # the script may need the device to itself
    spec = worker.spec
    # A user's file or module is found from the current folder.
    is_local = spec.argument is None and ":" in spec.name
    folder = os.path.relpath(Path.cwd(), path.absolute().parent) if is_local else None
    adapter = adapter_source(spec.name, graphs[0], folder, worker.configuration)
    loading = [adapter, *map(_compiling, graphs[1:])]

    loads = "It loads the adapter."
    choices = [(loading, loads)]
    if all(own):
        loads += " The backend's stand-alone code does not show this fault here."
        choices = [(own, "It does not need this suite."), (loading, loads)]
    for sources, needs in choices:
        options = {"standalone": sources is own, "calls": calls}
        text = script(title, attempt, finding, sources, timeout=worker.timeout, **options)
        write_text(path, text)
        if fails(path, finding, worker.timeout):
            if beside:
                needs += f" The model is {beside[0]}, and its inputs are in {beside[1]}."
            return True, f"Wrote {path}, which fails in the same way. {needs}"
    return False, f"Wrote {path}, but in a process of its own it does not fail."


def adapter_source(
    backend: str, graph: Graph, folder: str | None, configuration: Configuration
) -> str:
    """Source that defines `kernel` by loading the adapter. Its name is valid in `folder`."""
    arguments, profile = [repr(backend)], configuration.profile
    lines = ["import os", ""] if folder else []
    if options := dict(configuration.options):
        arguments.append(f"options={options!r}")
    if profile and PROFILES.get(profile.name) == profile:
        arguments.append(f"profile={profile.name!r}")
    elif profile:
        lines.append("from conformance import Profile")
        arguments.append(f"profile={profile!r}")
    lines += ["from conformance.repro import load_backend", ""]
    if folder:
        lines += [f"os.chdir(os.path.join(os.path.dirname(os.path.abspath(__file__)), {folder!r}))"]
    lines += [f"backend = load_backend({', '.join(arguments)})", ""]
    return "\n".join([*lines, _compiling(graph)])


def _compiling(graph: Graph) -> str:
    return f"{graph_source(graph)}kernel = backend.compile(graph)\n"


def script(
    title: str,
    attempt: Attempt,
    finding: Finding,
    sources: Sequence[str],
    *,
    standalone: bool,
    calls: bool,
    timeout: float,
) -> str:
    """Each of `sources` defines `kernel`: for each of the attempt's `before`, then its example.

    If they are standalone, a dtype that NumPy lacks travels as its bits.
    """
    example = attempt.example
    comment = [title, str(example.graph), "", *finding.message.strip().splitlines()[:5], ""]
    comment.append(LAST_COMMENT)
    wrapped = [part for line in comment for part in textwrap.wrap(scrub(line), 98) or [""]]
    header = "".join(f"# {_printable(line)}".rstrip() + "\n" for line in wrapped)

    examples, body = [*attempt.before, example], []
    for number, each in enumerate(examples):
        if number and each.graph != examples[number - 1].graph:
            body += ["", "# The fault shows only after what has run so far.", sources[number]]
        watching = (
            assertions.snapshot(each) if each is example and finding.check == "memory" else []
        )
        body += assertions.calls(each, standalone, watching) if calls else ()
    body += assertions.assertions(attempt, finding, standalone, calls)
    checks = "\n".join([*body, 'print("ok")']) + "\n"

    modules = {"base64", "zlib"} if "unpack(" in checks else set()
    setup = []
    if finding.check in ("crash", "timeout"):
        modules.add("faulthandler")
        hang = f"faulthandler.dump_traceback_later({timeout:g}, exit=True)"
        setup.append("faulthandler.enable()" if finding.check == "crash" else hang)
    if finding.kind == FindingKind.EXIT:
        modules |= {"subprocess", "sys"}
        setup.append(_SUPERVISOR)
    # NumPy is imported after the source, which may have to set the environment first.
    parts = [header, "".join(f"import {name}\n" for name in sorted(modules))]
    parts += [*(f"{line}\n" for line in setup), sources[0]]
    parts += ["import numpy as np\n"] * ("import numpy as np" not in sources[0])
    parts += [f"\n{text}\n" for name, text in HELPERS.items() if f"{name}(" in checks]
    return "\n".join(part for part in [*parts, checks] if part)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def fails(path: Path, finding: Finding, timeout: float) -> bool:
    """Whether the script, in a process of its own, ends as this finding would end it."""
    command = [sys.executable, "-B", str(path.absolute())]
    nothing = subprocess.DEVNULL
    with tempfile.TemporaryFile() as log:  # a pipe could be held open by the backend's children
        try:
            done = subprocess.run(
                command, stdin=nothing, stdout=nothing, stderr=log, timeout=timeout + 60
            )
        except subprocess.TimeoutExpired:
            return False
        log.seek(0)
        errors = log.read().decode(errors="replace")
    if done.returncode == 0:
        return False
    if finding.check == "timeout":
        return "Timeout (" in errors  # faulthandler's words
    if finding.check == "crash" or finding.kind == FindingKind.EXIT:
        return "Traceback (most recent call last)" not in errors
    # Any other exception, from a device that is not here say, is not the fault.
    return any(
        name and name in errors for name in ("AssertionError", "Violation", finding.exception)
    )
