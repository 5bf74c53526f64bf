from itertools import permutations
from math import inf, nan

import pytest

from conformance import Capabilities
from conformance.deviations import applicable, excuse, staleness
from conformance.oracle.findings import Finding

CASE = "unary/sin/float32/huge"
ULP = 2.0**-52  # of a float64 between 1 and 2


def off_by(ulps):
    return 1.5, 1, 1.5 + ulps * ULP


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
    assert entry.rules[0].selector.covers(CASE) == covered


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
        ('when = { kind = "software" }', True),
        ('when = { kind = "hardware" }', False),
    ],
)
def test_conditions_on_the_backend(entries, condition, applies):
    capabilities = Capabilities("llvmpipe (LLVM)", "Mesa 22.3", versions={"tinygrad": "0.14.0"})
    loaded = entries(f"max_ulp = 1\n{condition}")
    assert applicable(loaded, "tinygrad:CPU:LVP", capabilities) == (loaded if applies else [])


@pytest.mark.parametrize(
    ("limits", "element", "excused"),
    [
        ("max_ulp = 10", off_by(10), True),
        ("max_ulp = 10", off_by(-10), True),
        ("max_ulp = 10.9", off_by(11), False),
        ("max_ulp = 10.9", off_by(-11), False),
        # The true answer is 0.25 ULP above a float64, and the ceiling counts from there.
        ("max_ulp = 0.76", (1 + 2**-27, 1 + 2**-27, 1 + 2**-26 + ULP), True),
        ("max_ulp = 0.74", (1 + 2**-27, 1 + 2**-27, 1 + 2**-26 + ULP), False),
        ("max_ulp = 10\nmax_abs = 1e-15", off_by(5), False),
        ("max_abs = 1e-38", (1e-39, 1, 0), True),
        ("max_abs = 1e-38\nsymptom = 'flushed'", (1e-39, 1, 0), True),
        ("max_abs = 1e-38\nsymptom = 'flushed'", (1e-39, 1, 2e-39), False),
        ("max_abs = 1e-38\nsymptom = 'inexact'", (1e-39, 1, 0), False),
        ("max_abs = 1e30", (2, 1, nan), False),
        ("max_abs = 1", (0, 1, -0.0), False),
        ("symptom = 'zero-sign'", (0, 1, -0.0), True),
        ("symptom = 'zero-sign'", (nan, 1, 0), False),
        ("symptom = 'infinity-made'", (2, 1, -inf), True),
        ("symptom = 'infinity-lost'", (inf, 1, 3), True),
        ("symptom = 'infinity-lost'", (inf, 1, nan), False),
        ("symptom = ['inexact', 'nan-made']\nmax_ulp = 5", (2, 1, nan), True),
        ("symptom = ['inexact', 'nan-made']\nmax_ulp = 5", off_by(6), False),
        ("input_range = [2, 3]", (3, 1, nan), True),
        ("input_range = [2, 3]", (3.5, 1, 5), False),
        ("input_range = [2, 3]", (7, 2.5, 5), True),
        ("input_range = [-inf, inf]", (nan, nan, 1), False),
        ("input_range = [[2, 3], [nan, nan]]", (nan, 1, 1), True),
        ("input_range = [nan, nan]", off_by(5), False),
        ("max_share = 0.01", off_by(5), True),
        ("max_share = 0.009", off_by(5), False),
    ],
)
def test_limits(entries, wrong_values, limits, element, excused):
    loaded = entries(limits)
    assert excuse(wrong_values(element), CASE, loaded) == (loaded if excused else None)


@pytest.mark.parametrize(
    ("dtype", "right", "answer", "most"),
    [("uint8", 3, 203, 200), ("int8", 127, -128, 255), ("uint64", 2**64 - 1, 2**64 - 3, 2)],
)
def test_a_ceiling_on_integers_is_their_difference(
    entries, wrong_values, dtype, right, answer, most
):
    finding = wrong_values((right, 1, answer), dtype=dtype)
    assert excuse(finding, CASE, entries(f"max_abs = {most}"))
    assert not excuse(finding, CASE, entries(f"max_abs = {most - 1}"))


def test_narrow_entries_cover_a_case_together(entries, wrong_values):
    loaded = entries("max_ulp = 8", "symptom = 'nan-lost'", "symptom = 'zero-sign'")
    elements = [off_by(5), (nan, 1, 1)]
    assert excuse(wrong_values(*elements), CASE, loaded) == loaded[:2]
    assert excuse(wrong_values(*elements, off_by(9)), CASE, loaded) is None
    assert excuse(wrong_values(*elements), "unary/cos/float32/huge", loaded) is None


def test_shares_do_not_depend_on_the_order_of_entries(entries, wrong_values):
    loaded = entries("max_ulp = 99\nmax_share = 0.01", "max_ulp = 8\nmax_share = 0.02")
    finding = wrong_values(off_by(5), off_by(5), off_by(50))
    for order in permutations(loaded):
        assert set(excuse(finding, CASE, order)) == set(loaded)
    assert excuse(finding, CASE, loaded[:1]) is None


def test_a_files_own_condition_holds_for_every_entry(load_text):
    entry = "[[deviation]]\nops = 'sin'\nmax_ulp = 9\nreason = 'why'\nwhen = { jax = '0.1*' }\n"
    loaded = load_text("format = 2\nwhen = { kind = 'software' }\n" + entry)
    for kind, jax, applies in [
        ("software", "0.10", 1),
        ("hardware", "0.10", 0),
        ("software", "1", 0),
    ]:
        capabilities = Capabilities("any", kind=kind, versions={"jax": jax})
        assert len(applicable(loaded, "jax", capabilities)) == applies


def test_an_entry_excuses_only_its_check_and_message(entries):
    loaded = entries("check = 'crash'\nmessage = ['SIGSEGV', 'SIGBUS']", "max_share = 1")
    assert excuse(Finding("crash", "killed by SIGBUS"), CASE, loaded) == loaded[:1]
    assert excuse(Finding("crash", "killed by SIGABRT"), CASE, loaded) is None
    assert excuse(Finding("crash", "it died", stderr="Fatal: SIGBUS"), CASE, loaded) == loaded[:1]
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
