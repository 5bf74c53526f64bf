"""Printing for people. A name or a message never acts as markup, a control code or a new line."""

from pathlib import Path
from typing import IO

import rich.console
from rich.text import Text

from .text import lines_of, one_line


class Console(rich.console.Console):
    def __init__(self, file: IO[str] | None = None) -> None:
        # No line is broken, so that a command or a path can be copied whole.
        super().__init__(file=file, highlight=False, soft_wrap=True)

    def say(self, *parts: str | tuple[str, str]) -> None:
        """Print one line. Each part is text, or text and its style."""
        line = Text()
        for text, style in ((part, "") if isinstance(part, str) else part for part in parts):
            data = one_line(text).encode(self.encoding, "backslashreplace")
            line.append(data.decode(self.encoding), style)
        self.print(line)

    def heading(self, text: str, style: str = "bold") -> None:
        """Print an empty line, and then this one."""
        self.say()
        self.say((text, style))

    def block(self, text: str, style: str = "") -> None:
        """Print text of several lines, indented so that none can pass for the suite's own."""
        for line in lines_of(text):
            self.say((f"  {line}".rstrip(), style))


def near(path: Path) -> Path:
    """The path as the user would type it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
