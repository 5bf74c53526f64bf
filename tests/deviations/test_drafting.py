import json
import tomllib
from math import inf, nan

import numpy as np
import pytest

from conformance import Capabilities, Graph, op, tensor
from conformance.deviations import applicable, draft, excuse, measure
from conformance.oracle.findings import Finding
from conformance.support.errors import UsageError

STEM = "unary/cos/float32"


def drafted(findings, backend="mine"):
    travelled = json.loads(json.dumps([measure(f) for f in findings.values()], allow_nan=False))
    return draft((backend, f"{STEM}/{v}", m) for v, m in zip(findings, travelled, strict=True))


def with_reasons(text):
    return text.replace('reason = ""', 'reason = "why"')


@pytest.mark.parametrize("seed", range(10))
def test_a_draft_with_reasons_excuses_what_it_was_made_from(load_text, wrong_values, seed):
    random = np.random.default_rng(seed)
    edges = [0.0, -0.0, inf, -inf, nan, 5e-324, 1.7976931348623157e308, -1.7976931348623157e308]

    def number():
        return (
            2.0 ** random.uniform(-40, 40) if random.random() < 0.9 else random.choice(edges[5:7])
        )

    def element():
        x, y = (random.choice([number(), -number(), random.choice(edges)]) for _ in range(2))
        with np.errstate(all="ignore"):
            near = np.float64(x) * y * (1 + 2.0 ** -random.integers(1, 50))
        return x, y, random.choice([near, near, number(), *edges])

    findings = {
        f"v{i}": wrong_values((1, 1, 2), *(element() for _ in range(random.integers(1, 60))))
        for i in range(8)
    }
    backend = r"C:\my [new]\backend.py:Name"
    loaded = load_text(with_reasons(drafted(findings, backend)))
    loaded = applicable(loaded, backend, Capabilities("any"))
    for variant, finding in findings.items():
        assert excuse(finding, f"{STEM}/{variant}", loaded)


def test_a_draft_is_refused_until_it_has_reasons(load_text, wrong_values):
    with pytest.raises(UsageError, match="`reason` is empty"):
        load_text(drafted({"a": wrong_values((2, 1, 3))}))


def test_only_limits_that_are_alike_share_a_form(wrong_values):
    def off_by(ulps, *xs):
        return wrong_values(*((x, x, x * x + ulps * np.spacing(x * x)) for x in xs))

    findings = {"a": off_by(100, 3.0, 3e6), "b": off_by(80, 3.0, 3e6), "c": off_by(5, 3.0, 3e6)}
    assert tomllib.loads(drafted(findings))["deviation"] == [
        {
            "reason": "",
            "backends": ["mine"],
            "ops": "multiply",
            "dtypes": "float64",
            "symptom": "inexact",
            "input_range": [[3, 3], [3e6, 3e6]],
            "forms": [{"max_ulp": 110}, {"max_ulp": 5.3}],
        }
    ]


def test_errors_beside_a_zero_get_an_absolute_limit(wrong_values):
    finding = wrong_values(*((x, 1, x + 9e-7) for x in (1, 0.1, 1e-3, 1e-7)))
    (entry,) = tomllib.loads(drafted({"zeros": finding}))["deviation"]
    assert entry["max_abs"] == 9.5e-7
    assert "max_ulp" not in entry


def test_an_integer_that_is_far_off_gets_no_ceiling(wrong_values):
    finding = wrong_values((3, 1, 2**62), dtype="int64")
    (entry,) = tomllib.loads(drafted({"far": finding}))["deviation"]
    assert entry.keys().isdisjoint({"max_abs", "max_ulp"})
    assert entry["max_share"] == 0.011


def test_a_nan_in_either_operand_does_not_open_the_other(wrong_values):
    finding = wrong_values((nan, 3, 1), (-7, nan, 1))
    (entry,) = tomllib.loads(drafted({"special": finding}))["deviation"]
    assert repr(entry["input_range"]) == "[nan, nan]"


