"""What users wrote and stored with the first release still works.

The files in first_release/ were made by commit 7474c1f, and are never edited.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

OLD = Path(__file__).with_name("first_release")
CASES = [
    "unary/sqrt/float32/ordinary",
    "unary/abs/int32/ordinary",
    "unary/exp/float32/ordinary",
    "binary/add/float32/ordinary",
]


@pytest.fixture
def old(project):
    shutil.copytree(OLD, project.path, dirs_exist_ok=True)
    return project


def test_an_adapter_and_its_deviations_give_the_same_results(old):
    backends = ["-b", "mine.py:MineBackend", "-b", "numpy"]
    assert old.conformance("run", *backends, *CASES, "--label", "Old machine").status == 1
    statuses = [old.rows("MineBackend")[case]["status"] for case in CASES]
    assert statuses == ["known", "fail", "unsupported", "pass"]
    done = old.conformance("diff", "results.json", "conformance-report")
    assert (done.status, "No regressions" in done.out) == (0, True), done.out


def test_a_cases_file_runs(old):
    assert old.conformance("run", "--cases", "my_cases.py", "mine", "-b", "numpy").status == 0
    assert {row["status"] for row in old.results()["results"]} == {"pass"}


def test_a_repro_script_fails_until_its_fault_is_fixed(old):
    assert "got 2, wanted 1" in old.python("repro_abs.py").err
    old.write("mine.py", (OLD / "mine.py").read_text().replace(" + np.ones_like(x)", ""))
    assert old.python("repro_abs.py").out == "ok\n"


def test_a_site_is_an_input_to_the_next_one(old):
    with tarfile.open(OLD / "site.tar.xz") as archive:
        archive.extractall(old.path, filter="data")
    shutil.copytree(old.path / "site", old.path / "published")
    done = old.conformance("report", "published", "--out", "site")
    assert done.status == 0, done.err
    rebuilt = json.loads((old.path / "site/platforms/old-machine/results.json").read_text())
    assert rebuilt == json.loads((OLD / "results.json").read_text())
    assert (old.path / "site/badges/numpy.svg").exists()
