"""pytest-html's log: the failures, with columns for backend, status and error, and the totals."""

import html
import json
from collections import Counter
from typing import Any

import pytest

from ...results import FAILURES, Results, Status, count_statuses, in_order
from ...results.publishing import published
from ...support.privacy import scrub
from . import internals
from .recorder import Recorder

_COLUMNS = {"backend": "Backend", "status": "Status", "error": "Error"}
_OUTCOMES: dict[str, str] = {Status.PASS: "passed", Status.KNOWN: "xfailed"}
_OUTCOMES |= dict.fromkeys(FAILURES, "failed")


class HtmlLog:
    """pytest-html would write 750 bytes for each of the other rows, and they say nothing."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._page: Any = None
        self.text = ""  # the page, once the session has finished

    def receive(self, text: str) -> None:
        # Its script adds a step to the browser's history as it loads, which Back then stops at.
        text = text.replace("history.pushState(", "history.replaceState(")
        # With nothing to list, it would say that it had found no results.
        if self._recorder.ending and not self._page.outcomes["failed"]["value"]:
            text = text.replace(internals.EMPTY_HTML_TABLE, "No case failed.")
        self.text = text

    def pytest_html_report_title(self, report: Any) -> None:
        self._page = report
        report.title = "Conformance log"
        report.set_data("environment", {})  # pytest-metadata's can name the user and the host

    def pytest_html_results_table_header(self, cells: list[str]) -> None:
        cells[2:2] = [
            f'<th class="sortable" data-column-type="{name}">{title}</th>'
            for name, title in _COLUMNS.items()
        ]
        cells.pop()  # there are no links

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Any:
        if report.failed and hasattr(report, "conformance"):
            row = json.loads(report.conformance)["row"]
            if row["status"] in FAILURES:  # pytest fails what was not run, too
                why = row["findings"][0]["message"].partition("\n")[0][:200]
                columns = row["backend"], row["status"], why
                internals.attachments(report)["conformance_columns"] = columns
        return (yield)

    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        if not (columns := getattr(report, "conformance_columns", None)):
            cells.clear()
            return
        case_id = report.nodeid.partition("::")[2].partition("[")[0]
        cells[1] = f'<td class="col-testId">{html.escape(case_id)}</td>'
        cells[2:2] = [
            f'<td class="col-{name}">{html.escape(text)}</td>'
            for name, text in zip(_COLUMNS, columns, strict=True)
        ]
        cells.pop()

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        if not (ending := self._recorder.ending):
            return
        prefix.append(f"<p><strong>{html.escape(scrub(ending.sentence))}</strong></p>")
        environment: dict[str, object] = {}
        outcomes: Counter[str] = Counter()
        for number, results in enumerate(ending.reports, 1):
            suffix = f" ({number})" if number > 1 else ""
            environment |= {name + suffix: text for name, text in _environment(results).items()}
            prefix.append(_totals(results))
            outcomes.update(_OUTCOMES.get(row["status"], "skipped") for row in results["results"])
        self._page.set_data("environment", environment)
        for outcome, counter in self._page.outcomes.items():
            counter["value"] = outcomes[outcome]
        prefix.append(
            '<p>Only failures are listed below. <a href="index.html">The comparison</a> has every '
            "case.</p>"
        )


def _environment(results: Results) -> dict[str, str]:
    facts = {name: str(value) for name, value in published(results["platform"]).items()}
    for name, record in published(results["backends"], "backends").items():
        keys = ("kind", "profile", "device", "driver", "compiler", "reason")
        versions = (" ".join(pair) for pair in record.get("versions", {}).items())
        details = [*(str(record.get(key, "")) for key in keys), *versions]
        facts[f"backend {name}"] = "; ".join(filter(None, details))
    # The page puts these in as HTML.
    return {html.escape(name): html.escape(text) for name, text in facts.items()}


def _totals(results: Results) -> str:
    counts = count_statuses(results)
    shown = in_order(status for count in counts.values() for status in count)
    rows = [["backend", *shown]]
    rows += [[name, *(f"{count[status]:,}" for status in shown)] for name, count in counts.items()]
    cells = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in rows)
    body = "".join(f"<tr>{row}</tr>" for row in cells)
    return f'<table cellpadding="4" border="1" style="border-collapse: collapse">{body}</table>'
