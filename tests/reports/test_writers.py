import base64
import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from conformance.reports import junit, outcomes, overview, packing, page, summary
from conformance.reports.migration import migrate
from conformance.results import conclude

FAULTY = "faulty.py:Faulty"
WRONG_SWEEP = {
    "op": "exp",
    "backend": "ctypes",
    "status": "fail",
    "values": 4096,
    "wrong": 12,
    "complete": True,
    "max_ulp": 63.5,
    "curve": [],
}


def test_in_junit_only_a_pass_looks_like_one(results):
    root = ElementTree.fromstring(junit.render(results))
    seen = Counter(
        (case[0].get("type"), case[0].tag) if len(case) else "pass"
        for case in root.iter("testcase")
    )
    assert seen == {
        "pass": 22,
        ("known", "skipped"): 2,
        ("compiled", "skipped"): 7,
        ("unavailable", "skipped"): 7,
        ("unsupported", "skipped"): 1,
        ("fail", "failure"): 2,
        ("crash", "error"): 1,
    }
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["42", "2", "1"]
    assert "conformance repro unary/sqrt/float32/ordinary" in root.find(".//failure").text
    assert "exp(x) is exp2" in root.find(".//skipped[@type='known']").get("message")


def only(results, backend):
    rows = [row for row in results["results"] if row["backend"] == backend]
    return migrate(results | {"backends": {backend: results["backends"][backend]}, "results": rows})


@pytest.mark.parametrize(
    ("gap", "title", "explanation"),
    [
        ("incomplete", "Incomplete", "The run is incomplete: the disk is full."),
        ("declined", "Not checked", "declined: not written yet"),
        ("lost", "Not checked", "numpy has lost replay: a function is gone"),
    ],
)
def test_no_file_is_green_unless_the_verdict_is(results, gap, title, explanation):
    results = only(results, "numpy")
    if gap == "incomplete":
        results["complete"], results["run"]["stopped"] = False, "the disk is full"
    elif gap == "lost":
        results["backends"]["numpy"]["lost"] = {"replay": "a function is gone"}
    for row in results["results"][2:] * (gap == "declined"):
        row |= {"status": "unsupported", "declined": True, "reason": "not written yet"}
    [error] = ElementTree.fromstring(junit.render(results)).iter("error")
    assert error.get("message") == f"error: {conclude(results).sentence}"
    text, html = summary.render(results), page.render(results)
    assert text.startswith(f"## Backend conformance: {title.lower()}")
    assert f'data-status="not-run">{title}<' in html
    for written in (text, html):
        assert explanation in written
        assert f"Checked {2 if gap == 'declined' else 7} of 7 cases" in written


def test_a_wrong_sweep_is_not_green(results):
    results |= {"results": [], "sweeps": [WRONG_SWEEP]}
    assert ElementTree.fromstring(junit.render(results)).get("failures") == "1"
    text = summary.render(results)
    assert "does not conform\n\n1 failed." in text
    assert "| exp | `ctypes` | fail | every float32 | 4,096 | 12 | 63.5 ULP |" in text


def test_the_summary_has_counts_causes_and_remedies(results):
    text = summary.render(results)
    assert text.startswith("## Backend conformance: does not conform\n\n3 failed. Checked 34 of 34")
    assert "| Backend | Kind | Checked | pass | known | fail |" in text
    assert "| `amd-rdna3` | emulated | 7 of 7 cases | 6 | 1 |" in text
    assert "`amd` is unavailable: there is no /dev/kfd. Remedy:" in text
    assert "**sqrt on float32: wrong values in 1 case**" in text
    assert f"`conformance repro unary/sqrt/float32/ordinary -b {FAULTY}`" in text


@pytest.mark.parametrize(
    ("backend", "colour"),
    [("ctypes", "pass"), ("nak", "compiled"), ("amd", "not-run"), (FAULTY, "fail")],
)
def test_the_headline_is_the_verdict_and_is_green_only_for_compared_values(
    results, backend, colour
):
    results = only(results, backend)
    headline = overview.run_headline(results)
    assert f"{headline.title}: {headline.detail}" == conclude(results).sentence
    assert headline.status == colour


def test_a_backend_that_gives_no_kind_does_not_pass_for_hardware(results):
    del results["backends"]["numpy"]["kind"]
    assert "| `numpy` | kind not stated |" in summary.render(results)


