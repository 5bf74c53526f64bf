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
