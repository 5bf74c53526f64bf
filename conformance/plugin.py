"""The pytest plugin. It has no entry point, so it is loaded only by those who ask for it:

pytest -p conformance.plugin --conformance="-b my_adapter.py:MyBackend --level smoke"
"""

import dataclasses
import io
import os
import pickle
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

from .results.publishing import published
from .run.arguments import Parser, add_run
from .run.catalogue import Selection
from .run.runner import internals
from .run.runner.executor import Executor
from .run.runner.items import ROOT, Runner
from .run.runner.recorder import RECORDER, Recorder
from .run.runner.settings import Settings
from .run.session import Session
from .run.terminal import Terminal
from .support.errors import ExitStatus, UsageError
from .support.heap import long_lived_objects
from .support.text import quoted

_FEW_CASES = 2_000


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("conformance").addoption(
        "--conformance",
        metavar="ARGUMENTS",
        help="also run the conformance suite, with these arguments of `conformance run`",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{ROOT}: a case of the conformance suite on one backend")
    if internals.worker_input(config) is not None:
        return
    if RECORDER not in config.stash and (text := config.getoption("conformance")) is not None:
        with _usage_errors():
            settings = _parse(text)
            config.stash[RECORDER] = Recorder(settings, settings.load_selection())
    if RECORDER in config.stash:
        config.pluginmanager.register(config.stash[RECORDER])


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Find what is wrong with an adapter before xdist starts its workers."""
    config = session.config
    recorder = config.stash.get(RECORDER, None)
    if not recorder or not internals.is_controller(config):
        return
    if recorder.settings.options.in_process:
        raise pytest.UsageError("--in-process does not work with xdist's workers")
    # Elsewhere there may be hardware and libraries that this machine lacks.
    options, wanted = recorder.settings.options, internals.local_workers(config)
    if options.named and wanted and not recorder.probed:
        with _usage_errors(), Session(options) as opened:
            allowed, why = opened.processes_allowed(wanted, recorder.selection.cases)
        if why:
            raise pytest.UsageError(f"{why}: use -n {allowed}")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Give an xdist worker the settings, and a remote one the case files too."""
    recorder, sent = node.config.stash.get(RECORDER, None), internals.worker_input(node)
    if recorder and sent is not None:
        files = [] if internals.is_local(node) else recorder.settings.case_files
        sources = [(Path(file).name, Path(file).read_bytes()) for file in files]
        sent[ROOT] = pickle.dumps((recorder.settings, sources))


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Any:
    config = session.config
    recorder = config.stash.get(RECORDER, None)
    with ExitStack() as stack:
        stack.enter_context(_usage_errors())
        if sent := (internals.worker_input(config) or {}).get(ROOT):
            settings = _received(config, *pickle.loads(sent))
        elif recorder and not internals.is_controller(config):
            settings = recorder.settings
        else:
            return (yield)
        if settings.standalone:
            stack.enter_context(long_lived_objects())
            # They would visit every item: there are no fixtures, and a worker prints to no one.
            internals.remove_plugins(config, internals.FIXTURES)
            if not recorder:
                internals.remove_plugins(config, internals.TERMINAL)
        _add_runner(config, settings, recorder.selection if recorder else settings.load_selection())
        return (yield)


def pytest_sessionfinish(session: pytest.Session) -> None:
    """In someone's own run too, a backend that was never checked is no success."""
    recorder = session.config.stash.get(RECORDER, None)
    failed = recorder and recorder.ending and recorder.ending.status != ExitStatus.CONFORMS
    if failed and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    recorder = terminalreporter.config.stash.get(RECORDER, None)
    if recorder and recorder.ending and not recorder.settings.standalone:
        text = io.StringIO()
        Terminal(text).ending(recorder.ending, flat=recorder.settings.list_failures)
        terminalreporter.section(ROOT)
        terminalreporter.write(text.getvalue())


def _add_runner(config: pytest.Config, settings: Settings, selection: Selection) -> None:
    session = Session(settings.options, settings.case_files)
    # Such a run may be a gate's baseline. For any larger one, the code would swell the report.
    is_short = settings.level in ("smoke", "quick") or len(selection.cases) <= _FEW_CASES
    keeps_code = is_short and settings.options.named
    executor = Executor(session, selection, bool(settings.draft), keeps_code)
    runner = Runner(settings, selection, executor)
    if not config.option.collectonly:
        config.add_cleanup(session.close)
        session.open()
        runner.environment = published(session.environment), session.sources()
    config.pluginmanager.register(runner)


def _received(
    config: pytest.Config, settings: Settings, sources: list[tuple[str, bytes]]
) -> Settings:
    if not sources:
        return settings
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    paths = [Path(folder.name, f"{number}-{name}") for number, (name, _) in enumerate(sources)]
    for path, (_, source) in zip(paths, sources, strict=True):
        path.write_bytes(source)
    return dataclasses.replace(settings, case_files=list(map(str, paths)))


def _parse(text: str) -> Settings:
    parser = Parser(prog="conformance run", add_help=False, allow_abbrev=False)
    add_run(parser)
    parser.set_defaults(out=None)
    try:
        words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        parser.error(str(error))
    settings = Settings.from_arguments(parser.parse_intermixed_args(words))
    if settings.options.jobs:
        parser.error("use pytest's -n in place of -j")
    return settings


@contextmanager
def _usage_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(quoted(str(error))) from None
