"""Which deviations a run reports as stale, or as naming cases that do not exist."""

import pytest

from conformance.deviations import load
from conformance.run.deviation_records import deviation_records
from conformance.support.discovery import DEFAULT_BACKENDS

ENTRY = "[[deviation]]\nmax_ulp = 9\nreason = '{}'\n{}\n"


def run(project, entries, *arguments):
    text = "".join(ENTRY.format(*pair) for pair in entries.items())
    project.write("known.toml", f"format = 2\n{text}")
    done = project.conformance("run", *arguments, "-b", "numpy", "--deviations", "known.toml")
    assert done.status == 0, done.err
    return done, {entry["reason"]: entry for entry in project.results()["deviations"].values()}


def test_an_entry_that_another_backend_may_need_is_not_stale(project):
    entries = {
        "ours": "ops = 'sqrt'\nbackends = ['numpy']",
        "theirs too": "ops = 'sqrt'\nbackends = ['numpy', 'lvp']",
    }
    _, records = run(project, entries, *project.cases("sqrt"))
    assert [reason for reason, entry in records.items() if entry.get("stale")] == ["ours"]


@pytest.mark.parametrize(
    ("backends", "level", "is_stale"),
    [
        (DEFAULT_BACKENDS, "standard", True),
        (DEFAULT_BACKENDS, "quick", False),
        (["gl"], "full", False),
    ],
)
def test_only_a_whole_run_judges_a_shared_file(tmp_path, backends, level, is_stale):
    path = tmp_path / "shared.toml"
    path.write_text("format = 2\nshared = true\n" + ENTRY.format("why", "cases = 'a/b'"))
    rows = [{"backend": name, "case": "a/b/c/d", "status": "pass"} for name in backends]
    in_force = dict.fromkeys(backends, load(path))
    records = deviation_records(in_force, rows, {"level": level}, [], lambda glob: False)
    assert any(entry["stale"] for entry in records.values()) == is_stale


def test_an_entry_that_names_cases_which_do_not_exist_is_reported(project):
    entries = {
        "renamed": "cases = ['unary/sqrt/float32/gone', 'unary/sqrt/float64', 'mine/gone']",
        "of another file": "cases = 'theirs/sqrt'",
    }
    done, records = run(project, entries, "unary/sqrt/float64", *project.cases("abs"))
    assert {reason: entry["unmatched"] for reason, entry in records.items()} == {
        "renamed": ["unary/sqrt/float32/gone", "mine/gone"]
    }
    assert "known.toml: unary/sqrt/float32/gone, mine/gone" in done.out
