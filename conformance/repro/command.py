"""The steps of `conformance repro`, and what each prints."""

import argparse
import itertools
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

from ..judging import deviations
from ..model.dtypes import Array
from ..model.exceptions import Unavailable
from ..model.graph import Graph
from ..numerics.display import counted, describe
from ..results import FAILURES, Status
from ..session import catalogue
from ..session.checking import Checker, Outcome, Reference
from ..session.options import Options
from ..session.output import check_writable
from ..session.running import Session
from ..support.console import Console
from ..support.errors import ExitStatus, UsageError
from ..support.textfiles import write_text
from . import script
from .attempt import Attempt, Fault, attempt
from .cropping import Example
from .shrinking import Shrinker

LISTING_LINES = 120
VALUES_SHOWN = 8
HANG_SECONDS = 5  # while shrinking; the script is then tried with the whole timeout


def reproduce(args: argparse.Namespace) -> ExitStatus:
    """Raises UsageError."""
    options = Options.from_arguments(args)
    case = catalogue.find_case(args.case, args.cases)
    path = _script_path(args.script, case.id)
    if not args.in_process:
        check_writable(path.parent, path.name)

    console = Console()
    with Session(options) as session:
        (backend,) = session.backends.values()
        if isinstance(problem := backend.problem, Unavailable):
            console.say(f"{backend.name} is unavailable: {problem}\n{problem.remedy}".strip())
            return ExitStatus.NOT_CHECKED
        if problem:
            console.say(f"{backend.name}: its probe failed: {problem}\n{problem.stderr}".strip())
            return ExitStatus.DOES_NOT_CONFORM

        assert backend.checker
        repro = _Repro(console, backend.checker, Reference(case))
        outcome = repro.diagnose()
        if "findings" not in outcome.row or args.in_process:  # a debugger would stop each time
            repro.show_code(case.graph)
        else:
            repro.shrink_and_write(outcome, path, args.shrink_time)
    if outcome.row["status"] in (Status.UNSUPPORTED, Status.UNJUDGED):
        return ExitStatus.NOT_CHECKED
    return ExitStatus.DOES_NOT_CONFORM if outcome.unexcused else ExitStatus.CONFORMS


def _script_path(given: str | None, case_id: str) -> Path:
    """Unless told to, this replaces no file: an earlier script may have been edited."""
    if given == "":
        raise UsageError("--out needs a file's name")
    if given and not Path(given).is_dir():
        return Path(given)
    stem = "_".join(["repro", *case_id.replace(".", "_").split("/")[1:3]])
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    paths = (Path(given or "", f"{name}.py") for name in names)
    return next(path for path in paths if not os.path.lexists(path))


