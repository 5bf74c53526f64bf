"""Printing for people. Text from a backend is never read as markup or as a control code."""

import re
from pathlib import Path
from typing import IO

import rich.console
from rich.text import Text

_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Console(rich.console.Console):
    def __init__(self, file: IO[str] | None = None) -> None:
        # No line is broken, so that a command or a path can be copied whole.
        super().__init__(file=file, highlight=False, soft_wrap=True)

    def say(self, *parts: str | tuple[str, str]) -> None:
        """Print a line. Each part is text, or text and its style."""
        line = Text()
        for text, style in ((part, "") if isinstance(part, str) else part for part in parts):
            data = _CONTROL.sub("", text).encode(self.encoding, "backslashreplace")
            line.append(data.decode(self.encoding), style)
        self.print(line)


def near(path: Path) -> Path:
    """The path as the user would type it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
