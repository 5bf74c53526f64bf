"""The user's cache: where it is, and a store for compiled programs.

A store may save a backend from compiling, never from executing. It is only ever an aid: an entry
that is damaged, missing or cannot be written costs a compile and nothing more.
"""

import contextlib
import hashlib
import os
import pickle
import random
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cloudpickle
import platformdirs

SIZE_LIMIT = 1 << 30
_TRIMS_PER_LIMIT = 64  # on average, the size is checked this often while a limit's worth is written
_DIGEST_SIZE = 20


def directory() -> Path:
    """The folder that holds the toolchain and the compiled programs."""
    if chosen := os.environ.get("CONFORMANCE_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("backend-conformance", appauthor=False)


def enabled() -> bool:
    return os.environ.get("CONFORMANCE_NO_CACHE", "") in ("", "0")


def digest(*parts: object) -> str:
    """A short name for values whose `repr` is complete and stable."""
    return _hash(repr(parts).encode()).hex()


def digest_files(paths: Iterable[Path]) -> str:
    """A short name for the contents of some files."""
    return digest(*(_hash(path.read_bytes()) for path in paths))


def stamp(path: Path) -> tuple[str, int, int]:
    """What identifies a file that is too large to read at every start, such as a compiler."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:_DIGEST_SIZE]


class Store:
    """Picklable values on disk, shared by concurrent runs, the least recently used dropped first.

    `context` is everything but an entry's own key that its value depends on.
    """

    def __init__(self, *context: object) -> None:
        self._context = digest(*context)
        self._folder = directory() / "programs"
        self._enabled = enabled()

    def get(self, key: str) -> Any:
        """The value stored under the key, or None."""
        if not self._enabled:
            return None
        path = self._path(key)
        try:
            data = path.read_bytes()
        except OSError:
            return None
        checksum, payload = data[:_DIGEST_SIZE], data[_DIGEST_SIZE:]
        if checksum != _hash(path.name.encode() + payload):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return pickle.loads(payload)

    def put(self, key: str, value: object) -> None:
        if not self._enabled:
            return
        path, payload = self._path(key), cloudpickle.dumps(value)
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            # Written aside and renamed, so that nobody reads half an entry.
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(_hash(path.name.encode() + payload) + payload)
            Path(file.name).replace(path)
        # By chance rather than by count, since writers are many and some are short-lived.
        if random.SystemRandom().random() * SIZE_LIMIT < len(payload) * _TRIMS_PER_LIMIT:
            self._trim()

    def _path(self, key: str) -> Path:
        name = digest(self._context, key)
        return self._folder / name[:2] / name

    def _trim(self) -> None:
        entries = []
        for path in self._folder.glob("*/*"):
            with contextlib.suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        room = SIZE_LIMIT * 0.9  # the rest is for what is written before the next check
        for _, size, path in sorted(entries, reverse=True):
            room -= size
            if room < 0:
                with contextlib.suppress(OSError):
                    path.unlink()
