"""Grouping is a function of results alone, so these tests say which rows of a catalogue fail."""

from dataclasses import dataclass
from itertools import product

import pytest

from conformance.causes import group_failures
from conformance.ops import OPS, parts_of

DTYPES = ("float16", "float32", "int32")
FAMILIES = ("unary", "binary", "reduce", "matmul", "softmax")
WORKING = [op for op in OPS.values() if op.family in FAMILIES and not op.feature]
CHAINS = ["sqrt add", "cast sqrt exp", "transpose sum negative", "cast add less", "add multiply"]


@dataclass
class Entry:
    family: str
    op: str
    dtype: str
    variant: str
    ops: tuple
    size: int = 1024
    target: str = ""
    features: tuple = ()

    @property
    def id(self):
        return f"{self.family}/{self.op}/{self.dtype}/{self.variant}"

    def uses(self, op):
        return any(op == used or op in parts_of(used) for used in self.ops)


def catalogue():
    for op, dtype in product(WORKING, DTYPES):
        if dtype in op.dtypes:
            stem = op.family, op.name, dtype
            for variant in ("ordinary", "special", "subnormal"):
                yield Entry(*stem, variant, (op.name,))
            yield Entry("replay", *stem[1:], "op", (op.name,), features=("replay",))
            yield Entry(*stem, "tail", (op.name,), size=37)
            yield Entry(*stem, "transposed", (op.name, "transpose"))
            yield Entry(*stem, "offset", (op.name, "slice", "contiguous"))
    for dtype in DTYPES:
        for view in ("transpose", "slice", "flip", "pad"):
            yield Entry("layout", view, dtype, "ordinary", (view, "contiguous"))
            yield Entry("layout", "contiguous", dtype, view, (view, "contiguous"))
        yield Entry("layout", "contiguous", dtype, "ordinary", ("contiguous",))
        for target in DTYPES:
            yield Entry("cast", f"to_{target}", dtype, "ordinary", ("cast",), target=target)
        for index, ops in enumerate(CHAINS):
            target = "float16" if "cast" in ops else ""
            yield Entry("fused", "chain", dtype, str(index), tuple(ops.split()), target=target)


def causes(
    fails, check="value", message="3 values are wrong", facts=lambda _: {}, code=lambda _: "kernel"
):
    rows, cases, listings = [], {}, {}
    for entry in catalogue():
        rows.append({"backend": "mine", "case": entry.id, "status": "pass"})
        if fails(entry):
            rows[-1] |= {"status": "fail", "findings": [{"check": check, "message": message}]}
            rows[-1] |= facts(entry)
        rows[-1]["listings"] = {"source": entry.id}
        listings[entry.id] = code(entry)
        dtypes = [entry.dtype, entry.target or entry.dtype]
        cases[entry.id] = {"ops": list(entry.ops), "dtypes": dtypes, "size": entry.size}
        cases[entry.id]["features"] = list(entry.features)
    results = {"backends": {"mine": {}}, "results": rows, "cases": cases, "listings": listings}
    found = group_failures(results)
    grouped = sorted(row["case"] for cause in found for row in cause.rows)
    assert grouped == sorted(row["case"] for row in rows if row["status"] == "fail")
    return found


@pytest.mark.parametrize("op", ["sqrt", "exp2", "multiply", "less", "sum", "mean", "asinh"])
def test_a_broken_op_is_one_cause_with_all_that_is_built_from_it(op):
    (cause,) = causes(lambda entry: entry.uses(op) and entry.dtype in OPS[op].dtypes)
    assert cause.op == op
    assert cause.lead["case"].endswith(f"/{op}/float32/ordinary")


def test_headline():
    (cause,) = causes(lambda e: e.dtype == "float32" and {"sqrt", "asinh"} & set(e.ops))
    assert cause.headline == (
        "sqrt on float32: wrong values in 5 cases, and 6 cases that use it; "
        "also 5 cases of asinh, often built from it"
    )


def test_every_op_of_a_group_is_named():
    for fails in (lambda e: e.uses("exp2") and e.dtype == "float32", lambda e: e.size == 37):
        for cause in causes(fails):
            words = {*cause.headline.replace(",", " ").split(), *cause.more_ops}
            ids = [row["case"].split("/") for row in cause.rows]
            assert {op for family, op, *_ in ids if family != "fused"} <= words


def test_a_part_that_seldom_fails_does_not_take_the_blame():
    def fails(entry):
        is_norm = entry.op == "rms_norm" and entry.variant == "ordinary"
        return is_norm or entry.id == "binary/add/float32/tail"

    found = causes(fails)
    assert {cause.op: len(cause.rows) > 1 for cause in found} == {"rms_norm": True, "add": False}


def test_a_fault_of_one_dtype_does_not_swallow_another_dtypes():
    found = causes(lambda e: e.dtype == "int32" or e.id == "binary/add/float32/transposed")
    assert [row["case"] for row in found[-1].rows] == ["binary/add/float32/transposed"]
    assert found[0].headline.startswith("nearly every op on int32")


