import copy
import json
from pathlib import Path

import pytest

from conformance.cli import main

# A real run, as the first release wrote it. Every later version must read it: never regenerate it.
FORMAT_1 = Path(__file__).with_name("format-1.json")


@pytest.fixture
def results():
    return json.loads(FORMAT_1.read_text())


@pytest.fixture
def model():
    return json.loads(Path(__file__).with_name("model.json").read_text())


@pytest.fixture
def save(tmp_path):
    """`save(results, "a/results.json")` writes a file and returns its path."""

    def save(results, name="results.json"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(results))
        return path

    return save


@pytest.fixture
def cli(capsys):
    """`cli("diff", old, new)` gives the exit status, the output and the errors."""

    def cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return cli


@pytest.fixture
def build(cli, tmp_path):
    """Builds a site from everything that has been saved, and returns its folder."""

    def build(*options):
        status, _, errors = cli("report", tmp_path, "--out", tmp_path / "site", *options)
        assert status == 0, errors
        return tmp_path / "site"

    return build


@pytest.fixture
def variant():
    """`variant(results, "box", 2)` gives a copy from that platform and day."""

    def variant(results, label, day=1, **settings):
        results = copy.deepcopy(results)
        results["platform"]["label"] = label
        results["run"] |= {"started": f"2026-03-{day:02}T00:00:00Z", **settings}
        return results

    return variant
