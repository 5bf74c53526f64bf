"""junit.xml: a test suite for each backend, and a test case for each row."""

from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from conformance.results import Results, Row, Status, repro_command, shown_status
from conformance.support.errors import ExitStatus

from . import overview
from .migration import migrate
from .outcomes import deviation_keys, explanation
from .text import printable, short_line

# Only a pass may look like one, so every status that is not here or a pass is "skipped".
_ELEMENTS: dict[str, str] = {
    Status.FAIL: "failure",
    Status.ERROR: "error",
    Status.CRASH: "error",
    Status.TIMEOUT: "error",
    Status.NOT_RUN: "error",
}


def render(results: Results) -> str:
    results = migrate(results)
    suites: dict[str, list[Row]] = {name: [] for name in results["backends"]}
    given = results["results"] or overview.measurement_rows(results)
    for row in given:
        suites.setdefault(row["backend"], []).append(row)
    # With no failing test, a run that was not checked or is incomplete would look green.
    status, sentence = overview.conclusion(results)
    if status != ExitStatus.CONFORMS and not any(row["status"] in _ELEMENTS for row in given):
        suites.setdefault("conformance", []).append(
            Row(backend="conformance", case="verdict", status=Status.ERROR, reason=sentence)
        )
    # Backends take turns on each case, so every suite lasts as long as the run.
    times = {"time": f"{results.get('run', {}).get('seconds', 0):.3f}"}
    totals = _totals([row for rows in suites.values() for row in rows])
    del totals["skipped"]  # JUnit's schema has it on a suite only
    root = Element("testsuites", {"name": "conformance"} | totals | times)
    if started := overview.started(results):
        times["timestamp"] = f"{started:%Y-%m-%dT%H:%M:%S}"
    for name, rows in suites.items():
        suite = SubElement(root, "testsuite", {"name": name} | _totals(rows) | times)
        _add_properties(suite, results, name)
        for row in rows:
            _add_test_case(suite, row, results)
    ElementTree.indent(root, space="")
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{printable(text)}\n'


def _element_of(row: Row) -> str:
    return "" if row["status"] == Status.PASS else _ELEMENTS.get(row["status"], "skipped")


def _totals(rows: list[Row]) -> dict[str, str]:
    elements = Counter(map(_element_of, rows))
    names = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    return {"tests": str(len(rows))} | {key: str(elements[name]) for key, name in names.items()}


def _add_properties(suite: Element, results: Results, backend: str) -> None:
    properties = SubElement(suite, "properties")
    facts = {"platform": results["platform"]["label"], **results["backends"].get(backend, {})}
    for name, value in facts.items():
        if value and isinstance(value, str):
            SubElement(properties, "property", name=name, value=value)


def _add_test_case(suite: Element, row: Row, results: Results) -> None:
    # Cases are not timed one by one, but some readers require the attribute.
    case = SubElement(suite, "testcase", classname=row["backend"], name=row["case"], time="0")
    if tag := _element_of(row):
        status, why = shown_status(row), _excuse(row, results) or explanation(row)
        message = short_line(f"{status}: {why}" if why else status)
        outcome = SubElement(case, tag, type=status, message=message)
        if tag != "skipped" and "findings" in row:
            outcome.text = _details(row, results)


def _excuse(row: Row, results: Results) -> str:
    if row["status"] != Status.KNOWN:
        return ""
    deviations = results.get("deviations", {})
    return next((deviations[key]["reason"] for key in deviation_keys(row) if key in deviations), "")


def _details(row: Row, results: Results) -> str:
    lines = [f"{finding['check']}: {finding['message']}" for finding in row.get("findings", [])]
    if stderr := row.get("stderr"):
        lines.append(f"stderr:\n{stderr}")
    return "\n".join([*lines, repro_command(row, results.get("run", {}))])
