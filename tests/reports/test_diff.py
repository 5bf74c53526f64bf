import json

import pytest

from conformance.reports.diff import compare
from conformance.reports.diff_text import as_markdown
from conformance.results import STATUSES

CASE = "unary/sqrt/float32/ordinary"


def run(rows, complete=True, **settings):
    """Results of one backend, from {case: status or (status, error)}."""
    pairs = {case: (row, None) if isinstance(row, str) else row for case, row in rows.items()}
    return {
        "format": 1,
        "complete": complete,
        "platform": {"label": "here"},
        "run": {"level": "smoke", **settings},
        "backends": {"mine": {"available": True}},
        "results": [
            {"backend": "mine", "case": case, "status": status}
            | ({} if error is None else {"max_ulp": error})
            for case, (status, error) in pairs.items()
        ],
    }


def verdict(was, now):
    diff = compare(run({CASE: was, "other": "pass"}), run({CASE: now, "other": "pass"}))
    lists = {"regression": diff.regressions, "fix": diff.fixes, "other": diff.others}
    return " ".join(name for name, changes in lists.items() for _ in changes)


@pytest.mark.parametrize("now", [*STATUSES[1:], "from-a-later-version"])
def test_a_pass_that_becomes_anything_else_is_a_regression(now):
    assert verdict("pass", now) == "regression"


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ("known", "fail", "regression"),
        ("unsupported", "crash", "regression"),
        ("compiled", "error", "regression"),
        ("fail", "pass", "fix"),
        ("known", "pass", "fix"),
        ("error", "compiled", "fix"),
        ("fail", "known", "other"),
        ("fail", "unsupported", "other"),
        ("fail", "crash", "other"),
        ("fail", "fail", ""),
        (("pass", 1.0), ("pass", 2.0), ""),
        (("pass", 1.0), ("pass", 2.01), "regression"),
        (("pass", 0.0), ("pass", 1.0), ""),
        (("pass", 0.0), ("pass", 1.01), "regression"),
        (("known", 50.0), ("known", 101.0), "regression"),
        (("known", 50.0), ("known", 5.0), ""),
    ],
)
def test_changes_are_classified(was, now, expected):
    assert verdict(was, now) == expected


def test_an_error_that_stops_being_finite_is_a_regression():
    old, new = run({CASE: ("known", 5.0)}), run({CASE: ("known", 5.0)})
    new["results"][0]["worst"] = {"ulp": None}
    assert [change.what for change in compare(old, new).regressions] == [
        "known, error 5 -> inf ULP"
    ]


def test_cases_added_and_removed_are_no_regression_unless_they_fail():
    diff = compare(run({"a": "pass", "b": "pass"}), run({"a": "pass", "c": "pass", "d": "fail"}))
    assert (diff.added, diff.removed) == (["c", "d"], ["b"])
    assert [(change.case, change.what) for change in diff.regressions] == [("d", "new -> fail")]


def test_a_case_that_an_unfinished_run_lacks_is_lost_and_not_removed():
    diff = compare(run({"a": "pass", "b": "pass"}), run({"a": "pass"}, complete=False))
    assert ([change.what for change in diff.regressions], diff.removed) == (["pass -> missing"], [])


def test_other_levels_and_catalogues_are_marked():
    old = run({"a": "pass", "b": "pass"}, level="standard", catalogue="1")
    diff = compare(old, run({"a": "pass"}, catalogue="2"))
    assert (diff.regressions, diff.removed, diff.compared) == ([], [], 1)
    notes = " ".join(diff.caveats)
    assert "different levels: standard, then smoke" in notes
    assert "different versions of the catalogue" in notes
    assert "1 case only in the old run" in notes


@pytest.mark.parametrize("dropped", [True, False])
def test_a_backend_that_is_gone_is_one_regression(results, save, cli, dropped):
    old = save(results, "old.json")
    results["results"] = [row for row in results["results"] if row["backend"] != "ctypes"]
    results["backends"]["ctypes"] = {"available": False, "reason": "there is no clang"}
    if dropped:
        del results["backends"]["ctypes"]
    status, out, _ = cli("diff", old, save(results))
    assert status == 1
    assert (
        "backend gone: " + ("it is not in the new run" if dropped else "there is no clang") in out
    )
    assert "1 regression:" in out


def test_only_regressions_exit_1(save, cli):
    good, bad = save(run({CASE: "pass"}), "good.json"), save(run({CASE: "fail"}), "bad.json")
    statuses = [cli("diff", *pair)[0] for pair in [(good, bad), (bad, good), (bad, bad)]]
    assert statuses == [1, 0, 0]
    assert f"mine  {CASE}  pass -> fail" in cli("diff", good, bad)[1]
    assert f"| `mine` | `{CASE}` | pass → fail |" in cli("diff", good, bad, "--format=markdown")[1]


def test_runs_with_nothing_in_common_are_not_called_clean(save, cli):
    status, out, _ = cli("diff", save(run({"a": "pass"}), "a.json"), save(run({"b": "pass"})))
    assert status == 3
    assert "Nothing to compare" in out


