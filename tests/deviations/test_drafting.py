import json
import tomllib
from math import inf, nan

import numpy as np
import pytest

from conformance import Capabilities, Graph, op, tensor
from conformance.deviations import applicable, draft, excuse, measure
from conformance.oracle.findings import SYMPTOMS, Finding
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


def test_only_variants_that_are_alike_share_a_form(wrong_values):
    findings = {
        "a": wrong_values(("inexact", 100, 1e-6, 2), ("inexact", 90, 1e-3, 2.4567)),
        "b": wrong_values(("inexact", 80, 1e-6, 1e9), ("inexact", 70, 1e-3, 1e9)),
        "c": wrong_values(("inexact", 5, 1e-6, 2), ("inexact", 5, 1e-3, 2)),
    }
    assert tomllib.loads(drafted(findings))["deviation"] == [
        {
            "reason": "",
            "backends": ["mine"],
            "symptom": "inexact",
            "max_share": 0.021,
            "forms": [
                {
                    "cases": [f"{STEM}/a", f"{STEM}/b"],
                    "input_range": [[2, 2.46], [1e9, 1e9]],
                    "max_ulp": 110,
                },
                {"cases": f"{STEM}/c", "input_range": [2, 2], "max_ulp": 5.3},
            ],
        }
    ]


def test_errors_beside_a_zero_get_an_absolute_limit(wrong_values):
    finding = wrong_values(*(("inexact", ulp, 9e-7, 1.57) for ulp in (5, 8, 30, 40_000)))
    (entry,) = tomllib.loads(drafted({"zeros": finding}))["deviation"]
    assert entry["max_abs"] == 9.5e-7
    assert "max_ulp" not in entry


def test_a_nan_in_either_operand_does_not_open_the_other(wrong_values):
    finding = wrong_values(("nan-lost", inf, inf, nan, 3), ("nan-lost", inf, inf, -7, nan))
    (entry,) = tomllib.loads(drafted({"special": finding}))["deviation"]
    assert repr(entry["input_range"]) == "[nan, nan]"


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


def test_failures_are_drafted_by_cause(load_text, judged):
    def unary(name, dtype, x, answer):
        return judged(op(name, tensor(0, (len(x),), dtype)), [x], answer)

    x = tensor(0, (2,), "float32")
    findings = {
        "unary/abs/float32/a": unary("abs", "float32", [1e-40, 1], [0, 1]),
        "unary/sqrt/float64/a": unary("sqrt", "float64", [1e-310, 1], [0, 1]),
        "fused/chain/float32/a": judged(op("sum", op("ceil", x)), [[1e-40, 1]], 1),
        "reduce/max/float32/a": unary("max", "float32", [nan, 1], 1),
        "reduce/min/float16/a": unary("min", "float16", [nan, 1], 1),
        "reduce/sum/int64/a": unary("sum", "int64", [2**53 + 1, 0], 2**53),
        "unary/exp/float32/a": unary("exp", "float32", [1, 0], [np.e + 1e-5, 1]),
        "unary/exp/float16/a": unary("exp", "float16", [1, 0], [np.e + 1e-2, 1]),
        "unary/cosh/float32/a": unary("cosh", "float32", [1, 0], [np.cosh(1) + 1e-5, 1]),
        "unary/floor/float32/a": unary("floor", "float32", [-0.0, 1], [0.0, 1]),
        "unary/trunc/float32/a": unary("trunc", "float32", [-0.0, 1], [0.0, 1]),
    }
    measured = [("mine", case_id, measure(finding)) for case_id, finding in findings.items()]
    crash, graphs = Finding("crash", "SIGILL"), [op("sin", x), op("abs", op("sin", x))]
    measured += [("mine", "a/b/c/d", measure(crash, graph=Graph(each))) for each in graphs]

    loaded = load_text(with_reasons(draft(measured)))
    causes = [{name for rule in entry.rules for name in rule.ops} for entry in loaded]
    assert sorted(map(sorted, causes)) == [
        ["abs", "ceil", "sqrt"],
        ["cosh", "exp"],
        ["floor", "trunc"],
        ["max", "min"],
        ["sin"],
        ["sum"],
    ]
    assert not any(rule.cases for entry in loaded for rule in entry.rules)
    assert all(excuse(finding, case_id, loaded) for case_id, finding in findings.items())
    assert all(excuse(crash, "a/b/c/d", loaded, Graph(each)) for each in graphs)
