"""`conformance run`: pytest with none of the user's tests, settings or plugins, and our output."""

import dataclasses
import json
import os
import re
import tempfile
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import pytest
from execnet import HostNotFound

from .. import plugin
from ..session.arguments import cores
from ..session.catalogue import Selection
from ..support.errors import ExitStatus, UsageError
from ..support.textfiles import write_text
from .html_log import HtmlLog
from .items import light_report
from .recorder import Recorder
from .settings import Settings
from .terminal import Terminal

PAIRS_PER_JOB = 150  # fewer than this do not repay starting another process and its backends
MEMORY_PER_PROCESS = 300 * 2**20

_UNREACHABLE = (OSError, EOFError, HostNotFound)
_UNUSED_PLUGINS = ("faulthandler", "logging", "threadexception", "unraisableexception", "warnings")


def run_pytest(settings: Settings, passed_on: Sequence[str]) -> int:
    """Run, print and write the report. Returns the exit status. Raises UsageError."""
    assert settings.out is not None
    out = Path(settings.out)
    settings = dataclasses.replace(settings, standalone=True)
    with plugin.building_for_the_whole_run():
        command = _Command(settings, plugin.load_selection(settings))

    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):  # these are meant for the user's own tests
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "pytest.html")
        # No argument is a bare path, which xdist would try to copy to a remote worker.
        arguments = [
            *(f"--config-file={os.devnull}", "--rootdir=.", "--noconftest", "--assert=plain"),
            *("--capture=no", f"--override-ini=cache_dir={out.resolve() / '.pytest_cache'}"),
            *("--disable-plugin-autoload", "-pxdist", "-phtml", "-pmetadata"),
            *(f"-pno:{name}" for name in _UNUSED_PLUGINS),
            *("-pconformance.plugin", f"--html={log}", "--self-contained-html"),
        ]
        try:
            exit_code = pytest.main([*arguments, *passed_on], plugins=[command])
        finally:
            command.terminal.stop()
        ending = command.recorder.ending
        if ending and log.exists() and ending.status != ExitStatus.USAGE:
            write_text(out / "pytest.html", log.read_text(encoding="utf-8"))

    if ending:
        command.terminal.ending(ending, settings)
        return ending.status
    if exit_code == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise UsageError("the arguments for pytest deselected every case")
    return {
        pytest.ExitCode.OK: ExitStatus.NOT_CHECKED,  # as with --collect-only
        pytest.ExitCode.USAGE_ERROR: ExitStatus.USAGE,
        pytest.ExitCode.INTERRUPTED: ExitStatus.INTERRUPTED,
    }.get(pytest.ExitCode(exit_code), ExitStatus.SUITE_FAULT)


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
        self.terminal = Terminal(animate=not settings.in_process)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, pytest.Config, pytest.Config]:
        try:
            return (yield)
        except pytest.UsageError as error:  # which comes between pytest's usage and its settings
            problem = str(error).rpartition("error: ")[2].partition("\n")[0]
            raise UsageError(f"in the arguments for pytest: {problem}") from None

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, int, int]:
        config.stash[plugin.RECORDER] = self.recorder
        option = config.option
        if option.numprocesses is None and not option.tx and not self.settings.in_process:
            jobs = self.settings.jobs or default_jobs(self.selection, len(self.settings.backends))
            jobs = min(jobs, len(self.selection.by_graph()))
            option.numprocesses = jobs if jobs > 1 and not option.usepdb else 0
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

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        manager, option = config.pluginmanager, config.option
        manager.register(HtmlLog(self.recorder))
        if not getattr(option, "newfirst", False) and manager.has_plugin("nfplugin"):
            manager.unregister(name="nfplugin")  # it would save the id of every item
        if option.verbose <= 0 and not option.collectonly:
            manager.unregister(name="terminalreporter")
            self.recorder.progress = self.terminal

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_from_serializable(self, data: dict[str, Any]) -> pytest.TestReport | None:
        if "conformance" not in data:
            return None
        return light_report(*json.loads(data.pop("summary")), **data)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        """xdist would replace for ever, or wait for ever for, a worker that cannot start."""
        started = node.config.pluginmanager.getplugin("dsession").sched.collection_is_completed
        if error and error != "keyboard-interrupt" and not started:
            cause = re.search(r"^[\w.]+Error: .*", str(error), re.MULTILINE)
            problem = cause[0] if cause else str(error).strip().rpartition("\n")[2]
            raise pytest.UsageError(
                f"an xdist worker did not start ({node.gateway.spec}): {problem}"
            )

    @pytest.hookimpl(wrapper=True, specname="pytest_sessionstart")
    def pytest_start_workers(self, session: pytest.Session) -> Generator[None, None, None]:
        try:
            return (yield)
        except _UNREACHABLE as error:
            if not session.config.pluginmanager.has_plugin("dsession"):
                raise
            where = ", ".join(dict.fromkeys(session.config.option.tx))
            problem = f"{type(error).__name__}: {error}".removesuffix(": ")
            raise pytest.UsageError(f"an xdist worker did not start ({where}): {problem}") from None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """xdist ends the run if it cannot replace a lost worker. Let the others finish instead."""
        distributor: Any = session.config.pluginmanager.getplugin("dsession")
        if replace := getattr(distributor, "_clone_node", None):

            def replace_if_possible(node: object) -> None:
                with suppress(*_UNREACHABLE):
                    replace(node)

            distributor._clone_node = replace_if_possible