def test_markdown_fits_in_a_pull_request_comment():
    cases = [f"{'<&>' * 60}{number}" for number in range(3000)]
    old = run({case: ("pass", "fail", "unsupported")[n % 3] for n, case in enumerate(cases)})
    new = run({case: ("fail", "pass", "pass")[n % 3] for n, case in enumerate(cases)})
    text = as_markdown(compare(old, new))
    assert "1,000 regressions" in text
    assert "more, which `conformance diff` lists" in text
    assert len(text) < 65_536


def changes(was, now, backend=(), **settings):
    """The regressions between two rows of one case, each given by its keys."""
    old, new = run({CASE: "pass"}), run({CASE: "pass"}, **settings)
    old["results"][0] |= was
    new["results"][0] |= now
    old["backends"]["mine"] |= dict(backend)
    return [change.what for change in compare(old, new).regressions]


def failing(wrong, values=1000, check="value", status="fail"):
    findings = [{"check": check, "message": "", "wrong": wrong}]
    return {"status": status, "values": values, "findings": findings}


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ({"values": 100}, {"values": 60}, "pass, values compared 100 -> 60"),
        ({"values": 60}, {"values": 100}, None),
        (failing(5), {"values": 900}, "fail -> pass, values compared 1,000 -> 900"),
        (failing(5), {"status": "unjudged"}, "fail -> unjudged, values compared 1,000 -> 0"),
        (failing(5), {"status": "crash"}, "fail -> crash, values compared 1,000 -> 0"),
        (failing(5), {"status": "unsupported"}, None),
        (failing(10), failing(21), "fail, wrong values 10 -> 21"),
        (failing(10), failing(20), None),
        (failing(1), failing(3), None),
        (failing(600), failing(1000), "fail, wrong values 600 -> 1,000"),
        (failing(9, status="known"), failing(90, status="known"), "known, wrong values 9 -> 90"),
        (failing(0), failing(0, check="memory"), "fail, now fails its memory check too"),
    ],
)
def test_fewer_values_compared_and_many_more_wrong_are_regressions(was, now, expected):
    assert changes(was, now) == [expected] * bool(expected)


def test_what_a_newer_suite_changes_is_not_blamed_on_the_backend():
    assert changes({"values": 100}, {"values": 60}, catalogue="another") == []
    known, unchecked = {"status": "known"}, {"status": "known", "unchecked": True}
    assert changes(known, unchecked) == []
    assert changes(known, unchecked, {"profile_rules": {}}) == ["known -> unchecked"]


def own(base="strict", nan="required", **bounds):
    limits = {op.replace("_", "/"): {"ulp": ulp, "absolute": 0} for op, ulp in bounds.items()}
    return {"profile": "own", "profile_rules": {"base": base, "nan": nan, "bounds": limits}}


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        ({"profile": "strict"}, {"profile": "relaxed"}, "regression"),
        ({"profile": "strict"}, {"profile": "strict-ftz"}, "regression"),
        ({"profile": "strict-ftz"}, {"profile": "relaxed"}, "regression"),
        ({"profile": "relaxed"}, {"profile": "strict-ftz"}, "other"),
        ({"profile": "relaxed"}, own(), "regression"),
        ({"profile": "strict"}, {}, "regression"),
        ({"profile": "own"}, own(), ""),
        (own(), own(), ""),
        (own(), own() | {"profile": "renamed"}, "other"),
        (own(), own(nan="optional"), "regression"),
        (own(nan="optional"), own(), "other"),
        (own(nan="optional"), own(base="relaxed"), "regression"),
        (own(), own(exp=4), "regression"),
        (own(exp=4), own(exp=8), "regression"),
        (own(exp=8), own(exp=4), "other"),
        (own(exp=8), own(exp=8, exp_float32=4), "other"),
        (own(exp=8, exp_float32=4), own(exp=8), "regression"),
    ],
)
def test_a_profile_that_is_looser_in_any_way_is_a_regression(was, now, expected):
    old, new = run({CASE: "pass"}), run({CASE: "pass"})
    old["backends"]["mine"] |= was
    new["backends"]["mine"] |= now
    diff = compare(old, new)
    assert "regression" * len(diff.regressions) + "other" * len(diff.others) == expected


def test_a_changed_compiler_or_driver_is_mentioned(results, save, cli):
    old = save(results, "old.json")
    results["backends"]["ctypes"] |= {"compiler": "gcc 15", "driver": "glibc 2.40"}
    status, out, _ = cli("diff", old, save(results))
    assert status == 0
    assert "The compiler of ctypes changed: clang 20.1.8 (conda-forge), then gcc 15." in out
    assert "The driver of ctypes changed: not stated, then glibc 2.40." in out


def test_backends_of_different_names_can_be_paired(results, save, cli):
    file = save(results)
    status, out, _ = cli("diff", file, file, "--pair", "numpy", "ctypes")
    assert status == 1
    assert "ctypes  unary/exp/float32/ordinary  pass -> known" in out
    status, _, errors = cli("diff", file, file, "--pair", "numpy", "torch")
    assert (status, "has no backend torch; it has numpy, ctypes" in errors) == (2, True)

    renamed = save(json.loads(file.read_text().replace('"ctypes"', '"c"')), "renamed.json")
    status, out, _ = cli("diff", file, renamed)
    assert (status, "give --pair" in out) == (1, True)
    status, out, _ = cli("diff", file, renamed, "--pair", "ctypes", "c")
    assert (status, "No regressions: 35 results compared" in out) == (0, True)
