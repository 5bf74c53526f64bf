"""A run's rows, written as they finish, so that `--resume` can go on after any kind of end."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from ...support.cache import digest
from ...support.errors import UsageError
from ..tally import Message, Pair, Site

_SYNC_SECONDS = 5  # at most this much is lost with the machine

Facts = dict[str, str]  # a digest of each thing that the rows depend on, by its name in a message


def site_facts(site: Site, sources: dict[str, str]) -> Facts:
    """`sources` has a digest of each module that the backends loaded and that someone may edit."""
    facts = {"the platform": digest(site["platform"])}
    for name, record in site["backends"].items():
        facts[f"the backend {name}"] = digest(record)
        facts[f"the deviations of {name}"] = digest(site["deviations"].get(name))
    return facts | {f"the code of {name}": text for name, text in sources.items()}


class Journal:
    """A file with a line of JSON for each row. It is only an aid, so a failed write ends it."""

    def __init__(self, folder: Path, facts: Facts) -> None:
        self._path = folder / ".unfinished-run.jsonl"
        self._facts = facts
        self._file: TextIO | None = None
        self._resumed = False
        self._synced_at = time.monotonic()

    def resume(self) -> dict[Pair, Message]:
        """The rows that an earlier run left. Raises UsageError if it was another run."""
        messages = {}
        ours, self._facts = self._facts, {}
        for entry in self._read():
            if "facts" in entry:
                self._confirm(entry["facts"])
            elif row := entry.get("row"):
                messages[row["case"], row["backend"]] = entry
        self._confirm(ours)
        self._resumed = bool(messages)
        if not self._resumed:
            self._facts = ours
        return messages

    def begin(self, facts: Facts) -> None:
        """Call this for each site. Raises UsageError if a resumed run's facts have changed."""
        if self._resumed:
            self._confirm(facts)
        with suppress(OSError):
            if not self._file:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._path.open("a" if self._resumed else "w", encoding="utf-8")
        self.add(json.dumps({"facts": self._facts | facts}))

    def add(self, line: str) -> None:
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
        """A finished run is never resumed: the next one executes everything again."""
        with suppress(OSError):
            if self._file:
                self._file.close()
            if finished:
                self._path.unlink()

    def _read(self) -> list[Any]:
        entries = []
        with suppress(OSError), self._path.open(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                with suppress(ValueError):
                    entries.append(json.loads(line))
        return [entry for entry in entries if isinstance(entry, dict)]

    def _confirm(self, facts: Facts) -> None:
        if changed := [name for name in facts if self._facts.get(name, facts[name]) != facts[name]]:
            raise UsageError(
                f"cannot resume the run in {self._path.parent}, because of a change in "
                f"{' and '.join(changed[:3])}. Leave out --resume to begin again."
            )
        self._facts |= facts
