from dataclasses import dataclass
from pathlib import Path

import pytest

from conformance import cli


@dataclass
class Verdict:
    status: int
    text: str

    @property
    def timed(self):
        return "median" in self.text

    def row(self, label):
        """The words of a line of the table of times, after its label."""
        return next(line for line in self.text.splitlines() if line.startswith(label))[
            len(label) :
        ].split()


@pytest.fixture
def command(capsys):
    """The command runs here, where the catalogue is loaded once. Its worker is a real process."""

    def command(*arguments):
        status = cli.main(["kernel", *map(str, arguments), "--seconds", "0.01"])
        return Verdict(status, "".join(capsys.readouterr()))

    return command


@pytest.fixture
def check(command, tmp_path):
    def check(source, case, *options, name="mine.c"):
        (tmp_path / name).write_text(source)
        return command(tmp_path / name, "--case", case, *options)

    return check


@pytest.fixture
def examples():
    return Path(__file__).parents[4] / "examples" / "kernels"
