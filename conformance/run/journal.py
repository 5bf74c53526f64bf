"""Work that is written down as it finishes, so that a run or a sweep can go on after any end."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

_SYNC_SECONDS = 5  # at most this much is lost with the machine

Facts = dict[str, str]  # a digest of each thing that the entries depend on, by its name in words


class Changed(Exception):
    """The entries were made under other facts. The message names those."""


class Journal:
    """A file with a line of JSON for each entry. It is only an aid, so a failed write ends it."""

    def __init__(self, path: Path, facts: Facts) -> None:
        self._path = path
        self._facts = facts
        self._file: TextIO | None = None
        self._resumed = False
        self._synced_at = time.monotonic()

    def resume(self) -> list[Any]:
        """The entries that an earlier command left, to which ours are added. Raises Changed."""
        lines = self._read()
        earlier = {name: text for line in lines for name, text in line.get("facts", {}).items()}
        _confirm(earlier, self._facts)
        if entries := [line for line in lines if "facts" not in line]:
            self._resumed, self._facts = True, earlier | self._facts
        return entries

    def begin(self, more_facts: Facts | None = None) -> None:
        """Call this before `add`, and whenever more facts are known. Raises Changed."""
        facts = more_facts or {}
        if self._resumed:
            _confirm(self._facts, facts)
            self._facts |= facts
        with suppress(OSError):
            if not self._file:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._path.open("a" if self._resumed else "w", encoding="utf-8")
        self.add(json.dumps({"facts": self._facts | facts}))

    def add(self, line: str) -> None:
        """The line is a JSON object."""
        if not self._file or self._file.closed:
            return
        try:
            self._file.write(f"\n{line}")  # the line before may have been cut short
            self._file.flush()
            if time.monotonic() - self._synced_at > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced_at = time.monotonic()
        except OSError:
            self.close()

    def close(self, finished: bool = False) -> None:
        """Finished work is never resumed: the next command executes everything again."""
        with suppress(OSError):
            if self._file:
                self._file.close()
            if finished:
                self._path.unlink()

    def _read(self) -> list[dict[str, Any]]:
        entries = []
        with suppress(OSError), self._path.open(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                with suppress(ValueError):
                    entries.append(json.loads(line))
        return [entry for entry in entries if isinstance(entry, dict)]


def _confirm(earlier: Facts, now: Facts) -> None:
    if changed := [name for name in now if earlier.get(name, now[name]) != now[name]]:
        raise Changed(" and ".join(changed[:3]))
