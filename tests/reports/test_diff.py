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
            {"backend": "mine", "case": case, "status": status, "max_ulp": error}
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