def test_what_is_excused_already_is_left_out(entries, wrong_values):
    finding = wrong_values((2, 1, 2.5), (3, 1, nan))
    measured = measure(finding, "unary/sin/float32/a", entries("max_abs = 1"))
    assert [extent["symptom"] for extent in measured["extents"]] == ["nan-made"]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("RuntimeError: Exception from core.cpp:117:\nException from a.cpp:9:\nno Abs", "no Abs"),
        ("RuntimeError: cannot parse :62:21 error: no f64\n  let x = 1", "error: no f64"),
    ],
)
def test_an_error_is_drafted_by_the_line_that_holds_its_reason(message, reason):
    (entry,) = tomllib.loads(drafted({"a": Finding("error", message)}))["deviation"]
    assert entry["message"] == reason


def test_messages_are_drafted_without_what_changes_between_runs(load_text):
    def error(address):
        return Finding("error", f'ValueError: the "buffer" at {address} is busy\nmore')

    loaded = load_text(with_reasons(drafted({"a": error("0x7f00dead0000")})))
    assert excuse(error("0x7f11beef0000"), f"{STEM}/a", loaded)
    assert not excuse(Finding("error", "ValueError: another"), f"{STEM}/a", loaded)


def test_a_message_that_many_ops_raise_is_drafted_for_their_dtype():
    x, error = tensor(0, (2,), "float64"), Finding("error", "KeyError: there is no double")
    graphs = [Graph(op(name, x)) for name in ("abs", "sin", "exp", "sum")]
    text = draft(("mine", "a/b/c/d", measure(error, graph=each)) for each in graphs)
    (entry,) = tomllib.loads(text)["deviation"]
    assert (entry["dtypes"], "ops" in entry) == ("float64", False)


def drafted_errors(*failures):
    measured = [measure(Finding("error", text), graph=Graph(node)) for text, node in failures]
    return draft(("mine", "a/b/c/d", each) for each in measured)


def test_messages_that_differ_in_a_dtype_or_in_their_call_share_an_entry(load_text):
    def power(dtype):
        return op("power", tensor(0, (2,), dtype), tensor(1, (2,), dtype))

    text = drafted_errors(
        ("error: cannot assign 'f32' to 'i32'", power("int32")),
        ("error: cannot assign 'f32' to 'atomic<u32>'", power("uint8")),
        ("error: cannot assign 'f32' to 'i32' (on call 2 of 3, n = 5)", power("int64")),
    )
    loaded, unseen = load_text(with_reasons(text)), Graph(power("uint32"))
    assert len(loaded) == 1
    assert excuse(Finding("error", "error: cannot assign 'f32' to 'u32'"), "", loaded, unseen)
    assert not excuse(Finding("error", "error: cannot call 'f32'"), "", loaded, unseen)


def test_an_error_is_drafted_for_the_ops_and_dtypes_that_other_cases_will_have():
    x, n = tensor(0, (2,), "float32"), tensor(0, (2,), "int64")
    text = drafted_errors(
        *(("the grid is too long to launch", op(name, x)) for name in ("abs", "sin", "exp", "sum")),
        ("the literal does not fit its type", op("floor_divide", n, n)),
    )
    assert [entry["ops"] for entry in tomllib.loads(text)["deviation"]] == [
        "*",
        ["floor_divide", "fmod", "remainder"],
    ]


def test_failures_are_drafted_by_cause(load_text, judged):
    def unary(name, dtype, x, answer):
        return judged(op(name, tensor(0, (len(x),), dtype)), [x], answer)

    x = tensor(0, (2,), "float32")
    findings = {
        "unary/abs/float32/a": unary("abs", "float32", [1e-40, 1], [0, 1]),
        "unary/sqrt/float64/a": unary("sqrt", "float64", [1e-310, 2], [0, 2**0.5]),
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
    rules = [entry.rules[0] for entry in loaded]
    assert [rule.effect.behaviour or rule.effect.computes_in for rule in rules[:3]] == [
        "flushes-subnormals",
        "skips-nan",
        "float64",
    ]
    causes = [{name for rule in entry.rules for name in rule.selector.ops} for entry in loaded[3:]]
    assert sorted(map(sorted, causes)) == [["abs", "sin"], ["cosh", "exp"], ["floor", "trunc"]]
    assert not any(entry.cases for entry in loaded)
    assert all(excuse(finding, case_id, loaded) for case_id, finding in findings.items())
    assert all(excuse(crash, "a/b/c/d", loaded, Graph(each)) for each in graphs)
