"""Real runs: a cause is named by what shrinking leaves, or by a habit that a draft then records."""

import shutil
import tomllib
from pathlib import Path

from conformance.causes import group_failures


def run(project, adapter, *arguments):
    shutil.copy(Path(__file__).with_name("habitual.py"), project.path)
    backend = ("-b", f"habitual.py:{adapter}", "--cases", "habitual.py", "-j", 1)
    done = project.conformance("run", *backend, *arguments)
    assert done.status in (0, 1), done.out + done.err
    return done


def headlines(project):
    return {cause.headline for cause in group_failures(project.results())}


def test_a_cause_is_named_by_what_is_left_after_shrinking(project):
    run(project, "Assorted", "assorted")
    assert headlines(project) == {
        "sqrt on float32: wrong values in 2 cases",
        "flip then exp on float32: wrong values in 1 case",
        "tanh on float32: error (no Tanh) in 1 case",
        "max, min, sum on float32, with the feature `schedules`: wrong values in 3 cases",
    }


def test_habits_head_the_causes_and_their_draft_holds_on_other_cases(project):
    run(project, "Narrow", "drafted", "--draft-deviations", "draft.toml")
    assert headlines(project) == {
        "8-bit arithmetic saturates: wrong values in 4 cases of add, multiply",
        "int64 is computed in int32: wrong values in 2 cases of add, multiply",
        "int32 is computed in float32: wrong values in 1 case of multiply",
    }
    draft = (project.path / "draft.toml").read_text()
    assert len(tomllib.loads(draft)["deviation"]) == 3
    project.write("mine.toml", draft.replace('reason = ""', 'reason = "why"'))

    assert run(project, "Narrow", "held-out", "--deviations", "mine.toml").status == 0
    rows = project.rows("Narrow").values()
    assert sum(row["status"] == "known" for row in rows) == 7
    assert not any(row.get("unchecked") for row in rows)


def test_repro_says_why_an_entry_does_not_explain_a_case(project):
    shutil.copy(Path(__file__).with_name("habitual.py"), project.path)
    entry = "[[deviation]]\nreason = 'Why.'\nops = 'add'\nbehaviour = "
    text = f"format = 2\n{entry}'does-not-wrap'\n{entry}'saturates'\nwhen.device = 'a GPU'\n"
    project.write("mine.toml", text)
    options = ["--cases", "habitual.py", "--deviations", "mine.toml", "--profile", "relaxed"]
    done = project.conformance(
        "repro", "drafted/add/int8/wide", "-b", "habitual.py:Narrow", *options
    )
    assert "It acts only on a value that another op reads" in done.out
    assert "`when` does not match the device, 'a test'" in done.out
    assert "exactly these values if 8-bit arithmetic saturates" in done.out
    assert "profile='relaxed'" in (project.path / "repro_add_int8.py").read_text()
