"""All that we use of pytest, xdist and pytest-html beyond their documented hooks.

pyproject.toml bounds their versions to those that this has been tested with.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pytest
from execnet import HostNotFound

UNREACHABLE = (OSError, EOFError, HostNotFound)  # what xdist raises for a machine that is not there

# Plugins, by their registered names.
FIXTURES = "funcmanage"
TERMINAL = "terminalreporter"
NEW_FIRST = "nfplugin"
_DISTRIBUTOR = "dsession"

EMPTY_HTML_TABLE = "No results found. Check the filters."
_CTRL_C = "keyboard-interrupt"


def remove_plugins(config: pytest.Config, *names: str) -> None:
    for name in filter(config.pluginmanager.has_plugin, names):
        config.pluginmanager.unregister(name=name)


def is_controller(config: pytest.Config) -> bool:
    """Whether this process hands the items to xdist's workers."""
    return config.pluginmanager.has_plugin(_DISTRIBUTOR)


def worker_input(config_or_node: Any) -> dict[str, Any] | None:
    """What a node is to be sent, or what a worker's config was. None in any other process."""
    return getattr(config_or_node, "workerinput", None)


def local_workers(config: pytest.Config) -> int:
    """How many workers there are, if all of them are on this machine, or else 0."""
    specs = config.option.tx
    return len(specs) if all(spec == "popen" for spec in specs) else 0


def is_local(node: Any) -> bool:
    return bool(node.gateway.spec.popen)


def worker_of(report: pytest.TestReport) -> str:
    return getattr(report, "worker_id", "")


def attachments(report: pytest.TestReport) -> dict[str, Any]:
    """A report's attributes. xdist carries any that are added here."""
    return vars(report)


def mark_expected_failure(report: pytest.TestReport, reason: str) -> None:
    report.wasxfail = reason


def was_ctrl_c(excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
    """pytest and xdist also stop a run, after -x for one, with subclasses of KeyboardInterrupt."""
    return excinfo.type is KeyboardInterrupt or _CTRL_C in str(excinfo.value)


def lost_every_worker(internal_error: object) -> bool:
    return "no active workers" in str(internal_error)


def schedule_again(scheduler: Any, nodeid: str) -> None:
    if hasattr(scheduler, "pending") and scheduler.nodes:  # else `--dist each`, or none is left
        scheduler.mark_test_pending(nodeid)


def why_never_started(node: Any, error: object) -> str | None:
    """For a worker that went down before the first item: its address and its error."""
    scheduler = node.config.pluginmanager.getplugin(_DISTRIBUTOR).sched
    if not error or error == _CTRL_C or scheduler.collection_is_completed:
        return None
    cause = re.search(r"^[\w.]+Error: .*", str(error), re.MULTILINE)
    problem = cause[0] if cause else str(error).strip().rpartition("\n")[2]
    return f"({node.gateway.spec}): {problem}"


def tolerate_unreachable_replacements(config: pytest.Config) -> None:
    """xdist ends the run if it cannot replace a lost worker. Let the others finish instead."""
    distributor: Any = config.pluginmanager.getplugin(_DISTRIBUTOR)
    if replace := getattr(distributor, "_clone_node", None):

        def replace_if_possible(node: object) -> None:
            with suppress(*UNREACHABLE):
                replace(node)

        distributor._clone_node = replace_if_possible


def parse_problem(error: pytest.UsageError) -> str:
    """The complaint that pytest puts between its usage and its settings."""
    return str(error).rpartition("error: ")[2].partition("\n")[0]


def divert_html(config: pytest.Config, receive: Callable[[str], None]) -> None:
    """Have pytest-html hand over its page, where it would write it in place and unguarded."""
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__module__.startswith("pytest_html."):
            vars(plugin)["_write_report"] = receive
