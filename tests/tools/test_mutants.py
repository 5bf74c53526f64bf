"""The parts of `nox -s mutants` that need no survey."""

import importlib
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "tools/mutants"
pytestmark = pytest.mark.skipif(
    metadata.version("tinygrad") != "0.14.0", reason="a mutant is named by its line in 0.14.0"
)


def test_every_mutant_that_is_called_harmless_exists(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    mutated = importlib.import_module("mutated")
    verdicts = tomllib.loads((FOLDER / "verdicts.toml").read_text("utf-8"))
    names = {site.name for file in mutated.FILES for site in mutated.parsed(file)[1]}
    assert {name for group in verdicts["harmless"] for name in group["names"]} <= names


@pytest.mark.parametrize(
    ("mutant", "status"),
    [("uop/symbolic.py:296:shift1", "fail"), ("uop/symbolic.py:296:swap2", "pass")],
)
def test_a_range_that_is_off_by_one_fails_only_if_it_is_too_narrow(project, mutant, status):
    project.env["MUTANT"] = mutant
    case, backend = "fused/cast/int32/ranges-all-pairs", f"{FOLDER / 'mutated.py'}:Mutant"
    project.conformance("run", case, "-b", backend, "-j", "1")
    assert [row["status"] for row in project.results()["results"]] == [status]
