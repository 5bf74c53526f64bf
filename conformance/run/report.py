"""What results amount to: an exit status, a sentence, and the files of the report."""

import signal
import threading
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..results import FAILURES, UNCHECKED, Results, Row, Status, count_statuses, to_json
from ..results.publishing import published
from ..support.discovery import registered
from ..support.errors import STOP_SIGNALS, ExitStatus, UsageError
from ..support.textfiles import write_text

PYTEST_LOG = "pytest.html"

_CHECKED = (Status.PASS, Status.KNOWN, UNCHECKED, Status.COMPILED, *FAILURES)
_WORST_FIRST = (ExitStatus.DOES_NOT_CONFORM, ExitStatus.NOT_CHECKED, ExitStatus.CONFORMS)


class Conclusion(NamedTuple):
    status: ExitStatus
    sentence: str


@dataclass
class Ending:
    """How a command ended."""

    status: ExitStatus
    sentence: str
    reports: Sequence[Results]  # one for each platform
    folders: list[Path] = field(default_factory=list)  # of those that were written
    faults: list[str] = field(default_factory=list)  # tracebacks from the suite's own code
    remarks: list[str] = field(default_factory=list)

    def could_not_write(self, error: UsageError) -> None:
        if self.status in _WORST_FIRST:
            self.status = ExitStatus.USAGE
        self.sentence += f" But {error}."


def end(
    reports: Sequence[Results],
    out: str | None,
    named: bool,
    *,
    interrupted: bool = False,
    faults: Sequence[str] = (),
    conclusion: Conclusion | None = None,
) -> Ending:
    """Write the reports, if there is a folder for them, and conclude."""
    status, sentence = conclusion or min(
        (conclude(results, named) for results in reports),
        key=lambda each: _WORST_FIRST.index(each.status),
    )
    ending, unwritten = Ending(status, sentence, reports, faults=list(faults)), None
    if out:
        try:
            with interrupts_ignored():
                ending.faults += write_reports(reports, Path(out))
            ending.folders = [report_folder(Path(out), n) for n in range(len(reports))]
        except UsageError as error:
            unwritten = error
    if ending.faults:
        ending.status = ExitStatus.SUITE_FAULT
        ending.sentence = "There is a fault in the suite itself."
    if interrupted:
        ending.status = ExitStatus.INTERRUPTED
        ending.sentence = "Interrupted: the report is incomplete."
    if unwritten:
        ending.could_not_write(unwritten)
    return ending


def conclude(results: Results, named: bool) -> Conclusion:
    """The exit status that the rows give, and a sentence that says why."""
    counts = count_statuses(results)
    total = sum(counts.values(), Counter())
    failures = sum(total[status] for status in FAILURES)
    if failures or total[Status.NOT_RUN]:
        verdict = "Does not conform" if failures else "Incomplete"
        parts = _counted({"failed": failures, "not run": total[Status.NOT_RUN]})
        return Conclusion(ExitStatus.DOES_NOT_CONFORM, f"{verdict}: {' and '.join(parts)}.")
    if reason := _why_not_checked(results, counts, named):
        return Conclusion(ExitStatus.NOT_CHECKED, f"Not checked: {reason}.")
    others = {
        "within known deviations": total[Status.KNOWN],
        "unchecked, where any answer would be excused": total[UNCHECKED],
        "compiled but not executed": total[Status.COMPILED],
    }
    parts = [f"{total[Status.PASS]:,} passed", *_counted(others)]
    return Conclusion(ExitStatus.CONFORMS, f"Conforms: {', '.join(parts)}.")


def failures_in_cases(results: Results) -> list[Row]:
    """The failing rows, but for those of a backend that never started."""
    started = {name for name, record in results["backends"].items() if record["available"]}
    return [r for r in results["results"] if r["status"] in FAILURES and r["backend"] in started]


def _counted(counts: dict[str, int]) -> list[str]:
    return [f"{count:,} {words}" for words, count in counts.items() if count]


def _why_not_checked(results: Results, counts: dict[str, Counter[str]], named: bool) -> str:
    checked = {name for name in counts if any(counts[name][status] for status in _CHECKED)}
    if not results["results"]:
        return "there was no case to run"
    if named:  # A backend with no rows at all was left out through pytest, by -k or --lf.
        return "; ".join(_why_idle((n for n in counts if counts[n] and n not in checked), results))
    if checked <= {"numpy"}:
        return (
            "no backend but numpy ran a case, and numpy only tests the suite. "
            "`conformance backends` says what the others need"
        )
    return ""


def _why_idle(names: Iterable[str], results: Results) -> Iterator[str]:
    for name in names:
        if results["backends"][name]["available"]:
            yield f"{name} had no case that it supports and that could be judged"
        else:
            yield f"{name} is unavailable"


@contextmanager
def interrupts_ignored() -> Iterator[None]:
    """An impatient second Ctrl-C must not cost the report."""
    main = threading.current_thread() is threading.main_thread()
    numbers = STOP_SIGNALS if main else []
    before = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def report_files() -> list[str]:
    """The names of a report's files."""
    writers = registered("conformance.writers").values()
    return ["results.json", *(entry.name for entry in writers), PYTEST_LOG]


def report_folder(out: Path, index: int) -> Path:
    """Where the report of a run's platform goes, counting from 0."""
    return out / f"platform-{index + 1}" if index else out


def write_reports(reports: Sequence[Results], out: Path) -> list[str]:
    """Write results.json and each registered writer's file. Returns the writers' tracebacks.

    The earlier run's files go first, so that none of them can pass for this run's, even if the
    disk is full. Raises UsageError.
    """
    texts, faults = {}, []
    for index, results in enumerate(map(published, reports)):
        folder = report_folder(out, index)
        texts[folder / "results.json"] = to_json(results)
        for entry in registered("conformance.writers").values():
            try:
                texts[folder / entry.name] = entry.load()(results)
            except Exception:
                faults.append(f"{entry.name} could not be made:\n{traceback.format_exc()}")
    _remove_reports(out)
    for path, text in texts.items():
        write_text(path, text)
    return faults


def _remove_reports(out: Path) -> None:
    """Other files in these folders are the user's."""
    others = [path for path in out.glob("platform-*") if path.name[len("platform-") :].isdecimal()]
    try:
        for folder in filter(Path.is_dir, [out, *others]):
            for name in report_files():
                (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot replace {error.filename}: {error.strerror}") from None
    for folder in others:
        with suppress(OSError):
            folder.rmdir()
