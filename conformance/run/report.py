"""The end of a command: writing the files of its report, and its exit status."""

import re
import signal
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..results import Conclusion, Results, conclude, to_json
from ..results.conclusion import worst
from ..results.publishing import published
from ..support.discovery import registered
from ..support.errors import STOP_SIGNALS, ExitStatus, UsageError
from ..support.folders import OutputFolder, check_writable

PYTEST_LOG = "pytest.html"

# How our files begin, for a folder that has no list of them.
_SIGNATURES = {
    "results.json": rb'\A\{"format":\d+,\s*"complete":',
    "index.html": rb'(?s)<link rel="icon" href="data:,">.*Backend conformance</title>\s*<style>',
    "junit.xml": rb'\A<\?xml[^>]*>\s*<testsuites name="conformance" ',
    "summary.md": rb"\A## Backend conformance: ",
    PYTEST_LOG: rb'<title id="head-title">Conformance log</title>',
}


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
        if self.status not in (ExitStatus.INTERRUPTED, ExitStatus.SUITE_FAULT):
            self.status = ExitStatus.USAGE
        self.sentence += f" But {error}."


def end(
    reports: Sequence[Results],
    out: str | None,
    *,
    interrupted: bool = False,
    faults: Sequence[str] = (),
    conclusion: Conclusion | None = None,
) -> Ending:
    """Write the reports, if there is a folder for them, and conclude.

    `conclusion` is for a command that measures, and has no rows to conclude from.
    """
    for results in reports:
        if interrupted:
            results["complete"] = False
            results["run"].update({"interrupted": True, "stopped": "the run was interrupted"})
        if faults:
            results["run"]["suite_faults"] = len(faults)
    if interrupted and conclusion:
        conclusion = Conclusion(ExitStatus.INTERRUPTED, "Interrupted: the report is incomplete.")
    ending = Ending(*(conclusion or worst(map(conclude, reports))), reports, faults=list(faults))
    if out:
        try:
            with interrupts_ignored():
                _write_reports(ending, Path(out))
        except UsageError as error:
            ending.could_not_write(error)
    return ending


def report_folder(path: Path) -> OutputFolder:
    return OutputFolder(path, _is_from_a_report)


def check_report_folder(path: Path) -> None:
    """Raise UsageError if a report cannot be written here, or would replace a user's file."""
    check_writable(path, *_report_files())
    report_folder(path).check(*_report_files())


def _report_files() -> list[str]:
    writers = registered("conformance.writers").values()
    return ["results.json", *(entry.name for entry in writers), PYTEST_LOG]


def _is_from_a_report(file: Path) -> bool:
    if file.name not in _SIGNATURES:  # another package's writer has only its neighbour to go by
        results = file.with_name("results.json")
        return file.name in _report_files() and results.is_file() and _is_from_a_report(results)
    with file.open("rb") as opened:
        return bool(re.search(_SIGNATURES[file.name], opened.read(4096)))


def _write_reports(ending: Ending, out: Path) -> None:
    """Write results.json and each registered writer's file. Raises UsageError."""
    folder, texts = report_folder(out), {}
    places = ["", *(f"platform-{number}/" for number in range(2, len(ending.reports) + 1))]
    for prefix, results in zip(places, map(published, ending.reports), strict=True):
        texts[f"{prefix}results.json"] = to_json(results)
        for entry in registered("conformance.writers").values():
            try:
                texts[prefix + entry.name] = entry.load()(results)
            except Exception:
                ending.faults.append(f"{entry.name} could not be made:\n{traceback.format_exc()}")
                if ending.status != ExitStatus.INTERRUPTED:
                    ending.status = ExitStatus.SUITE_FAULT
                    ending.sentence = "There is a fault in the suite itself."
    folder.check(*texts)
    # The earlier run's files go first, so that none can pass for this run's, even on a full disk.
    # A platform's folder that is not on the list holds a separate run of the user's.
    further = [name for name in folder.listed if re.match(r"platform-\d+/", name)]
    folder.remove(*_report_files(), *further)
    for name, text in texts.items():
        folder.write(name, text)
    ending.folders = [out / prefix for prefix in places]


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
