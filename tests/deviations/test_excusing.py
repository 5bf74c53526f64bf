from itertools import permutations
from math import inf, nan

import pytest

from conformance import Capabilities
from conformance.deviations import applicable, excuse, staleness
from conformance.oracle.findings import Finding

CASE = "unary/sin/float32/huge"


@pytest.mark.parametrize(
    ("glob", "covered"),
    [
        (CASE, True),
        ("unary/sin", True),
        ("unary/sin/", True),
        ("unary/si", False),
        ("unary/sinh", False),
        ("sin", False),
        ("*/huge", True),
        ("*/float[13][26]/hug?", True),
        ("*/float[!3]*", False),
        ("unary/{cos, sin}/float{16,32}", True),
        ("unary/{cos,tan}", False),
        ("{binary/add,unary/{sin,cos}/{float32,float64}}/huge", True),
        ("unary/s.n", False),
    ],
)
def test_cases(entries, glob, covered):
    (entry,) = entries(f'cases = ["layout", "{glob}"]\nmax_ulp = 1')
    assert entry.covers(CASE) == covered


@pytest.mark.parametrize(
    ("condition", "applies"),
    [
        ("", True),
        ('backends = "TINYGRAD:*"', True),
        ('backends = ["gl", "tinygrad:CPU"]', False),
        ('when = { driver = "Mesa 22.*", tinygrad = "0.{13,14}.*" }', True),
        ('when = { driver = "Mesa 22.*", tinygrad = "0.13.*" }', False),
        ('when = { device = ["*radeon*", "llvmpipe*"] }', True),
        ('when = { torch = "*" }', False),
    ],
)
def test_conditions_on_the_backend(entries, condition, applies):
    capabilities = Capabilities("llvmpipe (LLVM)", "Mesa 22.3", versions={"tinygrad": "0.14.0"})
    loaded = entries(f"max_ulp = 1\n{condition}")
    assert applicable(loaded, "tinygrad:CPU:LVP", capabilities) == (loaded if applies else [])


@pytest.mark.parametrize(
    ("limits", "element", "excused"),
    [
        ("max_ulp = 10", ("inexact", 10, 1, 2), True),
        ("max_ulp = 10", ("inexact", 10.1, 1, 2), False),
        ("max_ulp = 10\nmax_abs = 0.5", ("inexact", 5, 1, 2), False),
        ("max_abs = 1e-38", ("flushed", 1e6, 1e-39, 2), True),
        ("max_abs = 1e30", ("nan-made", inf, inf, 2), False),
        ("max_abs = 1", ("zero-sign", inf, 0, 2), False),
        ("symptom = 'zero-sign'", ("zero-sign", inf, 0, 2), True),
        ("symptom = 'zero-sign'", ("nan-lost", inf, inf, 2), False),
        ("symptom = ['inexact', 'nan-made']\nmax_ulp = 5", ("nan-made", inf, nan, 2), True),
        ("symptom = ['inexact', 'nan-made']\nmax_ulp = 5", ("inexact", 6, 1, 2), False),
        ("input_range = [1, 2]", ("nan-made", inf, inf, 2), True),
        ("input_range = [1, 2]", ("inexact", 5, 1, 2.5), False),
        ("input_range = [1, 2]", ("inexact", 5, 1, 7, 1.5), True),
        ("input_range = [-inf, inf]", ("inexact", 5, 1), False),
        ("input_range = [-inf, inf]", ("nan-lost", inf, inf, nan), False),
        ("input_range = [[0, 1], [nan, nan]]", ("nan-lost", inf, inf, nan), True),
        ("input_range = [nan, nan]", ("inexact", 5, 1, 1.5), False),
        ("max_share = 0.01", ("inexact", 5, 1), True),
        ("max_share = 0.009", ("inexact", 5, 1), False),
    ],
)
def test_limits(entries, wrong_values, limits, element, excused):
    loaded = entries(limits)
    assert excuse(wrong_values(element), CASE, loaded) == (loaded if excused else None)


def test_narrow_entries_cover_a_case_together(entries, wrong_values):
    loaded = entries("max_ulp = 8", "symptom = 'nan-lost'", "symptom = 'zero-sign'")
    elements = [("inexact", 5, 1, 2), ("nan-lost", inf, inf, nan)]
    assert excuse(wrong_values(*elements), CASE, loaded) == loaded[:2]
    assert excuse(wrong_values(*elements, ("inexact", 9, 1, 2)), CASE, loaded) is None
    assert excuse(wrong_values(*elements), "unary/cos/float32/huge", loaded) is None


def test_shares_do_not_depend_on_the_order_of_entries(entries, wrong_values):
    loaded = entries("max_ulp = 99\nmax_share = 0.01", "max_ulp = 8\nmax_share = 0.02")
    finding = wrong_values(("inexact", 5, 1), ("inexact", 5, 1), ("inexact", 50, 1))
    for order in permutations(loaded):
        assert set(excuse(finding, CASE, order)) == set(loaded)
    assert excuse(finding, CASE, loaded[:1]) is None


def test_an_entry_excuses_only_its_check_and_message(entries):
    loaded = entries("check = 'crash'\nmessage = ['SIGSEGV', 'SIGBUS']", "max_share = 1")
    assert excuse(Finding("crash", "killed by SIGBUS"), CASE, loaded) == loaded[:1]
    assert excuse(Finding("crash", "killed by SIGABRT"), CASE, loaded) is None
    assert excuse(Finding("error", "SIGBUS"), CASE, loaded) is None
    assert excuse(Finding("value", "nothing was measured"), CASE, loaded) is None


def test_record_and_key(entries):
    body = "input_range = [[1e8, inf], [nan, nan]]\nmax_abs = 2\nmax_share = 0.25"
    first, again, other = entries(body, body, body + "1")
    assert first.key == again.key != other.key
    assert first.record() == {
        "file": "mine.toml",
        "cases": ["unary/sin"],
        "check": "value",
        "reason": "why",
        "limits": "an input from 1e+08 to inf or that is NaN; an absolute error of at most 2; "
        "at most 25% of the values",
    }


@pytest.mark.parametrize(
    ("check", "outcomes", "is_stale"),
    [
        ("memory", [], False),
        ("memory", [("a", "pass", None)], True),
        ("memory", [("a", "unsupported", None)], False),
        ("memory", [("a", "compiled", None)], False),
        ("static:decode", [("a", "compiled", None)], True),
        ("memory", [("a", "pass", None), ("b", "known", "memory")], False),
        ("memory", [("a", "pass", None), ("a", "crash", "crash")], False),
        ("memory", [("a", "pass", None), ("a", "fail", "value")], True),
        ("memory", [("a", "pass", None), ("without", "fail", "memory")], True),
    ],
)
def test_staleness(entries, check, outcomes, is_stale):
    loaded = entries(f"check = '{check}'")
    rows = [{"backend": "a", "case": "unary/cos/float32/huge", "status": "pass"}]
    for backend, status, found in outcomes:
        findings = [{"check": found, "message": ""}] if found else []
        rows.append({"backend": backend, "case": CASE, "status": status, "findings": findings})
    verdicts = staleness({"a": loaded, "b": loaded, "without": []}, rows)
    assert [entry for entry in verdicts if verdicts[entry]] == (loaded if is_stale else [])
