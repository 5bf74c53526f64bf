"""The steps of `conformance repro`, and what each prints."""

import argparse
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from .. import deviations
from ..graph.case import Call, Case, Result
from ..graph.dtypes import Array
from ..graph.exceptions import Unavailable
from ..graph.graph import Graph
from ..numerics.display import describe
from ..oracle.findings import Finding
from ..results import FAILURES, FindingRecord, Sample, Status
from ..run import catalogue
from ..run.checker import Checker, Outcome, Reference
from ..run.options import Options
from ..run.rows import describe_finding, finding_record
from ..run.session import Session
from ..run.shrinking import Attempt, Shrinker, first_failure
from ..support.console import Console
from ..support.errors import ExitStatus, UsageError
from ..support.folders import check_writable
from ..support.text import counted
from ..support.textfiles import read_text
from . import script

LISTING_LINES = 120
VALUES_SHOWN = 16
HANG_SECONDS = 5  # while shrinking; the script is then tried with the whole timeout

_PASSED_ALONE = """\
If it failed in a run, it is flaky or needs earlier cases. The run marks which, and its repro
command then names those cases with --after."""


def reproduce(args: argparse.Namespace) -> ExitStatus:
    """Raises UsageError."""
    options = Options.from_arguments(args)
    case = catalogue.find_case(args.case, args.cases)
    earlier = [catalogue.select_one(case_id, args.cases) for case_id in args.after]
    path = _script_path(args.script, case.id)
    if not args.in_process:
        check_writable(path.parent, path.name)

    console = Console()
    with Session(options) as session:
        (backend,) = session.backends.values()
        if isinstance(problem := backend.problem, Unavailable):
            console.say(f"{backend.name} is unavailable: {problem}")
            console.block(problem.remedy)
            return ExitStatus.NOT_CHECKED
        if problem:
            console.say(f"{backend.name}: its probe failed: {problem}")
            console.block(problem.stderr)
            return ExitStatus.DOES_NOT_CONFORM

        assert backend.checker
        repro = _Repro(console, backend.checker, Reference(case))
        outcome = repro.diagnose(earlier)
        if outcome.unexcused and options.deviations is not None:
            repro.explain(outcome.unexcused[0])
        if "findings" not in outcome.row or args.in_process:  # a debugger would stop each time
            repro.show_code(case.graph)
            if outcome.row["status"] == Status.PASS:
                console.say()
                console.block(_PASSED_ALONE, "dim")
        else:
            repro.shrink_and_write(outcome, path, args.shrink_time)
    if outcome.row["status"] in (Status.UNSUPPORTED, Status.UNJUDGED):
        return ExitStatus.NOT_CHECKED
    return ExitStatus.DOES_NOT_CONFORM if outcome.unexcused else ExitStatus.CONFORMS


def _script_path(given: str | None, case_id: str) -> Path:
    """This replaces only a script of ours that is named: an earlier one may have been edited."""
    if given == "":
        raise UsageError("--out needs a file's name")
    if given and not Path(given).is_dir():
        if os.path.lexists(given) and script.LAST_COMMENT not in read_text(given):
            raise UsageError(f"{given} is not a script that repro wrote: choose another --out")
        return Path(given)
    stem = "_".join(["repro", *case_id.replace(".", "_").split("/")[1:3]])
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    paths = (Path(given or "", f"{name}.py") for name in names)
    return next(path for path in paths if not os.path.lexists(path))


