"""The pytest plugin. It has no entry point, so it is loaded only by those who ask for it:

pytest -p conformance.plugin --conformance="-b my_adapter.py:MyBackend --level smoke"
"""

import dataclasses
import gc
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

from .runner.executor import Executor
from .runner.items import ROOT, Runner
from .runner.recorder import Recorder
from .runner.settings import Settings
from .session import catalogue
from .session.arguments import Parser, add_run
from .support.errors import ExitStatus, UsageError

RECORDER = pytest.StashKey[Recorder]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("conformance").addoption(
        "--conformance",
        metavar="ARGUMENTS",
        help="also run the conformance suite, with these arguments of `conformance run`",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{ROOT}: a case of the conformance suite on one backend")
    if hasattr(config, "workerinput"):
        return
    if RECORDER not in config.stash and (text := config.getoption("conformance")) is not None:
        with _usage_errors():
            settings = _parse(text)
            config.stash[RECORDER] = Recorder(settings, load_selection(settings))
    if RECORDER in config.stash:
        config.pluginmanager.register(config.stash[RECORDER])


def load_selection(settings: Settings) -> catalogue.Selection:
    """The cases of a run. Raises UsageError."""
    selection = catalogue.select(settings.patterns, settings.level, settings.case_files)
    if settings.shard:
        selection = selection.shard(*settings.shard)
    catalogue.check_inputs(settings.case_files, selection)
    return selection


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Find what is wrong with an adapter before xdist starts its workers."""
    config = session.config
    recorder = config.stash.get(RECORDER, None)
    if not recorder or not config.pluginmanager.has_plugin("dsession"):
        return
    if recorder.settings.in_process:
        raise pytest.UsageError("--in-process does not work with xdist's workers")
    # Elsewhere there may be hardware and libraries that this machine lacks.
    if recorder.settings.named and all(spec == "popen" for spec in config.option.tx):
        executor = Executor(recorder.settings, recorder.selection.redrawn)
        try:
            with _usage_errors():
                executor.start()
        finally:
            executor.close()


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Give an xdist worker the settings, and a remote one the case files too."""
    if recorder := node.config.stash.get(RECORDER, None):
        files = [] if node.gateway.spec.popen else recorder.settings.case_files
        sources = [(Path(file).name, Path(file).read_bytes()) for file in files]
        node.workerinput[ROOT] = pickle.dumps((recorder.settings, sources))


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Any:
    config = session.config
    recorder = config.stash.get(RECORDER, None)
    with ExitStack() as stack:
        stack.enter_context(_usage_errors())
        if sent := getattr(config, "workerinput", {}).get(ROOT):
            settings = _received(config, *pickle.loads(sent))
        elif recorder and not config.pluginmanager.has_plugin("dsession"):
            settings = recorder.settings
        else:
            return (yield)
        if settings.standalone:
            stack.enter_context(building_for_the_whole_run())
            # They would visit every item: there are no fixtures, and a worker prints to no one.
            for name in ["funcmanage"] if recorder else ["funcmanage", "terminalreporter"]:
                if config.pluginmanager.has_plugin(name):
                    config.pluginmanager.unregister(name=name)
        _add_runner(config, settings, recorder.selection if recorder else load_selection(settings))
        return (yield)


@contextmanager
def building_for_the_whole_run() -> Iterator[None]:
    """Keep the garbage collector from searching what is built here, again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def pytest_sessionfinish(session: pytest.Session) -> None:
    """In someone's own run too, a backend that was never checked is no success."""
    recorder = session.config.stash.get(RECORDER, None)
    failed = recorder and recorder.ending and recorder.ending.status != ExitStatus.CONFORMS
    if failed and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    recorder = terminalreporter.config.stash.get(RECORDER, None)
    if recorder and recorder.ending and not recorder.settings.standalone:
        from .runner.terminal import Terminal

        text = io.StringIO()
        Terminal(text).ending(recorder.ending, recorder.settings)
        terminalreporter.section(ROOT)
        terminalreporter.write(text.getvalue())


def _add_runner(config: pytest.Config, settings: Settings, selection: catalogue.Selection) -> None:
    executor = Executor(settings, selection.redrawn)
    config.add_cleanup(executor.close)
    runner = Runner(settings, selection, executor)
    if not config.option.collectonly:
        runner.site = executor.start()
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
    try:
        words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        parser.error(str(error))
    settings = Settings.from_arguments(parser.parse_intermixed_args(words))
    if settings.jobs:
        parser.error("use pytest's -n in place of -j")
    return settings


@contextmanager
def _usage_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
