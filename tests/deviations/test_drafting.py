import json
import tomllib
from math import inf, nan

import numpy as np
import pytest

from conformance import Capabilities
from conformance.judging.deviations import applicable, draft, excuse, measure
from conformance.judging.findings import SYMPTOMS, Finding
from conformance.support.errors import UsageError

STEM = "unary/cos/float32"


def drafted(findings, backend="mine"):
    travelled = json.loads(json.dumps([measure(f) for f in findings.values()], allow_nan=False))
    return draft((backend, f"{STEM}/{v}", m) for v, m in zip(findings, travelled, strict=True))


def with_reasons(text):
    return text.replace('reason = ""', 'reason = "why"')


@pytest.mark.parametrize("seed", range(30))
def test_a_draft_with_reasons_excuses_what_it_was_made_from(load_text, wrong_values, seed):
    random = np.random.default_rng(seed)
    edges = [0.0, -0.0, inf, -inf, nan, 5e-324, 1.7976931348623157e308, -1.7976931348623157e308]

    def number():
        return (
            2.0 ** random.uniform(-40, 40) if random.random() < 0.9 else random.choice(edges[5:7])
        )

    def element(arity):
        symptom = random.choice(list(SYMPTOMS))
        errors = (number(), number()) if symptom in ("inexact", "flushed") else (inf, inf)
        operands = [
            random.choice([number(), -number(), random.choice(edges)]) for _ in range(arity)
        ]
        return symptom, *errors, *operands

    findings = {
        f"v{i}": wrong_values(*(element(i % 3) for _ in range(random.integers(1, 60))))
        for i in range(8)
    }
    backend = r"C:\my [new]\backend.py:Name"
    loaded = load_text(with_reasons(drafted(findings, backend)))
    loaded = applicable(loaded, backend, Capabilities("any"))
    for variant, finding in findings.items():
        assert excuse(finding, f"{STEM}/{variant}", loaded)
        assert not excuse(finding, f"{STEM}/other", loaded)


def test_a_draft_is_refused_until_it_has_reasons(load_text, wrong_values):
    with pytest.raises(UsageError, match="`reason`: it is empty"):
        load_text(drafted({"a": wrong_values(("inexact", 9, 1e-6, 2))}))


def test_only_variants_that_are_alike_share_an_entry(wrong_values):
    findings = {
        "a": wrong_values(("inexact", 100, 1e-6, 2), ("inexact", 90, 1e-3, 2.4567)),
        "b": wrong_values(("inexact", 80, 1e-6, 1e9), ("inexact", 70, 1e-3, 1e9)),
        "c": wrong_values(("inexact", 5, 1e-6, 2), ("inexact", 5, 1e-3, 2)),
    }
    merged, alone = tomllib.loads(drafted(findings))["deviation"]
    assert merged == {
        "backends": ["mine"],
        "cases": STEM + "/{a,b}",
        "check": "value",
        "symptom": "inexact",
        "input_range": [[2, 2.46], [1e9, 1e9]],
        "max_ulp": 110,
        "max_share": 0.021,
        "reason": "",
    }
    assert (alone["cases"], alone["max_ulp"]) == (f"{STEM}/c", 5.3)


def test_errors_beside_a_zero_get_an_absolute_limit(wrong_values):
    finding = wrong_values(*(("inexact", ulp, 9e-7, 1.57) for ulp in (5, 8, 30, 40_000)))
    (entry,) = tomllib.loads(drafted({"zeros": finding}))["deviation"]
    assert entry["max_abs"] == 9.5e-7
    assert "max_ulp" not in entry


def test_a_nan_in_either_operand_does_not_open_the_other(wrong_values):
    finding = wrong_values(("nan-lost", inf, inf, nan, 3), ("nan-lost", inf, inf, -7, nan))
    assert "input_range = [nan, nan]\n" in drafted({"special": finding})


def test_what_is_excused_already_is_left_out(entries, wrong_values):
    finding = wrong_values(("inexact", 5, 1, 2), ("nan-made", inf, inf, 3))
    measured = measure(finding, "unary/sin/float32/a", entries("max_ulp = 5"))
    assert [extent["symptom"] for extent in measured["extents"]] == ["nan-made"]


def test_messages_are_drafted_without_what_changes_between_runs(load_text):
    def error(address):
        return Finding("error", f'ValueError: the "buffer" at {address} is busy\nmore')

    loaded = load_text(with_reasons(drafted({"a": error("0x7f00dead0000")})))
    assert excuse(error("0x7f11beef0000"), f"{STEM}/a", loaded)
    assert not excuse(Finding("error", "ValueError: another"), f"{STEM}/a", loaded)
