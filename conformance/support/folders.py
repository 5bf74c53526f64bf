"""Output folders."""

import tempfile
from contextlib import suppress
from pathlib import Path

from .errors import UsageError


def check_writable(folder: Path, *names: str) -> None:
    """Raise UsageError unless these files can be written in the folder, or in a new one there."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if _exists(path))
    try:
        if not nearest.is_dir():
            raise UsageError(f"cannot write to {folder}: {nearest} is not a folder")
        tempfile.TemporaryFile(dir=nearest).close()
        for name in names:
            if (folder / name).is_dir():
                raise UsageError(f"cannot write {folder / name}: it is a folder")
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None


def _exists(path: Path) -> bool:
    with suppress(OSError):
        return path.exists() or path.is_symlink()
    return False
