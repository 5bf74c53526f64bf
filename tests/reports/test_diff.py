import json

import pytest

from conformance.graph.profile import PROFILES
from conformance.reports import diff as comparing
from conformance.reports.diff_text import as_markdown, as_text
from conformance.reports.migration import migrate
from conformance.reports.outcomes import reduce_run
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


def compare(old, new):
    return comparing.compare_runs(reduce_run(migrate(old)), reduce_run(migrate(new)))


def kinds(diff):
    return " ".join(change.kind.name.lower() for change in diff.changes)


def verdict(was, now):
    return kinds(compare(run({CASE: was, "other": "pass"}), run({CASE: now, "other": "pass"})))


@pytest.mark.parametrize("now", [*STATUSES[1:-2], "from-a-later-version"])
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


@pytest.mark.parametrize(
    ("rows", "settings", "status"),
    [
        ({}, {"filters": ["-k a"]}, 0),
        ({}, {"filters": ["--lf"]}, 0),
        ({}, {"complete": False, "shard_problems": ["Shard 2/2 is missing."]}, 3),
        ({"b": "not-run", "c": "not-run"}, {"complete": False, "stopped": "-x"}, 3),
    ],
)
def test_a_case_that_was_not_run_changes_nothing(rows, settings, status):
    whole, part = (
        run({"a": "pass", "b": "pass", "c": "fail"}),
        run({"a": "pass"} | rows, **settings),
    )
    diff = compare(whole, part)
    assert (diff.changes, diff.removed, diff.status) == ([], [], status)
    assert as_text(diff).endswith("1 result compared, 0 fixed, 2 results not run again.")
    diff = compare(part, whole)
    assert (diff.regressions, diff.added, diff.status) == ([], [], 3)
    assert as_text(diff).splitlines()[-1].startswith("Inconclusive")


def test_a_backend_that_a_filter_left_out_is_not_gone():
    diff = compare(run({"a": "pass"}), run({}, filters=["-k 'not mine'"]))
    assert (diff.changes, diff.not_run) == ([], 1)


def with_case(results, graph="sqrt(a)", **record):
    return results | {"cases": {CASE: {"graph": graph, "ops": [], **record}}}


@pytest.mark.parametrize(("was", "now"), [("pass", "fail"), ("fail", "pass"), ("pass", "known")])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"digest": "graph-1"}, {"digest": "graph-2"}),
        ({"digest": "graph-1"}, {"digest": "another"}),
        ({}, {"digest": "graph-1", "graph": "exp(a)"}),
    ],
)
def test_a_changed_case_is_not_compared(was, now, old, new):
    before, after = run({CASE: was, "other": "pass"}), run({CASE: now, "other": "pass"})
    diff = compare(with_case(before, **old), with_case(after, **new))
    assert (kinds(diff), diff.compared) == ("case_changed", 1)
    assert f"case changed, now {now}" in as_text(diff)
    assert diff.status == (3 if now == "fail" else 0)


def test_without_digests_a_status_is_compared_and_a_larger_error_only_listed():
    def against(row, **old):
        new = with_case(run({CASE: row}, catalogue="new"), digest="graph-1")
        return compare(with_case(run({CASE: ("pass", 1.0)}), **old), new)

    assert kinds(against("fail")) == kinds(against(("pass", 3.0), digest="graph-1")) == "regression"
    assert kinds(against(("pass", 3.0))) == "other"
    assert "no digests" in as_text(against("pass"))
    assert "no digests" not in as_text(against("pass", digest="graph-1"))


def test_a_run_that_checks_too_little_or_loses_a_check_is_not_clean(save, cli):
    declining = run({"a": "pass", "b": "unsupported", "c": "unsupported"}, kind="catalogue")
    for row in declining["results"][1:]:
        row["declined"] = True
    status, out, _ = cli("diff", save(declining), save(declining))
    assert (status, "Not checked: 2 of 3 cases on mine" in out) == (3, True)
    losing = run({"a": "pass"})
    losing["backends"]["mine"]["lost"] = {"memory-checks": "an internal function is gone"}
    assert compare(run({"a": "pass"}), losing).regressions[0].what == "lost memory-checks"


