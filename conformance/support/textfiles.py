"""Reading text as editors and shells save it, and writing it without leaving half a file."""

import contextlib
import json
import secrets
from pathlib import Path

from .errors import UsageError


def read_text(path: str | Path) -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, with no byte order mark and Unix line ends."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        # Windows reports a folder as a matter of permission.
        cause = "it is a folder" if Path(path).is_dir() else error.strerror
        raise UsageError(f"cannot read {path}: {cause}") from None
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise UsageError(
            f"cannot read {path}: line {line} is not {error.encoding.upper()} text "
            f"(byte 0x{error.object[error.start]:02x}); save the file as UTF-8"
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoded(text: str) -> bytes:
    """As UTF-8. A backend's message may hold a lone surrogate, which must not cost the report."""
    return text.encode("utf-8", "backslashreplace")


def write_text(path: str | Path, text: str) -> None:
    write_bytes(path, encoded(text))


def write_bytes(path: str | Path, data: bytes) -> None:
    """Make the folder if need be. An earlier file stays until the write is whole."""
    target = Path(path)
    partial = target.parent / f".{secrets.token_hex(8)}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(target)
    except FileExistsError:
        raise UsageError(f"cannot write {path}: {target.parent} is not a folder") from None
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
