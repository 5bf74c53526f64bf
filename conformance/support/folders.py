"""Writing into a folder that the user names, without losing anything of theirs.

    folder = OutputFolder(path)
    folder.check("index.html", "badges")   # before the work: UsageError if theirs is in the way
    folder.remove("index.html", "badges")  # what an earlier run wrote
    folder.write("index.html", text)

A hidden list in the folder has the name and checksum of each file that was written here, so a file
that the user has since edited or replaced counts as theirs.
"""

import hashlib
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import UsageError
from .textfiles import encoded, write_bytes

LIST = ".conformance-files"


class OutputFolder:
    """Names are relative to the folder, with slashes. Every method raises only UsageError.

    `recognise` says whether a file that is not on the list is ours all the same. Older releases
    kept no list, and a copy of a folder often lacks its hidden files.
    """

    def __init__(self, path: Path, recognise: Callable[[Path], bool] = lambda file: False) -> None:
        self.path = path
        self._recognise = recognise
        self._checksums: defaultdict[str, set[str]] = defaultdict(set)
        with suppress(OSError):
            for line in (path / LIST).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line that a full disk cut short
                    name, checksum = json.loads(line)
                    self._checksums[name].add(checksum)

    @property
    def listed(self) -> list[str]:
        return list(self._checksums)

    def owns(self, name: str) -> bool:
        """Whether this is a file that we wrote, and that is still as we left it."""
        file = self.path / name
        with suppress(OSError):
            if file.is_file() and not file.is_symlink():
                if name in self._checksums:
                    return _checksum(file.read_bytes()) in self._checksums[name]
                return self._recognise(file)
        return False

    def check(self, *names: str) -> None:
        """Refuse unless each of these files, or folders with all in them, is ours or absent."""
        check_writable(self.path)
        for name in names:
            check_writable((self.path / name).parent)
            for file in self._files(name):
                self._refuse_unless_ours(file)

    def write(self, name: str, content: str | bytes) -> None:
        """Write a new file, or replace one of ours."""
        if os.path.lexists(self.path / name):
            self._refuse_unless_ours(name)
        data = encoded(content) if isinstance(content, str) else content
        self._list(name, data)  # first, so that the file is ours wherever a crash comes
        write_bytes(self.path / name, data)

    def adopt(self, name: str) -> None:
        """Count as ours a file, or a whole folder, that we have just put here by other means."""
        with _reporting():
            for file in self._files(name):
                self._list(file, (self.path / file).read_bytes())

    def remove(self, *names: str) -> None:
        """Delete our files among or inside these, and the folders that this empties."""
        with _reporting():
            for file in [file for name in names for file in self._files(name) if self.owns(file)]:
                (self.path / file).unlink()
                with suppress(OSError):
                    for parent in Path(file).parents[:-1]:
                        (self.path / parent).rmdir()
        for name in [name for name in self._checksums if not os.path.lexists(self.path / name)]:
            del self._checksums[name]
        if os.path.lexists(self.path / LIST):
            lines = (_line(name, each) for name, found in self._checksums.items() for each in found)
            with suppress(UsageError):  # a list that is too long does no harm
                write_bytes(self.path / LIST, b"".join(lines))

    def _files(self, name: str) -> Iterator[str]:
        path = self.path / name
        if os.path.isdir(path) and not path.is_symlink():  # noqa: PTH112  (is_dir can raise)
            with _reporting():
                for child in sorted(path.iterdir()):
                    yield from self._files(f"{name}/{child.name}")
        elif os.path.lexists(path):
            yield name

    def _refuse_unless_ours(self, name: str) -> None:
        if not self.owns(name):
            is_edited = name in self._checksums
            why = (
                "has changed since it was written" if is_edited else "was not written by the suite"
            )
            raise UsageError(
                f"{self.path / name} {why}, and would be replaced: move it, or choose another --out"
            )

    def _list(self, name: str, data: bytes) -> None:
        self._checksums[name].add(checksum := _checksum(data))
        with _reporting():
            self.path.mkdir(parents=True, exist_ok=True)
            with (self.path / LIST).open("ab") as file:
                file.write(_line(name, checksum))


def check_writable(folder: Path, *names: str) -> None:
    """Raise UsageError unless these files can be written in the folder, or in a new one there."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    try:
        if not nearest.is_dir():
            raise UsageError(f"cannot write to {folder}: {nearest} is not a folder")
        tempfile.TemporaryFile(dir=nearest).close()
        for name in names:
            if (folder / name).is_dir():
                raise UsageError(f"cannot write {folder / name}: it is a folder")
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]  # git may convert these


def _line(name: str, checksum: str) -> bytes:
    return f"\n{json.dumps([name, checksum])}".encode()  # the line before may have been cut short


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = error.filename or "to the output folder"
        raise UsageError(f"cannot write {place}: {error.strerror}") from None
