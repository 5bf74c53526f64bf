"""What users wrote and stored with release 0.1.0 still works.

second_release.tar.xz has a user's folder, and is never edited: an adapter, its deviations and a
profile, and all that `run`, `repro`, `model`, `fuzz`, `sweep` and `report` then wrote.
"""

import json
import tarfile
from pathlib import Path

import pytest

MINE = ["-b", "mine.py:Mine"]
CASES = [f"unary/{name}/float32/ordinary" for name in ("abs", "sqrt", "negative")]


@pytest.fixture
def old(project):
    with tarfile.open(Path(__file__).with_name("second_release.tar.xz")) as archive:
        archive.extractall(project.path, filter="data")
    return project


def statuses(old, folder):
    return [old.rows("Mine", folder)[case]["status"] for case in CASES]


def test_deviations_a_draft_and_a_profile_mean_what_they_did(old):
    before = statuses(old, "run")
    assert old.conformance("run", *CASES, *MINE, "--out", "run").status == 1
    assert statuses(old, "run") == before == ["fail", "known", "pass"]

    old.write("draft.toml", (old.path / "draft.toml").read_text().replace('""', '"understood"'))
    stored = ["--deviations", "draft.toml", "--profile", "loose.toml"]
    old.conformance("run", *CASES, *MINE, *stored, "--out", "run")
    assert statuses(old, "run")[1:] == ["pass", "pass"]


@pytest.mark.parametrize(
    ("family", "file"),
    [
        ("fuzz", "fuzz/finds/cases.py"),
        ("model", "model/model_cases.py"),
        ("signature", "signatures.py"),
    ],
)
def test_saved_cases_still_show_the_fault(old, family, file):
    stored = [] if family == "signature" else list(old.rows("Mine", family).values())
    failed = [row["case"] for row in stored if row["status"] == "fail"] or [family]
    assert old.conformance("run", "--cases", file, *failed, *MINE).status == 1
    assert "fail" in {row["status"] for row in old.results()["results"]}


@pytest.mark.parametrize("script", ["repro_abs.py", "fuzz/finds/repro_seed1_0.py"])
def test_a_script_still_shows_the_fault(old, script):
    assert "AssertionError: got 2.0, wanted 1.0" in old.python(script).err


@pytest.mark.parametrize(
    "command", ["model net.onnx", "fuzz --count 1 --seed 1 -j 1", "sweep sqrt --range 1 1"]
)
def test_its_folders_count_as_ours(old, command):
    folder = command.split()[0]
    done = old.conformance(*command.split(), *MINE, "--out", folder)
    assert done.err == ""
    assert old.results(folder)["run"]["kind"] == folder


def test_a_site_keeps_every_stored_run(old):
    def stored_runs():
        files = [*old.path.glob("site/**/results.json"), *old.path.glob("site/**/measurements*")]
        runs = [json.loads(file.read_text("utf-8")) for file in files]
        return sorted(
            json.dumps([run["results"], run.get("sweeps")], sort_keys=True) for run in runs
        )

    before = stored_runs()
    done = old.conformance("report", "run", "--out", "site")
    assert done.status == 0, done.err
    assert len(before) == 4
    assert stored_runs() == before