def test_a_wrong_integer_has_no_error_in_ulp(results):
    row = next(row for row in results["results"] if row["status"] == "fail")
    del row["max_ulp"]
    row["worst"]["ulp"] = None
    assert outcomes.outcome_of(row, results).error is None


def test_a_page_stays_under_5_mb_by_leaving_out_listings_first(results):
    noise = base64.b64encode(random.Random(0).randbytes(6_000_000)).decode()
    known = next(row for row in results["results"] if row["status"] == "known")
    results["listings"]["vast"], known["listings"] = noise, {"source": "vast"}
    assert len(page.render(results).encode()) < 5_000_000
    blocks = packing.details(results, room=1_000_000)["unary/exp"]
    assert [name for name, block in blocks.items() if block is None] == ["otherListings"]


def test_junit_has_times_and_only_the_attributes_of_its_schema(results):
    root = ElementTree.fromstring(junit.render(results))
    assert root.attrib.keys() == {"name", "tests", "failures", "errors", "time"}
    assert float(root.get("time")) == results["run"]["seconds"]
    assert all("time" in each.attrib for each in root.iter() if each.tag.startswith("test"))
    assert root.find("testsuite[@name='nak']").get("skipped") == "7"


def test_printed_commands_carry_the_run_s_options(results):
    results["run"] |= {"deviations": False, "timeout": 5, "case_files": ["~/my cases.py"]}
    command = f"-b {FAULTY} --cases '~/my cases.py' --no-deviations --timeout 5"
    assert f"{command}`" in summary.render(results)
    assert command in ElementTree.fromstring(junit.render(results)).find(".//failure").text


@pytest.mark.parametrize("flagged", [True, False])
def test_an_entry_that_excuses_anything_is_named_and_its_cases_are_unchecked(results, flagged):
    results = only(results, "ctypes")
    next(row for row in results["results"] if row["status"] == "known")["unchecked"] = True
    for entry in results["deviations"].values():
        entry["excuses_anything"] = flagged
    text = summary.render(results)
    assert "Checked 6 of 7 cases." in text
    assert "| Backend | Kind | Checked | pass | unchecked |" in text
    assert "exp(x) is exp2" in text.partition("would excuse anything")[2]
    assert "1 deviation would excuse any answer" in page.render(results)
    skipped = ElementTree.fromstring(junit.render(results)).find(".//skipped")
    assert skipped.get("type") == "unchecked"

    results["results"] = [row for row in results["results"] if row.get("unchecked")]
    assert overview.run_headline(results).title == "Not checked"


def test_the_summary_gives_each_profile_and_labels_a_second_error_figure(results):
    results["backends"]["numpy"]["profile"] = "relaxed"
    results["results"][0] |= {"meets": "relaxed", "statistical": True}
    assert "allowed, is 168 ULP" not in summary.render(results)
    next(row for row in results["results"] if row["status"] == "fail")["max_ulp"] = 6.2e6
    text = summary.render(results)
    assert "| relaxed: 6 of 7 passes meet strict |" in text
    assert "`statistical` (1 result)" in text
    assert "The largest finite error of any value, wrong or allowed, is 6.2e6 ULP." in text


def test_a_model_leads_the_summary_with_its_verdict_and_a_plot(results, model):
    results["model"] = model
    text = summary.render(results)
    assert text.index("The first wrong node is /b") < text.index("| Backend |")
    assert "\n▁.█..▂\n  ^\n" in text
    assert "- `Loop`: /e (control flow)" in text


def test_every_op_of_a_widespread_fault_is_named(results):
    ops = [f"op{number}" for number in range(40)]
    finding = {"check": "error", "message": "it does not compile"}
    results["cases"] = {f"unary/{op}/float32/ordinary": {"graph": "", "ops": [op]} for op in ops}
    results["results"] = [
        {"backend": FAULTY, "case": case, "status": "error", "findings": [finding]}
        for case in results["cases"]
    ]
    text = summary.render(results).partition("by likely cause")[2]
    assert text.count("conformance repro") == 1
    for written in (text, page.render(results).partition("<h3>")[2].partition("<details")[0]):
        assert set(ops) <= set(re.findall(r"\w+", written))


def test_an_entry_that_names_no_case_is_reported_though_it_excuses_nothing(results):
    entry = {"file": "mine.toml", "cases": [], "check": "value", "reason": "Old.", "limits": ""}
    results["deviations"]["unused"] = entry | {"unmatched": ["unary/exp/float32/renamed"]}
    for text in (summary.render(results), page.render(results)):
        assert "unary/exp/float32/renamed" in text