def test_a_word_of_the_generated_code_joins_the_ops_that_it_marks():
    def shares(entry):
        return entry.op in ("sum", "argmax", "any", "prod") and entry.variant != "tail"

    (cause,) = causes(shares, code=lambda e: "kernel " + "var<workgroup> x" * shares(e))
    assert "with `workgroup` in the generated code" in cause.headline


def test_a_word_of_the_generated_code_joins_a_shrunk_chain_too():
    def shares(entry):
        return entry.op in ("sum", "argmax", "any", "prod") or entry.ops == ("add", "multiply")

    def shrunk(entry):
        return {"smallest": {"ops": list(entry.ops), "dtype": entry.dtype}}

    (cause,) = causes(shares, facts=shrunk, code=lambda e: "var<workgroup>" * shares(e))
    assert "fused/chain/int32/4" in [row["case"] for row in cause.rows]


@pytest.mark.parametrize(("dtype", "is_one"), [("int32", True), ("float16", False)])
def test_many_ops_that_fail_in_one_integer_dtype_are_one_cause(dtype, is_one):
    signed = ("less", "floor_divide", "cast")
    found = causes(
        lambda e: e.dtype == dtype and e.variant == "ordinary" and any(map(e.uses, signed))
    )
    assert (len(found) == 1) == is_one
    assert f"on {dtype}: wrong values" in found[0].headline


@pytest.mark.parametrize("op", ["transpose", "slice", "flip"])
def test_a_broken_view_takes_the_blame(op):
    assert [cause.op for cause in causes(lambda entry: op in entry.ops)] == [op]


def test_two_broken_views_are_two_causes():
    assert {cause.op for cause in causes(lambda e: {"flip", "pad"} & set(e.ops))} == {"flip", "pad"}


def test_a_broken_cast_names_both_dtypes_and_takes_its_chains():
    (cause,) = causes(lambda entry: (entry.dtype, entry.target) == ("float32", "float16"))
    assert cause.headline.startswith("cast from float32 to float16: ")
    assert len(cause.others) == 2


def test_unrelated_faults_stay_apart_with_the_primitive_first():
    found = causes(
        lambda e: (e.op, e.variant) == ("sqrt", "special") or (e.op, e.size) == ("std", 37)
    )
    assert [cause.op for cause in found] == ["sqrt", "std"]


def test_a_fault_seen_only_in_chains():
    (cause,) = causes(lambda entry: entry.family == "fused" and "cast" in entry.ops)
    assert cause.headline.startswith("cast on int32, float16, float32, with other ops")


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda e: e.dtype == "float16", "nearly every op on float16:"),
        (lambda e: e.features, "on int32, float16, float32, with the feature `replay`:"),
        (lambda e: e.size % 4, "nearly every op on int32, float16, float32, with a size that"),
    ],
)
def test_a_fault_across_ops_is_one_cause(fails, words):
    (cause,) = causes(fails)
    assert words in cause.headline


def test_one_message_across_ops_is_one_cause():
    (cause,) = causes(lambda entry: entry.size == 37, "memory", "wrote past the output")
    assert "memory (wrote past the output)" in cause.headline


def test_the_sizes_in_a_kernels_name_do_not_split_a_cause():
    def facts(entry):
        message = f"wrote past the output of r{'_17' * (1 + len(entry.op) % 3)}: bytes 68 to 79"
        return {"findings": [{"check": "memory", "message": message}]}

    assert len(causes(lambda entry: entry.size == 37, facts=facts)) == 1


def test_results_with_only_the_required_keys():
    rows = [
        {"backend": "b", "case": "unary/asinh/float32/ordinary", "status": "crash"},
        {"backend": "b", "case": "unary/sqrt/float32/ordinary", "status": "crash"},
        {"backend": "a", "case": "odd", "status": "fail"},
        {"backend": "a", "case": "unary/exp/float32/ordinary", "status": "known"},
    ]
    found = group_failures({"backends": {"b": {}}, "results": rows})
    assert [(cause.backend, cause.op, len(cause.rows)) for cause in found] == [
        ("b", "sqrt", 2),
        ("a", "", 1),
    ]


def test_of_cases_that_are_alike_the_one_with_the_lowest_number_leads():
    ids = [f"model/Softmax/float32/{number}-node" for number in (181, 80, 282)]
    finding = {"check": "value", "message": "3 of 1,024 values are wrong"}
    rows = [{"backend": "mine", "case": id, "status": "fail", "findings": [finding]} for id in ids]
    cases = {id: {"ops": ["softmax"], "dtypes": ["float32"], "size": 1024} for id in ids}
    (cause,) = group_failures({"backends": {"mine": {}}, "results": rows, "cases": cases})
    assert [row["case"] for row in cause.rows] == [ids[1], ids[0], ids[2]]