class _Repro:
    def __init__(self, console: Console, checker: Checker, reference: Reference) -> None:
        self._say, self._heading, self._indented = console.say, console.heading, console.block
        self._checker = checker
        self._worker = checker.worker
        self._reference = reference
        self._title = f"{reference.case.id} on {checker.worker.spec.name}"
        self._before: list[Case] = []

    def diagnose(self, earlier: Sequence[catalogue.Selection]) -> Outcome:
        for selection in earlier:
            (case,) = selection.cases
            redraw = case.id in selection.redrawn
            self._checker.check(Reference(case), redraw)
            self._before.append(case.written_out(range(1 + redraw)))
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
        for number, finding in enumerate(row.get("findings", ())):
            self._finding(finding, None if number else row.get("worst"))
            for entry in map(reasons.__getitem__, finding.get("deviations", ())):
                self._indented(f"known from {entry.file}: {entry.reason}", "yellow")
        for note in row.get("notes", ()):
            self._indented(note, "dim")
        if "stderr" in row:
            self._heading("The end of stderr")
            self._indented(row["stderr"])
        return outcome

    def explain(self, finding: Finding) -> None:
        """Say why the entries that select the case do not excuse it, and which habit would."""
        case, checker = self._reference.case, self._checker
        reasons = [*deviations.why_not_excused(finding, case.id, checker.deviations, case.graph)]
        for entry in (each for each in checker.entries if not each.shared):
            unmet = entry.unmet_condition(self._worker.spec.name, checker.capabilities)
            if unmet and deviations.selects(entry, finding, case.id, case.graph):
                reasons.append((entry, f"It is not in force: {unmet}."))
        if reasons:
            self._heading("Deviations that select this case, and do not explain it")
        for entry, reason in reasons:
            self._indented(f"{entry.file}: {entry.reason}\n  {reason}")
        habits, left = deviations.find_habits(finding, case.id, checker.deviations)
        if habits and not left.any():
            self._heading(f"It gives exactly these values if {' and '.join(habits)}.", "yellow")

    def shrink_and_write(self, outcome: Outcome, path: Path, seconds: float) -> None:
        timeout = self._worker.timeout
        if outcome.row["status"] == Status.TIMEOUT:
            self._worker.timeout = min(timeout, HANG_SECONDS)
        if not (found := first_failure(self._checker, self._reference.case, outcome, self._before)):
            self.show_code(self._reference.case.graph)
            self._heading("It did not fail again on a new kernel, so the fault comes and goes.", "")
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
        finding = fault.shown_by(shrinker.best)
        assert finding is not None
        self._show_example(shrinker.best, finding)
        self._worker.timeout = timeout
        fails, sentence = script.write(self._worker, self._title, shrinker.best, finding, path)
        self._heading(sentence, "bold" if fails else "yellow")

    def _show_example(self, smallest: Attempt, finding: Finding) -> None:
        example = smallest.example
        self._heading("The smallest failure")
        for earlier in smallest.before:
            self._indented(f"after {earlier.graph}", "dim")
        self._indented(str(example.graph))
        if example.calls:
            for number in range(len(example.datasets)):
                self._indented(f"call {number + 1}: {', '.join(_arguments(example, number))}")
        else:
            self._indented("\n".join(_arguments(example, len(example.datasets) - 1)))
            if len(example.datasets) > 1:
                calls = (
                    "a call" if len(example.datasets) == 2 else f"{len(example.datasets) - 1} calls"
                )
                self._indented(f"after {calls} with other values")
        for note in smallest.execution.notes:
            self._indented(note, "dim")
        is_shown = finding is smallest.findings[0]
        self._finding(finding_record(finding), smallest.verdict.worst if is_shown else None, "red")

    def _finding(self, finding: FindingRecord, worst: Sample | None, style: str = "") -> None:
        summary, detail = describe_finding(finding, worst)
        self._indented(f"{finding['check']}: {summary}\n{detail}".strip(), style)

    def show_code(self, graph: Graph) -> None:
        for title, text in self._worker.listings(graph).items():
            self._heading(f"Generated code: {title}")
            lines = text.strip("\n").splitlines()
            self._indented("\n".join(lines[:LISTING_LINES]))
            if len(lines) > LISTING_LINES:
                self._indented(f"... and {counted(len(lines) - LISTING_LINES, 'more line')}", "dim")


def _elements(graph: Graph) -> int:
    return sum(node.size for node in graph.inputs)


def _arguments(example: Case, number: int) -> list[str]:
    reference, names = Reference(example), example.graph.inputs
    link = reference.call(number) or Call()
    texts = list(map(_values, reference.inputs(number)))
    for index, source in link.reuse.items():
        texts[index] = (
            f"result {source.position} of call {source.call + 1}"
            if isinstance(source, Result)
            else f"the buffer of {names[source]}"
        )
    pairs = [*zip(names, texts, strict=True), *link.sizes.items()]
    return [f"{name} = {text}" for name, text in pairs]


def _values(array: Array) -> str:
    shown = [describe(value).split()[0] for value in array.flat[:VALUES_SHOWN]]
    return f"[{', '.join(shown)}{', ...' * (array.size > VALUES_SHOWN)}]"
