"""junit.xml: a test suite for each backend, and a test case for each row."""

import html

from conformance.results import Results, Row

from .overview import explanation, measurement_rows
from .text import one_line, printable, repro_command

# Only a pass may look like one, so every status that is not here or a pass is "skipped".
_ELEMENTS = {
    "fail": "failure",
    "error": "error",
    "crash": "error",
    "timeout": "error",
    "not-run": "error",
}


def render(results: Results) -> str:
    suites: dict[str, list[Row]] = {name: [] for name in results["backends"]}
    given = results["results"] or measurement_rows(results)
    for row in given:
        suites.setdefault(row["backend"], []).append(row)
    if not results["complete"] and all(row["status"] != "not-run" for row in given):
        reason = "the run is incomplete"
        suites.setdefault("conformance", []).append(
            Row(backend="conformance", case="complete", status="not-run", reason=reason)
        )
    every_row = [row for rows in suites.values() for row in rows]
    lines = ['<?xml version="1.0" encoding="utf-8"?>']
    lines.append(f'<testsuites name="conformance" {_totals(every_row)}>')
    for name, rows in suites.items():
        lines.append(f'<testsuite name="{_attribute(name)}" {_totals(rows)}>')
        lines.append(_properties(results, name))
        lines += (_test_case(row, results) for row in rows)
        lines.append("</testsuite>")
    lines.append("</testsuites>\n")
    return "\n".join(lines)


def _totals(rows: list[Row]) -> str:
    elements = [_ELEMENTS.get(row["status"], "skipped") for row in rows if row["status"] != "pass"]
    return (
        f'tests="{len(rows)}" failures="{elements.count("failure")}" '
        f'errors="{elements.count("error")}" skipped="{elements.count("skipped")}"'
    )


def _properties(results: Results, backend: str) -> str:
    facts = {"platform": results["platform"]["label"], **results["backends"].get(backend, {})}
    properties = (
        f'<property name="{_attribute(name)}" value="{_attribute(value)}"/>'
        for name, value in facts.items()
        if value and isinstance(value, str)
    )
    return f"<properties>{''.join(properties)}</properties>"


def _test_case(row: Row, results: Results) -> str:
    start = f'<testcase classname="{_attribute(row["backend"])}" name="{_attribute(row["case"])}"'
    status = row["status"]
    if status == "pass":
        return f"{start}/>"
    element = _ELEMENTS.get(status, "skipped")
    why = _excuse(row, results) or explanation(row)
    message = _attribute(one_line(f"{status}: {why}" if why else status))
    body = _details(row, results) if element != "skipped" and "findings" in row else ""
    outcome = f'<{element} type="{_attribute(status)}" message="{message}">{body}</{element}>'
    return f"{start}>{outcome}</testcase>"


def _excuse(row: Row, results: Results) -> str:
    if row["status"] != "known":
        return ""
    deviations = results.get("deviations", {})
    keys = (key for finding in row.get("findings", []) for key in finding.get("deviations", []))
    return next((deviations[key]["reason"] for key in keys if key in deviations), "")


def _details(row: Row, results: Results) -> str:
    lines = [f"{finding['check']}: {finding['message']}" for finding in row.get("findings", [])]
    if stderr := row.get("stderr"):
        lines.append(f"stderr:\n{stderr}")
    case_files = results.get("run", {}).get("case_files", [])
    lines.append(repro_command(row["case"], row["backend"], case_files))
    return html.escape(printable("\n".join(lines)), quote=False)


def _attribute(text: str) -> str:
    return html.escape(printable(text))
