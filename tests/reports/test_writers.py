import base64
import random
from collections import Counter
from xml.etree import ElementTree

import pytest

from conformance.reports import junit, overview, packing, page, summary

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


def test_an_incomplete_run_is_not_green(results):
    results["results"] = [row for row in results["results"] if row["status"] == "pass"]
    results["complete"] = False
    assert ElementTree.fromstring(junit.render(results)).get("errors") == "1"
    assert summary.render(results).startswith("## Backend conformance: incomplete")


def test_a_wrong_sweep_is_not_green(results):
    results |= {"results": [], "sweeps": [WRONG_SWEEP]}
    assert ElementTree.fromstring(junit.render(results)).get("failures") == "1"
    text = summary.render(results)
    assert "1 new failure" in text
    assert "| exp | `ctypes` | fail | every float32 | 4,096 | 12 | 63.5 ULP |" in text


def test_the_summary_has_counts_causes_and_remedies(results):
    text = summary.render(results)
    assert text.startswith("## Backend conformance: 3 new failures")
    assert "| Backend | Kind | pass | known | fail |" in text
    assert "| `amd-rdna3` | emulated | 6 | 1 |" in text
    assert "`amd` is unavailable: there is no /dev/kfd. Remedy:" in text
    assert "**sqrt on float32: wrong values in 1 case**" in text
    assert f"`conformance repro unary/sqrt/float32/ordinary -b {FAULTY}`" in text


@pytest.mark.parametrize(
    ("backend", "title"),
    [
        ("ctypes", "No new failures"),
        ("nak", "Compiled, never executed"),
        ("amd", "Nothing was checked"),
        (FAULTY, "3 new failures"),
    ],
)
def test_the_headline_claims_only_what_was_checked(results, backend, title):
    results["results"] = [row for row in results["results"] if row["backend"] == backend]
    assert overview.headline(results).title == title


def test_a_backend_that_gives_no_kind_does_not_pass_for_hardware(results):
    del results["backends"]["numpy"]["kind"]
    assert "| `numpy` | kind not stated |" in summary.render(results)


def test_a_wrong_integer_has_no_error_in_ulp(results):
    row = next(row for row in results["results"] if row["status"] == "fail")
    del row["max_ulp"]
    row["worst"]["ulp"] = None
    assert overview.outcomes(results)[FAULTY][row["case"]].error is None


def test_a_page_stays_under_5_mb_by_leaving_out_listings_first(results):
    noise = base64.b64encode(random.Random(0).randbytes(6_000_000)).decode()
    known = next(row for row in results["results"] if row["status"] == "known")
    results["listings"]["vast"], known["listings"] = noise, {"source": "vast"}
    assert len(page.render(results).encode()) < 5_000_000
    blocks = packing.details(results, room=1_000_000)["unary/exp"]
    assert [name for name, block in blocks.items() if block is None] == ["otherListings"]
