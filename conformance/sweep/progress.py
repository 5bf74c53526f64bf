"""The finished binades of a sweep, on disk, so that an interrupted one can go on."""

import json
from contextlib import suppress
from pathlib import Path

from .binade import Binade, Span


class Progress:
    """A file with a line for each binade. `identity` names all that the results depend on."""

    def __init__(self, folder: Path, identity: str) -> None:
        self._path = folder / f".sweep-{identity}.jsonl"
        self.done: dict[Span, Binade] = {}
        with suppress(OSError):
            for line in self._path.read_text(errors="replace").splitlines():
                with suppress(ValueError, TypeError):  # a line that was cut short is done again
                    start, stop, binade = json.loads(line)
                    self.done[start, stop] = binade

    def add(self, span: Span, binade: Binade) -> None:
        self.done[span] = binade
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            file.write("\n" + json.dumps([*span, binade]))

    def discard(self) -> None:
        """A finished sweep is never reused: the next one executes everything again."""
        self._path.unlink(missing_ok=True)