class _Repro:
    def __init__(self, console: Console, checker: Checker, reference: Reference) -> None:
        self._say = console.say
        self._checker = checker
        self._worker = checker.worker
        self._reference = reference
        self._title = f"{reference.case.id} on {checker.worker.spec.name}"

    def diagnose(self) -> Outcome:
        # Called twice, since in a run the kernel often has been, and some faults need that.
        outcome = self._checker.check(self._reference, redraw=True)
        row = outcome.row
        style = (
            "red" if row["status"] in FAILURES else "green" if row["status"] == Status.PASS else ""
        )
        self._say((f"{self._title}: ", "bold"), (row["status"], f"bold {style}"))
        self._indented(str(self._reference.case.graph))
        if "reason" in row:
            self._indented(row["reason"])
        elif "findings" not in row and "values" in row:
            worst = f", at most {row['max_ulp']:g} ULP off" if "max_ulp" in row else ""
            self._indented(f"{counted(row['values'], 'value')} compared{worst}")
        reasons = {entry.key: entry for entry in self._checker.deviations}
        for finding in row.get("findings", ()):
            self._indented(f"{finding['check']}: {finding['message']}".replace("; at ", "\nat ", 1))
            for entry in map(reasons.__getitem__, finding.get("deviations", ())):
                self._indented(f"known from {entry.file}: {entry.reason}", "yellow")
        if "stderr" in row:
            self._heading("The end of stderr")
            self._indented(row["stderr"])
        return outcome

    def shrink_and_write(self, outcome: Outcome, path: Path, seconds: float) -> None:
        timeout = self._worker.timeout
        if outcome.row["status"] == Status.TIMEOUT:
            self._worker.timeout = min(timeout, HANG_SECONDS)
        if not (found := self._fail_again(outcome)):
            self.show_code(self._reference.case.graph)
            self._say("\nIt did not fail again on a new kernel, so the fault comes and goes.")
            return
        first, fault = found
        shrinker, remark = Shrinker(self._worker, fault, first), ""
        self._heading("Shrinking")
        try:
            shrinker.shrink(seconds)
        except TimeoutError:
            remark = ", when --shrink-time ran out"
        before, after = (_elements(each.example.graph) for each in (first, shrinker.best))
        self._indented(
            f"from {before:,} to {counted(after, 'input element')} "
            f"in {counted(shrinker.attempts, 'attempt')}{remark}"
        )
        self.show_code(shrinker.best.example.graph)
        self._show_example(shrinker.best, fault)
        self._worker.timeout = timeout
        self._write_script(shrinker.best, fault, path)

    def _fail_again(self, outcome: Outcome) -> tuple[Attempt, Fault] | None:
        """The fewest calls that show the outcome's first finding, starting from a new kernel."""
        case, check = self._reference.case, outcome.row["findings"][0]["check"]
        known = self._checker.deviations if outcome.unexcused else []
        for draws in ([0], [1], [0, 1]):
            calls = [self._reference.inputs(draw) for draw in draws]
            tried = attempt(self._worker, Example(case.graph, calls))
            for finding in tried.findings:
                excused = deviations.excuse(finding, case.id, known, case.graph)
                if finding.check == check and not excused:
                    return tried, Fault(tried, finding, case.id, known)
        return None

    def _show_example(self, smallest: Attempt, fault: Fault) -> None:
        graph, finding = smallest.example.graph, fault.shown_by(smallest)
        assert finding is not None
        self._heading("The smallest failure")
        self._indented(str(graph))
        for node, array in zip(graph.inputs, smallest.example.calls[-1], strict=True):
            self._indented(f"{node} = {_values(array)}")
        if len(smallest.example.calls) > 1:
            self._indented("after a call with other values")
        self._indented(f"{finding.check}: {finding.message}".replace("; at ", "\nat ", 1), "red")

    def show_code(self, graph: Graph) -> None:
        for title, text in self._worker.listings(graph).items():
            self._heading(f"Generated code: {title}")
            lines = text.strip("\n").splitlines()
            self._indented("\n".join(lines[:LISTING_LINES]))
            if len(lines) > LISTING_LINES:
                self._indented(f"... and {counted(len(lines) - LISTING_LINES, 'more line')}", "dim")

    def _write_script(self, smallest: Attempt, fault: Fault, path: Path) -> None:
        """Each kind of script is run before it is said to fail."""
        finding, timeout = fault.shown_by(smallest), self._worker.timeout
        assert finding is not None
        calls = self._worker.probe().kind != "compile-only"
        for source, standalone in self._sources(smallest.example.graph, path):
            options = {"standalone": standalone, "calls": calls}
            text = script.script(self._title, smallest, finding, source, timeout=timeout, **options)
            write_text(path, text)
            if script.fails(path, finding, timeout):
                needs = "It does not need this suite." if standalone else "It loads the adapter."
                self._say((f"\nWrote {path}, which fails in the same way. {needs}", "bold"))
                return
            if standalone:
                self._say("\nThe backend's stand-alone code does not show this fault here.")
        self._say((f"\nWrote {path}, but in a process of its own it does not fail.", "yellow"))

    def _sources(self, graph: Graph, path: Path) -> Iterator[tuple[str, bool]]:
        if source := self._worker.script(graph):
            yield source, True
        spec = self._worker.spec
        # A user's file or module is found from the current folder.
        is_local = spec.argument is None and ":" in spec.name
        folder = os.path.relpath(Path.cwd(), path.absolute().parent) if is_local else None
        yield script.adapter_source(spec.name, graph, folder), False

    def _heading(self, text: str) -> None:
        self._say((f"\n{text}", "bold"))

    def _indented(self, text: str, style: str = "") -> None:
        self._say((textwrap.indent(text, "  "), style))


def _elements(graph: Graph) -> int:
    return sum(node.size for node in graph.inputs)


def _values(array: Array) -> str:
    shown = [describe(value).partition(" ")[0] for value in array.flat[:VALUES_SHOWN]]
    return f"[{', '.join(shown)}{', ...' * (array.size > VALUES_SHOWN)}]"
