"""`conformance run`: pytest with none of the user's tests, settings or plugins, and our output."""

import dataclasses
import json
import os
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import psutil
import pytest

from ...support import heap
from ...support.errors import ExitStatus, UsageError
from ..arguments import cores
from ..catalogue import Selection
from ..report import PYTEST_LOG, Ending, report_folder
from ..session import Session
from ..terminal import Terminal
from . import internals
from .html_log import HtmlLog
from .items import light_report
from .recorder import RECORDER, Recorder
from .settings import Settings

PAIRS_PER_JOB = 150  # fewer than this do not repay starting another process and its backends
MEMORY_PER_PROCESS = 300 * 2**20

_UNUSED_PLUGINS = ("faulthandler", "logging", "threadexception", "unraisableexception", "warnings")


def run_pytest(settings: Settings, passed_on: Sequence[str] = ()) -> Ending:
    """Run, print and write the report. Raises UsageError."""
    assert settings.options.out is not None
    out = Path(settings.options.out)
    settings = dataclasses.replace(settings, standalone=True)
    with heap.long_lived_objects():
        command = _Command(settings, settings.load_selection())

    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):  # these are meant for the user's own tests
        os.environ.pop(name, None)
    # No argument is a bare path, which xdist would try to copy to a remote worker.
    arguments = [
        *(f"--config-file={os.devnull}", "--rootdir=.", "--noconftest", "--assert=plain"),
        *("--capture=no", f"--override-ini=cache_dir={out.resolve() / '.pytest_cache'}"),
        *("--disable-plugin-autoload", "-pxdist", "-phtml", "-pmetadata"),
        *(f"-pno:{name}" for name in _UNUSED_PLUGINS),
        *("-pconformance.plugin", f"--html={PYTEST_LOG}", "--self-contained-html"),
    ]
    try:
        exit_code = pytest.main([*arguments, *passed_on], plugins=[command])
    except OSError:  # on a full disk, pytest cannot save what --lf needs
        if not command.recorder.ending:
            raise
    finally:
        command.terminal.stop()

    if ending := command.recorder.ending:
        try:
            if ending.folders and command.log.text:
                report_folder(out).write(PYTEST_LOG, command.log.text)
        except UsageError as error:
            ending.could_not_write(error)
        command.terminal.ending(ending, flat=settings.list_failures)
        return ending
    if exit_code == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise UsageError("the arguments for pytest deselected every case")
    status = {
        pytest.ExitCode.OK: ExitStatus.NOT_CHECKED,  # as with --collect-only
        pytest.ExitCode.USAGE_ERROR: ExitStatus.USAGE,
        pytest.ExitCode.INTERRUPTED: ExitStatus.INTERRUPTED,
    }.get(pytest.ExitCode(exit_code), ExitStatus.SUITE_FAULT)
    return Ending(status, "", [])


def default_jobs(selection: Selection, backends: int) -> int:
    """All cores, unless the work or the memory is too little for that many."""
    work = len(selection.cases) * backends // PAIRS_PER_JOB
    memory = int(psutil.virtual_memory().available) // (MEMORY_PER_PROCESS * (backends + 1))
    return max(1, min(cores(), work, memory))


class _Command:
    def __init__(self, settings: Settings, selection: Selection) -> None:
        self.settings = settings
        self.selection = selection
        self.recorder = Recorder(settings, selection)
        self.log = HtmlLog(self.recorder)
        self.terminal = Terminal(animate=not settings.options.in_process)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, pytest.Config, pytest.Config]:
        try:
            return (yield)
        except pytest.UsageError as error:
            problem = internals.parse_problem(error)
            raise UsageError(f"in the arguments for pytest: {problem}") from None

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, int, int]:
        config.stash[RECORDER] = self.recorder
        option = config.option
        if not option.tx and not self.settings.options.in_process and not option.usepdb:
            option.numprocesses = self._workers(option.numprocesses)
        # Else xdist moves a remote worker to an empty folder, where there is no adapter.
        option.tx = [
            tx if "chdir=" in tx or "popen" in tx else f"{tx}//chdir=." for tx in option.tx
        ]
        if option.dist == "no":
            option.dist = "worksteal"  # it hands out long stretches, so a graph stays on one worker
        try:
            return (yield)
        except pytest.UsageError as error:
            raise UsageError(*error.args[:1]) from None

    def _workers(self, given_with_n: int | str | None) -> int:
        """How many xdist workers to start. With none, the cases run in this process."""
        options = self.settings.options
        if given_with_n is None:
            jobs = options.jobs or default_jobs(self.selection, len(options.backends))
            jobs = min(jobs, len(self.selection.by_graph()))
        else:
            jobs = given_with_n if isinstance(given_with_n, int) else cores()
        if jobs > 1 and options.named:  # every default backend can be shared
            with Session(options) as session:
                jobs, why = session.processes_allowed(jobs, self.selection.cases)
            self.recorder.probed = True
            self.recorder.remarks += [f"{why}, so the run used -j {jobs}."] if why else []
        return jobs if jobs > 1 or given_with_n == 1 else 0

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        option = config.option
        config.pluginmanager.register(self.log)
        internals.divert_html(config, self.log.receive)
        if not getattr(option, "newfirst", False):
            internals.remove_plugins(config, internals.NEW_FIRST)  # it would save every item's id
        if option.verbose <= 0 and not option.collectonly:
            internals.remove_plugins(config, internals.TERMINAL)
            self.recorder.terminal = self.terminal

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_from_serializable(self, data: dict[str, Any]) -> pytest.TestReport | None:
        if "conformance" not in data:
            return None
        return light_report(*json.loads(data.pop("summary")), **data)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        """xdist would replace for ever, or wait for ever for, a worker that cannot start."""
        if problem := internals.why_never_started(node, error):
            raise pytest.UsageError(f"an xdist worker did not start {problem}")

    @pytest.hookimpl(wrapper=True, specname="pytest_sessionstart")
    def pytest_start_workers(self, session: pytest.Session) -> Generator[None, None, None]:
        try:
            return (yield)
        except internals.UNREACHABLE as error:
            if not internals.is_controller(session.config):
                raise
            where = ", ".join(dict.fromkeys(session.config.option.tx))
            problem = f"{type(error).__name__}: {error}".removesuffix(": ")
            raise pytest.UsageError(f"an xdist worker did not start ({where}): {problem}") from None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        internals.tolerate_unreachable_replacements(session.config)