def test_two_models_are_not_compared_as_one(model):
    old, new = (run({CASE: s}) | {"model": model | {"digest": s}} for s in ("pass", "fail"))
    diff = compare(old, new)
    assert (diff.changes, diff.status) == ([], 3)
    assert "different models" in as_text(diff)
    assert compare(old, new | {"model": old["model"]}).status == 1


def test_a_regression_shows_how_the_generated_code_changed():
    def with_code(status, line):
        results = run({CASE: status}) | {"listings": {"key": f"load(a);\n{line}\nstore(b);"}}
        results["results"][0]["listings"] = {"source": "key"}
        return results

    good, bad = with_code("pass", "barrier();"), with_code("fail", "wait();")
    assert "   load(a);\n  -barrier();\n  +wait();\n" in as_text(compare(good, bad))
    assert "```diff\n--- old source\n" in as_markdown(compare(good, bad))
    assert "code is unchanged" in as_text(compare(with_code("pass", "wait();"), bad))
    assert "kept no generated code" in as_text(compare(run({CASE: "pass"}), bad))


def test_other_levels_and_catalogues_are_marked():
    old = run({"a": "pass", "b": "pass"}, level="standard", catalogue="1")
    diff = compare(old, run({"a": "pass"}, catalogue="2"))
    assert (diff.regressions, diff.removed, diff.compared) == ([], [], 1)
    notes = " ".join(diff.caveats)
    assert "different cases: standard level; then smoke level" in notes
    assert "different versions of the catalogue" in notes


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


def changes(was, now, **settings):
    """The regressions between two rows of one case, each given by its keys."""
    old, new = run({CASE: "pass"}), run({CASE: "pass"}, **settings)
    old["results"][0] |= was
    new["results"][0] |= now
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
    assert changes(known, unchecked) == ["known -> unchecked"]
    assert changes(known, unchecked, version="9") == []
    assert changes({}, {"status": "unjudged"}, version="9") == []


def own(base="strict", nan="required", **bounds):
    limits = {op.replace("_", "/"): {"ulp": ulp, "absolute": 0} for op, ulp in bounds.items()}
    return {"profile": "own", "profile_rules": {"base": base, "nan": nan, "bounds": limits}}


def bundled(name):
    return {"profile": name, "profile_rules": PROFILES[name].rules()}


def products(bits):
    return {"profile": "own", "profile_rules": {"products": {"float32": {"operand_bits": bits}}}}


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        *((bundled("strict"), bundled(name), "regression") for name in list(PROFILES)[1:]),
        *((bundled(name), bundled("strict"), "other") for name in list(PROFILES)[1:]),
        *(({"profile": name}, bundled(name), "") for name in ("strict", "relaxed")),
        ({"profile": "strict"}, {"profile": "relaxed"}, "regression"),
        (bundled("relaxed"), bundled("strict-ftz"), "other"),
        (bundled("relaxed"), bundled("tf32"), "regression"),
        (products(11), products(8), "regression"),
        (products(8), products(11), "other"),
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
    assert kinds(compare(old, new)) == expected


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


ADAPTER = """
from conformance.backends.numpy import NumpyBackend

class Scaled(NumpyBackend):
    def compile(self, graph):
        right = super().compile(graph)
        kernel = lambda x: right(x) * x.dtype.type({0})
        kernel.listings = {{"source": "y = op(x);\\ny *= {0};\\nreturn y;"}}
        return kernel
"""


def test_real_runs_record_their_filter_their_cases_and_their_code(project, cli):
    def run_with(scale, out, *more):
        project.write("scaled.py", ADAPTER.format(scale))
        project.conformance("run", *cases, "-b", "scaled.py:Scaled", "-j1", "--out", out, *more)
        return project.path / out

    cases = project.cases("abs", "sqrt", "exp")
    old = run_with(1, "old")
    source = (project.path / "mine.py").read_text()
    other_inputs = "inputs if n != 'sqrt' else lambda random: [inputs(random)[0] + 1])"
    project.write("mine.py", source.replace("inputs) for", f"{other_inputs} for"))
    status, out, errors = cli("diff", old, run_with(1.5, "new", "-k", "not exp"))
    assert status == 1, errors
    assert "mine/abs/float32/x  pass -> fail" in out
    assert "mine/sqrt/float32/x  case changed, now fail" in out
    assert "  -y *= 1;\n  +y *= 1.5;\n" in out
    assert "1 result compared, 0 fixed, 1 case changed, 1 result not run again" in out
